"""`ptxlate check`: stubs, packages, the host side and the verdict."""

import json
import subprocess
import zipfile
from dataclasses import replace
from pathlib import Path

import pytest

from ptxlate.cli import compiling
from ptxlate.readiness.binaries import library_stem
from tests.toolchain.samples import MACHINE_CODE, ZSTD, entry, fatbin, host_object, kernel, library, module

GOOD = module(kernel("good"))
BAD = module(kernel("bad", body="frobnicate;"))
BARE = fatbin(entry(".nv.constant0.sass_only\0.text.helper", ZSTD, kind=MACHINE_CODE))
DECLARED = """.extern .func (.param .b32 r) vprintf(.param .b64 f, .param .b64 a);
.extern .func __assertfail(.param .b64 m, .param .b64 f, .param .b32 l, .param .b64 n, .param .b64 s);
.global .b8 text[2] = {65, 0}; .global .u32 flag;
.func give_up() { trap; }
.func leave() { exit; }
.func work() { st.global.u32 [flag], 1; }
"""
PRINT = """{ .reg .b64 %a; .param .b64 f; .param .b64 a; .param .b32 r; cvta.global.u64 %a, text;
    st.param.b64 [f], %a; st.param.b64 [a], 0; call.uni (r), vprintf, (f, a); }"""


@pytest.fixture
def check(command):
    def run(*arguments, status):
        result = command("check", *arguments, "--arch", "gfx1100", "--json")
        assert result.exit_code == status, result.output
        report = json.loads(result.stdout)
        text = command("check", *arguments, "--arch", "gfx1100").stdout
        assert text.count("verdict: ") == 1
        assert f"verdict: {report['verdict']}" in text
        assert text.endswith(f"next: {report['next_step']}\n")
        return report | {"text": text}

    return run


def write_package(folder, files, requires=""):
    """As pip would install it."""
    files = files | {"my_kernels-1.dist-info/METADATA": f"Name: my-kernels\nVersion: 1\n{requires}".encode()}
    files["my_kernels-1.dist-info/RECORD"] = "".join(f"{name},,\n" for name in files).encode()
    with zipfile.ZipFile("my_kernels-1-py3-none-any.whl", "w") as wheel:
        for name, data in files.items():
            wheel.writestr(name, data)
        wheel.extractall(folder)


@pytest.mark.parametrize(
    ("body", "stub"),
    [
        ("ret;", "empty"),
        ("", "empty"),
        ("ld.param.u32 %r, [n]; exit;", "empty"),
        ("trap; ret;", "trap"),
        (f"{PRINT} trap;", "trap"),
        ("call give_up; ret;", "trap"),
        (f"{PRINT} ret;", None),
        ("call work; ret;", None),
        ("call leave; trap;", None),
        ("red.global.add.u32 [flag], 1;", None),
        ("ld.param.u32 %r, [n]; setp.eq.u32 %p, %r, 0; @%p trap;", None),
        ("bra on; trap; on: st.global.u32 [flag], 1;", None),
    ],
)
def test_stubs_are_counted_apart(check, body, stub):
    Path("m.ptx").write_text(
        GOOD + DECLARED + f".entry k(.param .u32 n) {{ .reg .b32 %r; .reg .pred %p; {body} }}"
    )
    report = check("m.ptx", status=0)
    assert [one["stub"] for one in report["kernels"]] == [None, stub]
    assert f"{1 if stub else 2} of 2 kernels can run" in report["text"]
    assert (
        check("m.ptx", "-k", "k", status=0)["verdict"]
        == {"trap": "will not run", "empty": "may run", None: "will run"}[stub]
    )


def test_slower_paths_are_noted(check, monkeypatch):
    def slow(*arguments):
        outcome = make_all(*arguments)
        return replace(
            outcome, made={k: replace(v, slow_paths=("it crawls",)) for k, v in outcome.made.items()}
        )

    make_all = compiling.make_all
    monkeypatch.setattr(compiling, "make_all", slow)
    Path("m.ptx").write_text(GOOD)
    report = check("m.ptx", status=0)
    assert (report["kernels"][0]["slow_paths"], report["counts"]["slower"]) == (["it crawls"], 1)
    assert "ok    good\n      slower: it crawls" in report["text"]


def test_kernels_without_ptx_are_named(check):
    Path("some.o").write_bytes(host_object({".nv_fatbin": fatbin(entry(GOOD)) + BARE}))
    report = check("some.o", status=0)
    assert (report["verdict"], report["files"][0]["without_ptx"]) == ("may run", ["sass_only"])
    assert "1 of 2 kernels can run" in report["text"]
    Path("none.o").write_bytes(host_object({".nv_fatbin": BARE}))
    report = check("none.o", status=1)
    assert report["verdict"] == "will not run"
    assert "code=compute_80" in report["next_step"]


@pytest.mark.parametrize(
    "name", ["my_kernels-1-py3-none-any.whl", "site", "site/pkg", "my-kernels", "My_Kernels"]
)
@pytest.mark.parametrize(
    ("requires", "verdict"),
    [
        ("Requires-Dist: torch>=2\n", "will not run"),
        ("Requires-Dist: torchlike\nRequires-Dist: torch; extra == 'x'", "will run"),
    ],
)
def test_a_package_in_every_form(check, monkeypatch, name, requires, verdict):
    files = {
        "pkg/k.so": library(GOOD),
        "pkg/cpu.so": host_object({}),
        "pkg/libcudnn.so.9": library(BAD),
        "pkg/x.py": b"",
        "pkg/CMakeFiles/trial.o": library(BAD),
    }
    write_package("site", files, requires)
    Path("site/pkg/alias.so").symlink_to("k.so")
    monkeypatch.syspath_prepend(Path("site").absolute())
    report = check(name, status=int(verdict != "will run"))
    assert report["verdict"] == verdict
    assert [(one["name"], one["file"][-8:]) for one in report["kernels"]] == [("good", "pkg/k.so")]


def test_a_package_s_files_are_judged_one_by_one(check):
    write_package("site", {"a.so": library(GOOD), "b.so": library(BAD), "c.so": library(GOOD)[:-9]})
    report = check("site", status=1)
    assert [one["verdict"] for one in report["files"]] == ["will run", "will not run", "will not run"]
    assert report["verdict"] == "may run"
    assert any("site/c.so: corrupt or truncated" in reason for reason in report["reasons"])
    assert check("site", "-k", "good", status=0)["verdict"] == "will run"


def test_a_pattern_must_match_somewhere(check, command):
    write_package("site", {"a.so": library(GOOD), "b.so": host_object({".nv_fatbin": BARE})})
    assert check("site", "-k", "g*", "-k", "sass*", status=1)["counts"]["total"] == 2
    assert (
        "no kernel 'x' in site"
        in command("check", "site", "-k", "good", "-k", "x", "--arch", "gfx1100").stderr
    )
    Path("m.ptx").write_text(module())
    assert "m.ptx has no kernels" in command("check", "m.ptx", "--arch", "gfx1100").stderr


def test_packages_without_compiled_cuda_code(check, command):
    write_package("site", {"pkg/k.cu": b""})
    assert "ptxlate check site/pkg/k.cu" in check("site", status=1)["next_step"]
    Path("empty").mkdir()
    Path("cut.whl").write_bytes(Path("my_kernels-1-py3-none-any.whl").read_bytes()[:-30])
    for name, cause in (
        ("empty", "nothing to check"),
        ("cut.whl", "cannot unpack"),
        ("not-installed", "cannot read"),
    ):
        assert cause in command("check", name, "--arch", "gfx1100").stderr


@pytest.mark.parametrize(
    ("name", "stem"),
    [
        ("libcuda.so.1", "cuda"),
        ("libcudart-d0da41ae.so.12.1.105", "cudart"),
        ("libcublasLt.so.12", "cublasLt"),
        ("libcudnn_ops.so.9", "cudnn"),
        ("libcudaraster.so", None),
        ("libcuda_kernels.so", None),
        ("libcublas_wrapper.so", None),
        ("libcurl.so.4", None),
    ],
)
def test_which_libraries_are_nvidia_s(name, stem):
    assert library_stem(name) == stem


def gcc(output, text, *options):
    subprocess.run(
        ["gcc", "-x", "c", "-", "-x", "none", "-w", "-o", output, *options], input=text.encode(), check=True
    )


def program(calls, libraries, extra=""):
    """`app`, whose kernels and CUDA calls are in a library beside it."""
    for name in libraries:
        gcc(name, "", "-shared", f"-Wl,-soname,{name}")
    Path("code").write_bytes(fatbin(entry(GOOD)))
    text = extra + r'asm(".pushsection .nv_fatbin, \"a\"; .incbin \"code\"; .popsection");'
    text += "void go(void) {" + "".join(f"void {name}(void); {name}();" for name in calls) + "}"
    gcc("libk.so", text, "-shared", "-fPIC", "-Wl,-soname,libk.so,--no-as-needed", *libraries)
    gcc("app", "void go(void); int main() { go(); }", "libk.so", "-Wl,-rpath,$ORIGIN,--allow-shlib-undefined")


@pytest.mark.tools
@pytest.mark.parametrize(
    ("calls", "libraries", "extra", "verdict", "said"),
    [
        (
            ["cudaMalloc", "cuInit"],
            ["libcudart.so.12", "libcuda.so.1"],
            "",
            "will run",
            "ptxlate exec -- PROGRAM",
        ),
        (["cudaMalloc"], ["libcudart-0123abcd.so.12.1.5"], "", "will run", "1 function; exec has them"),
        (
            ["cudaGraphicsMapResources"],
            ["libcudart.so.13"],
            "",
            "may run",
            "exec lacks cudaGraphicsMapResources",
        ),
        (["cufftPlan1d"], ["libcufft.so.11"], "", "will not run", "it needs libcufft.so.11"),
        (["cudaMalloc"], ["libcudart.so.11.0"], "", "will not run", "a build for CUDA 12 or 13"),
        ([], ["libc10_cuda.so"], "", "will not run", "with PyTorch for ROCm"),
        ([], [], 'const char* n = "libnccl.so.2";', "may run", "it may load libnccl.so.2"),
    ],
)
def test_the_host_side(check, calls, libraries, extra, verdict, said):
    program(calls, libraries, extra)
    report = check("app", status=0)
    assert (report["verdict"], report["counts"]["can_run"]) == (verdict, 1)
    assert said in report["text"]
    (host,) = report["files"][0]["hosts"]
    assert sorted(name for one in host["libraries"] for name in one["functions"]) == sorted(calls)


@pytest.mark.tools
def test_nvcc_s_static_runtime(check):
    Path("a.cu").write_text("""__global__ void k(int* p) { *p = 1; }
        int main() { int* p; cudaMalloc(&p, 4); k<<<1, 1>>>(p);
        if (OPENGL) cudaGraphicsMapResources(0, 0); }""")
    for name, opengl, verdict in (("plain", 0, "will run"), ("opengl", 1, "may run")):
        subprocess.run(["nvcc", "a.cu", f"-DOPENGL={opengl}", "-o", name], check=True)
        report = check(name, status=0)
        static = report["files"][0]["hosts"][0]["static"]
        assert (report["verdict"], static["lacking"]) == (verdict, ["cudaGraphicsMapResources"] * opengl)
        assert [name for name in static["functions"] if name.startswith("cudaM")] == ["cudaMalloc"]
    subprocess.run(["strip", "plain"], check=True)
    report = check("plain", status=0)
    assert report["verdict"] == "will not run"
    assert "-cudart shared" in report["next_step"]
