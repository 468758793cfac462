"""The HIP device through the real hip-python bindings: on ROCm's own runtime, over the mock driver.

A process can load only one HIP runtime, so each test starts its own.
"""

import os
import re
import signal
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

import ptxlate
from tests import mock_driver
from tests.runtime.test_examples import EXAMPLES, FOLDER

pytestmark = pytest.mark.tools

HERE = Path(__file__).parent
PTXLATE = [sys.executable, "-m", "ptxlate"]
SCALE = [*PTXLATE, "run", FOLDER / "scale.ptx", "--block", "2", "-a", "f32[]:1,2", "-a", "3"]


@pytest.fixture(scope="module")
def mock(tmp_path_factory):
    return mock_driver.MockDriver(tmp_path_factory.mktemp("mock"))


@pytest.fixture(params=["gfx1100", "gfx1201", "gfx942"])
def each_gpu(mock, request):
    return mock.environment(request.param)


def run(environment, *command, status=0, **variables):
    done = subprocess.run(
        command,
        env=environment | variables,
        cwd=mock_driver.ROOT,
        capture_output=True,
        text=True,
        timeout=600,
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


def test_everything_that_holds_on_an_amd_device(each_gpu):
    files = (
        HERE / file for file in ("test_device.py", "test_blas.py", "gpu_arrays.py", "test_amd_devices.py")
    )
    assert " passed" in pytest_on_hip(each_gpu, *files, "-k", "not test_a_failed_assertion")


def test_hidden_arguments_and_images(each_gpu):
    assert " passed" in pytest_on_hip(each_gpu, HERE / "test_cooperative.py", HERE / "test_images.py")


def test_the_cases(each_gpu):
    said = run(each_gpu, *PTXLATE, "test", "tests/ptx", "--device", "hip")
    assert re.search(rf"(\d+) of \1 cases pass on hip:0 \(Mock GPU, {each_gpu['MOCK_GPUS']}\)", said)


def test_doctor(each_gpu):
    report, arch = run(each_gpu, *PTXLATE, "doctor"), each_gpu["MOCK_GPUS"]
    assert re.search(rf"HIP version +6\.3\.\d+\nhip:0 +Mock GPU, {arch}\S*, 4096 MiB, .DNA.\n", report)
    assert f"5 of 5 cases pass on hip:0 (Mock GPU, {arch})" in report


def test_a_c_program_loads_a_code_object(mock, each_gpu, tmp_path):
    program, code = tmp_path / "load_hsaco", tmp_path / "k.hsaco"
    code.write_bytes(ptxlate.compile(FOLDER / "scale.ptx", arch=each_gpu["MOCK_GPUS"]).data)
    bundle, arches = tmp_path / "all.hsaco", ("--arch=gfx1100", "--arch=gfx1201", "--arch=gfx942")
    run(os.environ, *PTXLATE, "compile", FOLDER / "scale.ptx", *arches, "-o", bundle)
    flags = f"-I{mock_driver.HERE}", f"-L{mock.rocm}/lib", "-lamdhip64"
    run(os.environ, "gcc", FOLDER / "load_hsaco.c", *flags, "-o", program)
    assert run(each_gpu, program, code) == run(each_gpu, program, bundle) == "64 of 64 values are right\n"


def test_the_second_gpu_is_used_without_becoming_the_current_one(mock):
    script = (
        "import ptxlate, numpy; from rocm.bindings import hip; from pathlib import Path;"
        "gpu = ptxlate.open_device('hip:1'); x = gpu.to_device(numpy.float32([1, 2]));"
        "gpu.load(Path('examples/scale.ptx'))['scale'].launch(1, 2, x, 3);"
        "print(gpu, x.to_numpy(), hip.hipGetDevice()[1], gpu.properties.compute_units)"
    )
    two = mock.environment("gfx1100", "gfx942")
    assert run(two, sys.executable, "-c", script) == "hip:1 (Mock GPU, gfx942) [3. 6.] 0 8\n"
    assert "there is no device hip:2" in run(two, *SCALE, "--device", "hip:2", status=1)


def test_an_amd_gpu_is_the_default(mock, tmp_path):
    environment = mock.environment("gfx1201")
    assert "scale ran on hip:0 (Mock GPU, gfx1201)" in run(environment, *SCALE)
    run(environment, *PTXLATE, "compile", FOLDER / "scale.ptx", "-o", tmp_path / "k.hsaco")
    assert b"amdhsa--gfx1201" in (tmp_path / "k.hsaco").read_bytes()


def test_failures_name_the_call_and_the_status(mock):
    script = "import ptxlate\ntry: ptxlate.open_device('hip').empty(5 << 30, 'u1')\n"
    script += "except ptxlate.PtxlateError as error: print(error)"
    said = run(mock.environment("gfx1100"), sys.executable, "-c", script)
    assert "hip:0: hipMalloc failed with hipErrorOutOfMemory" in said


def test_a_gpu_that_ptxlate_does_not_know(mock):
    assert "unknown GPU 'gfx906" in run(mock.environment("gfx906"), *SCALE, status=1)
    report = run(mock.environment("gfx1100", "gfx906"), *PTXLATE, "doctor")
    assert re.search(r"hip:1 .*\n +to fix: unknown GPU 'gfx906", report)


def test_a_fault_ends_the_process(mock):
    """As it does on a GPU with this ROCm. So no test here can pass over one."""
    said = run(mock.environment("gfx1100"), *SCALE[:-4], "-a", "0", "-a", "3", status=-signal.SIGABRT)
    assert "outside every allocation" in said and "HSA_STATUS_ERROR_MEMORY_APERTURE_VIOLATION" in said


def test_a_gpu_is_spared_the_cases_that_expect_an_error(mock, tmp_path):
    (tmp_path / "k.toml").write_text(f'version = 1\nptx = "{FOLDER / "scale.ptx"}"\nerror = "outside"')
    assert run(mock.environment("gfx1100"), *PTXLATE, "test", tmp_path).startswith("skip ")


def test_the_hipblas_of_rocm_6(tmp_path):
    environment = mock_driver.MockDriver(tmp_path, "-DROCM_6").environment("gfx1100")
    assert " passed" in pytest_on_hip(environment, HERE / "test_blas.py", "-k", "f16")


def test_the_stand_in_for_hipblas_has_the_parameters_of_the_real_header():
    """hip-python ships declarations that are generated from ROCm's headers."""
    real = Path(find_spec("rocm.bindings.hip").origin).with_name("cyhipblas.pxd").read_text()
    ours = run(os.environ, "gcc", "-E", "-P", mock_driver.HERE / "hipblas.c")
    functions = re.findall(r'mock_hipblas\("(\w+)", "(.*?)"', ours)
    assert len(functions) >= 10
    for function, names in functions:
        declared = re.search(rf"^cdef \w+ {function}\((.*?)\)", real, re.MULTILINE)[1]
        assert re.findall(r"\w+", names) == re.findall(r"(\w+)(?:,|$)", declared), function


@pytest.mark.parametrize("example", EXAMPLES)
def test_examples(mock, example):
    said = run(mock.environment("gfx942"), sys.executable, FOLDER / f"{example}.py")
    assert "running on hip:0" in said and "agrees with NumPy" in said
