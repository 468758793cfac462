"""`ptxlate run`, `test`, `record` and `doctor`, and the files that they read and write."""

import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

import ptxlate
from ptxlate.cases.case import ScalarArgument
from ptxlate.cases.elements import find_element
from ptxlate.cli import main
from ptxlate.runtime.diagnosis import diagnose
from tests.runtime.conftest import KERNELS

SCALE = Path(__file__).parents[2] / "examples" / "scale.ptx"
RECORDINGS = Path(ptxlate.__file__).parent / "cases" / "self_test"
CASE = """version = 1
block = 2
[[args]]
type = "f32"
values = [1, -2]
expect = [3, -6]
[[args]]
value = 3
"""


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def command(name, *arguments, status=0):
    words = [name, *map(str, arguments), "--device", "emu"]
    result = CliRunner().invoke(main, words, catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def write_case(text=CASE):
    Path("tests/ptx").mkdir(parents=True, exist_ok=True)
    shutil.copy(SCALE, "tests/ptx/k.ptx")
    Path("tests/ptx/k.toml").write_text(text)


def test_run_prints_what_changed_and_says_that_the_emulator_ran():
    np.save("a.npy", np.array([0.1, 2], ">f4"))
    arguments = "-a", "a.npy", "-a", "f32[]:0x3f800000,-inf", "-a", "f32[3]"
    result = command("run", KERNELS, "-k", "add", "--block", "2", *arguments)
    assert result.stdout == "arg0 f32[2]: unchanged\narg1 f32[2]: unchanged\narg2 f32[3]: 1.1 -inf 0.0\n"
    assert re.fullmatch(
        r"add ran on emu:gfx1100 \(the emulator, not a GPU\): \d+ wave instructions\n", result.stderr
    )


@pytest.mark.parametrize(
    "factor", ["-2", "-2.0", "f32:-2", "f32:0xc0000000", "u32:0xc0000000", "bytes:000000c0"]
)
def test_run_takes_every_form_of_scalar(factor):
    result = command("run", SCALE, "--block", "1", "-a", "f32[1]:0.5", "-a", factor, "--hex")
    assert result.stdout == "arg0 f32[1]: 0xbf800000\n"


def test_run_saves_arrays_with_their_shape_from_a_code_object():
    Path("k.hsaco").write_bytes(ptxlate.compile(SCALE, arch="gfx1100").data)
    np.save("x.npy", np.asfortranarray(np.float32([[1, 2, 3], [4, 5, 6]])))
    command("run", "k.hsaco", "--grid", "2", "--block", "2", "-a", "x.npy", "-a", "2", "--save", "out/here")
    assert np.load("out/here/arg0.npy").tolist() == [[2, 4, 6], [8, 5, 6]]


@pytest.mark.parametrize(
    ("arguments", "status", "cause"),
    [
        (["-a", "f33[2]"], 2, "unknown type 'f33'"),
        (["-a", "u8:256"], 2, "256 is no u8"),
        (["-a", "f32[3]:1,2"], 2, "it lists 2 elements, not 3"),
        (["-a", "f32[]"], 2, "cannot make sense of"),
        (["-a", "bytes:0"], 2, "cannot make sense of"),
        (["-a", "two"], 2, "cannot make sense of"),
        (["-a", f"u8[{10**19}]"], 2, "cannot make a buffer"),
        (["--grid", "1x2"], 2, "expected one to three numbers"),
        (["-a", "missing.npy"], 1, "cannot read missing.npy"),
        (["-a", "text.npy"], 1, "text.npy is no .npy file"),
        (["-a", "x" * 300 + ":a.npy"], 1, "cannot read a.npy"),
        (["-k", "scale", "-a", "f32[2]", "-a", "f64:1"], 1, "expected 4 bytes, but this float64 has 8"),
        ([], 1, "name one of the"),
        (["-k", "scale"], 1, "scale takes 2 arguments, not 0"),
        (["-k", "scale", "-a", "f32[1]", "-a", "1"], 1, "outside every allocation"),
    ],
)
def test_run_refuses(arguments, status, cause):
    Path("text.npy").write_text("not an array")
    assert cause in command("run", KERNELS, "--block", "2", *arguments, status=status).stderr


def test_goldens_are_checked_and_updated_but_never_the_buffers():
    write_case()
    assert (
        command("test").stdout
        == "ok   tests/ptx/k\n1 of 1 cases pass on emu:gfx1100 (the emulator, not a GPU)\n"
    )
    golden = Path("tests/expected_ll/k.ll")
    golden.parent.mkdir()
    assert "k.ll is missing" in command("test", status=1).stdout
    command("test", "--update")
    assert golden.read_text() == ptxlate.compile(SCALE, arch="gfx1100").ir
    golden.write_text(golden.read_text().replace("fmul", "fadd"))
    assert re.search(r"\n +-.*fadd.*\n +\+.*fmul", command("test", "tests/ptx/k.ptx", status=1).stdout)

    wrong = CASE.replace("-6", "-7")
    write_case(wrong)
    assert "[1] is -6.0 (0xc0c00000), expected -7.0" in command("test", "--update", status=1).stdout
    assert Path("tests/ptx/k.toml").read_text() == wrong


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("version = 1", "version = 2", "reads cases with `version = 1`, not 2"),
        ("block", "blocks", "unknown key `blocks`"),
        ("block = 2", "block = [2.5]", "`block` must be int"),
        ("block = 2", "block = [", "k.toml: "),
        ("expect = [3, -6]", "", "it checks nothing"),
        ("[3, -6]", "[3]", "must agree on its length"),
        ("[3, -6]", "[3, 1e39]", "argument 0: 1e+39 is no f32"),
        ("[3, -6]", '"gone.npy"', "cannot read tests/ptx/gone.npy"),
        ('"f32"', '"f32"\nulp = -1', "`ulp` must be 0 or more"),
        ('"f32"', '"f32"\nrtol = nan', "`rtol` must be 0 or more"),
        ('"f32"', '"s32"\nulp = 1', "a tolerance is for floats"),
        ("block = 2", 'block = 2\nerror = "trap"', "expected an error with 'trap', but the kernel ran"),
        ("block = 2", 'block = 3\nerror = "trap"', "expected an error with 'trap', but got"),
    ],
)
def test_a_faulty_case_fails_with_its_cause(old, new, cause):
    write_case(CASE.replace(old, new))
    assert cause in command("test", status=1).stdout


def test_a_case_may_expect_an_error():
    write_case(CASE.replace("block = 2", 'block = 3\nerror = "outside every allocation"'))
    command("test")


@pytest.mark.parametrize("path", [".", "absent/..", "x" * 300], ids=len)
def test_no_cases_is_an_error(path):
    assert "there is no case at" in command("test", path, status=1).stderr


def test_a_case_is_found_by_the_name_in_its_report():
    write_case()
    Path("tests/ptx/k.wrong.toml").write_text('ptx = "k.ptx"\n' + CASE.replace("-6", "-7"))
    assert command("test", "tests/ptx/k.wrong", status=1).stdout.startswith("FAIL tests/ptx/k.wrong\n")


@pytest.mark.parametrize(("name", "bits"), [("f16", 0x7C01), ("f32", 0x7F800001), ("f64", 0x7FF << 52 | 1)])
def test_a_scalar_keeps_the_bits_of_a_signalling_nan(name, bits):
    assert int.from_bytes(ScalarArgument(find_element(name), bits).value.tobytes(), "little") == bits


def test_an_error_planted_in_a_recording_from_nvidia_is_caught():
    shutil.copytree(RECORDINGS, "recorded")
    case = Path("recorded/floats.toml")
    command("test", case)
    first = re.search(r"(?s).*expect = \[\s*([^,]+)", case.read_text())
    planted = (np.float32(first[1]).view(np.uint32) + 3).view(np.float32)
    case.write_text(first.string[: first.start(1)] + str(planted) + first.string[first.end(1) :])
    report = command("test", case, status=1).stdout
    assert "argument 1: 1 of 32 f32 elements differ" in report
    assert re.search(rf"\[0\] is {first[1]} \(0x\w+\), expected {planted!s} \(0x\w+\): 3 ulps apart", report)


def test_a_recording_stands_alone():
    values = np.arange(300, dtype=np.float32)
    np.save("a.npy", values)
    np.save("b.npy", np.uint32([0x7FC00001, 0x80000000]).view(np.float32).repeat(150))
    arguments = "-a", "a.npy", "-a", "b.npy", "-a", "f32[256]"
    command(
        "record", KERNELS, "-k", "add", "--block", "256", *arguments, "--ulp", "2", "-o", "cases/a.b.toml"
    )
    files = sorted(path.name for path in Path("cases").iterdir())
    assert files == ["a.b.0.values.npy", "a.b.1.values.npy", "a.b.ptx", "a.b.toml"]
    assert Path("cases/a.b.toml").read_text().count("ulp = 2") == 1
    shutil.move("cases", "moved")
    command("test", "moved")


def test_record_replaces_its_own_files_and_no_others():
    launch = "--block", "1", "-a", "f32[]:1", "-a", "2"
    Path("mine.ptx").write_text("precious")
    assert "overwrite mine.ptx" in command("record", SCALE, *launch, "-o", "mine.toml", status=1).stderr
    assert Path("mine.ptx").read_text() == "precious" and not Path("mine.toml").exists()
    command("record", SCALE, *launch, "-o", "k.toml")
    command("record", KERNELS, "-k", "scale", *launch, "-o", "k.toml")
    assert Path("k.ptx").read_bytes() == KERNELS.read_bytes()
    assert "not UTF-8" in command("record", SCALE, *launch, "-o", "caf\udce9.toml", status=1).stderr


def test_record_needs_a_buffer():
    result = command("record", KERNELS, "-k", "nothing", "--block", "1", "-o", "k.toml", status=2)
    assert "nothing to record" in result.stderr


def test_doctor_runs_its_self_test():
    report = command("doctor").stdout
    assert report.startswith(f"ptxlate      {ptxlate.__version__};")
    assert report.endswith("5 of 5 cases pass on emu:gfx1100 (the emulator, not a GPU)\n")


def test_doctor_names_the_gpu_and_what_to_fix(tmp_path, monkeypatch):
    def report():
        return "\n".join(" | ".join(finding) for finding in diagnose(tmp_path))

    assert "no AMD GPU" in report() and "there is no /dev/kfd | load the amdgpu kernel driver" in report()
    card = "sys/bus/pci/devices/0000:03:00.0"
    files = {f"{card}/vendor": "0x1002", f"{card}/class": "0x030000", f"{card}/device": "0x744c"}
    for name, text in (files | {"dev/kfd": "", "dev/dri/renderD128": ""}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    monkeypatch.setattr("os.access", lambda path, mode: Path(path).name != "kfd")
    assert "AMD GPU 0x744c at 0000:03:00.0" in report()
    assert "/dev/kfd is closed to this user | run `sudo usermod -aG " in report()
    assert "/dev/dri/renderD128 can be read and written" in report()
