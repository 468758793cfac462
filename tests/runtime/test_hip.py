"""The HIP device through the real hip-python bindings: on ROCm's own runtime, and on the stand-in.

A process can load only one HIP runtime, so each test starts its own.
"""

import os
import re
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

import ptxlate
from tests.runtime import standin
from tests.runtime.test_examples import EXAMPLES, FOLDER

pytestmark = pytest.mark.tools

HERE = Path(__file__).parent
PTXLATE = [sys.executable, "-m", "ptxlate"]
SCALE = [*PTXLATE, "run", FOLDER / "scale.ptx", "--block", "2", "-a", "f32[]:1,2", "-a", "3"]


@pytest.fixture(scope="module")
def rocm(tmp_path_factory):
    return standin.build(tmp_path_factory.mktemp("rocm"))


def run(environment, *command, status=0, **variables):
    done = subprocess.run(
        command, env=environment | variables, cwd=standin.ROOT, capture_output=True, text=True
    )
    said = done.stdout + done.stderr
    assert done.returncode == status and "Traceback" not in said, said
    return said


def pytest_on_hip(environment, *arguments):
    command = sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", *arguments
    return run(environment, *command, PTXLATE_TEST_DEVICE="hip")


def test_without_rocm(tmp_path):
    environment = os.environ | {"ROCM_PATH": str(tmp_path), "LD_LIBRARY_PATH": ""}
    said = run(environment, *SCALE, "--device", "hip", status=1)
    assert "libamdhip64 was not found; install ROCm" in said and "ptxlate doctor" in said
    assert "ran on emu:gfx1100 (the emulator, not a GPU)" in run(environment, *SCALE)
    (tmp_path / "lib").mkdir()
    (tmp_path / "lib" / "libamdhip64.so").write_text("not a library")
    assert "libamdhip64 does not load" in run(environment, *SCALE, "--device", "hip", status=1)


def test_the_real_runtime_without_a_gpu():
    environment = os.environ | {
        "LD_LIBRARY_PATH": f"{os.environ['ROCM_PATH']}/lib",
        "ROCR_VISIBLE_DEVICES": "-1",
    }
    assert "HIP finds no AMD GPU (hipErrorNoDevice)" in run(environment, *SCALE, "--device", "hip", status=1)
    report = run(environment, *PTXLATE, "doctor")
    assert "libamdhip64.so" in report and "to fix: check ROCR_VISIBLE_DEVICES" in report
    assert "5 of 5 cases pass on emu:gfx1100" in report


def test_everything_that_holds_on_an_amd_device(rocm):
    files = ("test_device.py", "test_blas.py", "gpu_arrays.py", "test_amd_devices.py")
    assert " passed" in pytest_on_hip(rocm, *(HERE / file for file in files))


def test_the_second_gpu_is_used_without_becoming_the_current_one(rocm):
    script = (
        "import ptxlate, numpy; from rocm.bindings import hip; from pathlib import Path;"
        "gpu = ptxlate.open_device('hip:1'); x = gpu.to_device(numpy.float32([1, 2]));"
        "gpu.load(Path('examples/scale.ptx'))['scale'].launch(1, 2, x, 3); event = gpu.stream().record();"
        "print(gpu, event.done(), x.to_numpy(), hip.hipGetDevice()[1], gpu.properties.compute_units)"
    )
    said = run(rocm, sys.executable, "-c", script, STANDIN_GPUS="gfx1100 gfx942:sramecc+:xnack-")
    assert said == "hip:1 (Stand-in, gfx942) False [3. 6.] 0 2\n"
    assert "there is no device hip:2" in run(rocm, *SCALE, "--device", "hip:2", status=1)


def test_an_amd_gpu_is_the_default(rocm, tmp_path):
    assert "scale ran on hip:0 (Stand-in, gfx1201)" in run(rocm, *SCALE, STANDIN_GPUS="gfx1201")
    run(rocm, *PTXLATE, "compile", FOLDER / "scale.ptx", "-o", tmp_path / "k.hsaco", STANDIN_GPUS="gfx1201")
    assert b"amdhsa--gfx1201" in (tmp_path / "k.hsaco").read_bytes()


def test_failures_name_the_call_and_the_status(rocm):
    said = run(rocm, *SCALE[:-4], "-a", "0", "-a", "3", status=1)
    assert "error: hip:0: hipDeviceSynchronize failed with hipErrorLaunchFailure" in said
    assert "unknown GPU 'gfx803'" in run(rocm, *SCALE, status=1, STANDIN_GPUS="gfx803")


def test_a_gpu_is_spared_the_cases_that_expect_an_error(rocm, tmp_path):
    (tmp_path / "k.toml").write_text(f'version = 1\nptx = "{FOLDER / "scale.ptx"}"\nerror = "outside"')
    assert run(rocm, *PTXLATE, "test", tmp_path).startswith("skip ")


def test_doctor(rocm):
    report = run(rocm, *PTXLATE, "doctor", STANDIN_GPUS="gfx942:xnack- gfx803")
    assert re.search(r"HIP version +7\.1\.2\nhip:0 +Stand-in, gfx942:xnack-, 1024 MiB, CDNA3\n", report)
    assert re.search(r"hip:1 .*\n +to fix: unknown GPU 'gfx803'", report)
    assert "5 of 5 cases pass on hip:0" in report


def test_the_hipblas_of_rocm_6(tmp_path):
    environment = standin.build(tmp_path, "-DROCM_6")
    assert " passed" in pytest_on_hip(environment, HERE / "test_blas.py", "-k", "f16")


@pytest.mark.parametrize(("source", "library"), [("amdhip64.c", "hip"), ("hipblas.c", "hipblas")])
def test_the_stand_in_has_the_parameters_of_the_real_headers(source, library):
    """hip-python ships declarations that are generated from ROCm's headers."""
    real = Path(find_spec("rocm.bindings.hip").origin).with_name(f"cy{library}.pxd").read_text()
    ours = run(os.environ, "gcc", "-E", "-P", standin.HERE / source)
    functions = re.findall(r'standin_forward\("(\w+?)(?:R0600)?", "(.*?)"', ours)
    assert len(functions) >= 10
    for function, names in functions:
        declared = re.search(rf"^cdef \w+ {function}\((.*?)\)", real, re.MULTILINE)[1]
        assert re.findall(r"\w+", names) == re.findall(r"(\w+)(?:,|$)", declared), function


@pytest.mark.parametrize("example", EXAMPLES)
def test_examples(rocm, example):
    said = run(rocm, sys.executable, FOLDER / f"{example}.py", STANDIN_GPUS="gfx942")
    assert "running on hip:0" in said and "agrees with NumPy" in said


@pytest.mark.parametrize("arch", ["gfx1100", "gfx942"])
def test_a_c_program_loads_a_code_object(rocm, tmp_path, arch):
    program, code, libraries = tmp_path / "load_hsaco", tmp_path / "k.hsaco", f"{rocm['ROCM_PATH']}/lib"
    code.write_bytes(ptxlate.compile(FOLDER / "scale.ptx", arch=arch).data)
    run(
        rocm,
        "gcc",
        FOLDER / "load_hsaco.c",
        f"-I{standin.HERE}",
        f"-L{libraries}",
        "-lamdhip64",
        "-o",
        program,
    )
    assert (
        run(rocm, program, code, LD_LIBRARY_PATH=libraries, STANDIN_GPUS=arch)
        == "64 of 64 values are right\n"
    )
