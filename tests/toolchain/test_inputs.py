"""Inputs as people give them: CUDA C++, standard input, bundles, and other compilers' code objects."""

import json
import re
import shutil
import subprocess
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

import ptxlate
from ptxlate.cli import main
from ptxlate.codeobject.bundle import code_objects, write_bundle
from ptxlate.codeobject.linker import link_objects
from ptxlate.codeobject.reader import read_code_object
from ptxlate.ptx.names import parameter_types
from tests.toolchain.samples import VARIABLES, calling_ir, emit, kernel, library, module

ARCH = ("--arch", "gfx1100")
TEXT = module(kernel("a", 5), kernel("_ZN2ns1bILi2EEEvPi", 6))
BOTH = ("--arch", "gfx1100", "--arch", "gfx942")


def result_of(source, name="a", arch="gfx1100", **options):
    with ptxlate.open_device(f"emu:{arch}") as device:
        out = device.zeros(1, np.uint32)
        device.load(source, **options)[name].launch(1, 1, out)
        return int(out.to_numpy()[0])


@pytest.mark.parametrize("ending", ["\0", "\0\n", "\0\r\n", "\0\0\0\n\n", "\n\0 \0"], ids=repr)
def test_ptx_may_end_as_a_c_string(ending):
    assert result_of(TEXT + ending) == 5


def test_lines_may_end_in_a_carriage_return_alone():
    assert result_of(TEXT.replace(".visible", "// a comment\n.visible").replace("\n", "\r")) == 5


def test_text_after_a_nul_is_not_dropped():
    with pytest.raises(ptxlate.SourceError, match="syntax error"):
        ptxlate.compile(TEXT + "\0" + kernel("late"), "gfx1100")


@pytest.mark.parametrize("data", [TEXT.encode(), library(TEXT)], ids=["ptx", "library"])
def test_standard_input(data, command):
    def piped(*arguments):
        result = CliRunner().invoke(main, arguments, input=data, catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return result.stdout

    piped("compile", "-", *ARCH)
    assert result_of(Path("stdin.hsaco")) == 5
    assert "2 of 2 kernels can run" in piped("check", "-", *ARCH)
    assert "stdin: 2 kernels" in piped("inspect", "-", *ARCH)
    assert (
        piped("run", "-", "-k", "a", "--block", "1", "-a", "u32[1]", "--device", "emu") == "arg0 u32[1]: 5\n"
    )


@pytest.mark.parametrize(("data", "cause"), [(b"PK\3\4...", "is a wheel or a zip"), (b"MZ\x90\0", "Windows")])
def test_other_files_are_named_for_what_they_are(data, cause):
    with pytest.raises(ptxlate.PtxlateError, match=cause):
        ptxlate.compile(data, "gfx1100")


@pytest.mark.parametrize(
    "spelling", [b"amdgpu11.00-amd-amdhsa-unknown-gfx1100", b"amdgcn-amd-amdhsa-unknown-gfx1100"]
)
def test_any_spelling_of_the_target(spelling, monkeypatch):
    from ptxlate.codeobject import linker, metadata

    def respelled(notes):
        return metadata.write_notes(metadata.Notes(spelling.decode(), notes.version, notes.kernels, {}))

    monkeypatch.setattr(linker, "write_notes", respelled)
    data = ptxlate.compile(TEXT, "gfx1100").data
    assert spelling in data
    assert (read_code_object(data).arch, result_of(data)) == ("gfx1100", 5)


def test_repeated_arch_writes_a_bundle(command):
    Path("m.ptx").write_text(TEXT)
    assert command("compile", "m.ptx", *BOTH, "--arch", "GFX1100").exit_code == 0
    bundle = Path("m.hsaco").read_bytes()
    assert code_objects(bundle) == [ptxlate.compile(TEXT, arch).data for arch in ("gfx1100", "gfx942")]
    assert [result_of(Path("m.hsaco"), arch=arch) for arch in ("gfx1100", "gfx942")] == [5, 5]
    with pytest.raises(ptxlate.PtxlateError, match="the bundle is for gfx1100, gfx942, not gfx1201"):
        result_of(bundle, arch="gfx1201")
    assert re.findall(r"2 kernels for (\w+)", command("inspect", "m.hsaco").stdout) == ["gfx1100", "gfx942"]
    assert "gfx1100" not in command("inspect", "m.hsaco", "--arch", "gfx942").stdout
    assert command("check", "m.ptx", *BOTH).stdout.count("2 of 2 kernels can run") == 2
    assert command("compile", "m.ptx", "--emit", "ll", *BOTH).exit_code == 2
    assert "already a bundle" in command("compile", "m.hsaco", "-o", "x", *ARCH).stderr


def test_a_damaged_bundle_is_refused():
    bundle = write_bundle({"gfx1100": b"code"})
    for damaged in (bundle[:-1], bundle[:40], bundle[:24] + b"\xff" * 8 + bundle[32:], bundle[:24]):
        with pytest.raises(ptxlate.PtxlateError, match="damaged"):
            code_objects(damaged)


@pytest.mark.tools
def test_clang_reads_our_bundles_and_we_read_its(tmp_path):
    objects = {arch: ptxlate.compile(TEXT, arch).data for arch in ("gfx1100", "gfx942")}
    (tmp_path / "ours").write_bytes(write_bundle(objects))
    targets = ["host-x86_64-unknown-linux-gnu-", *(f"hipv4-amdgcn-amd-amdhsa--{arch}" for arch in objects)]
    bundler = ["clang-offload-bundler-22", "--type=o", f"--targets={','.join(targets)}"]
    parts = ["host", *objects]
    subprocess.run(
        [*bundler, "--unbundle", "--input=ours", *(f"--output={p}" for p in parts)], cwd=tmp_path, check=True
    )
    assert {arch: (tmp_path / arch).read_bytes() for arch in objects} == objects
    subprocess.run([*bundler, "--output=theirs", *(f"--input={p}" for p in parts)], cwd=tmp_path, check=True)
    assert result_of(tmp_path / "theirs", arch="gfx942") == 5


def test_listing_compiles_nothing(command):
    Path("m.ptx").write_text(TEXT + kernel("bad", body="frobnicate;"))
    assert command("list", "m.ptx").stdout == "a\n_ZN2ns1bILi2EEEvPi\tvoid ns::b<2>(int*)\nbad\n"
    command("compile", "m.ptx", "--keep-going", *BOTH)
    for file in ("m.ptx", "m.hsaco"):
        assert command("list", file, "-k", "ns::b<*>").stdout == "_ZN2ns1bILi2EEEvPi\tvoid ns::b<2>(int*)\n"
        assert "no kernel 'c'" in command("list", file, "-k", "c").stderr


def test_inspect_as_json(command):
    Path("m.ptx").write_text(TEXT + kernel("bad", body="frobnicate;"))
    result = command("inspect", "m.ptx", "--json", *ARCH)
    (found,) = json.loads(result.stdout)["objects"]
    assert (result.exit_code, found["arch"], found["failed"][0]["name"]) == (1, "gfx1100", "bad")
    second = found["kernels"][1]
    assert (second["demangled"], second["wave_size"], second["lanes"]) == (
        "void ns::b<2>(int*)",
        32,
        "lockstep",
    )
    assert second["parameters"] == [
        {"name": "out", "type": "u64", "count": None, "offset": 0, "size": 8, "cpp_type": "int*"}
    ]


@pytest.mark.parametrize(
    ("name", "types"),
    [
        ("_Z1fPKf1SIiLi2EEPFviiE.3", ["float const*", "S<int, 2>", "void (*)(int, int)"]),
        ("_ZN12_GLOBAL__N_11fEi", ["int"]),
        ("plain", [None]),
        ("_Z1fii", [None]),
    ],
)
def test_parameter_types(name, types):
    assert parameter_types(name, len(types)) == types


def test_heavy_spills_are_noted_with_what_would_help(command):
    count = 300  # 1,024 threads of CDNA have 128 registers each, and 256 have 512
    loads = "".join(f"ld.volatile.global.u32 %v{n}, [%rd0+{4 * n}];" for n in range(count))
    stores = "".join(f"st.volatile.global.u32 [%rd0+{4 * n}], %v{count - 1 - n};" for n in range(count))
    Path("m.ptx").write_text(module(kernel("k", body=f".reg .b32 %v<{count}>; {loads} {stores}")))
    assert re.search(
        r"k spills \d+ registers.*--max-threads 256", command("compile", "m.ptx", "--arch", "gfx942").stderr
    )
    assert command("compile", "m.ptx", "--arch", "gfx942", "--max-threads", 256).stderr == ""


def test_cuda_source_without_nvcc_says_how_to_get_it(command, monkeypatch):
    monkeypatch.setattr(shutil, "which", lambda *_, **__: None)
    Path("k.cu").write_text("")
    assert "ptxlate[nvcc]" in command("compile", "k.cu", *ARCH).stderr
    assert "cannot read gone.cu" in command("compile", "gone.cu", *ARCH).stderr


@pytest.mark.tools
def test_cuda_source(command):
    Path("Bob's, headers").mkdir()
    Path("Bob's, headers/base.h").write_text("constexpr unsigned base = 40;")
    Path("my k.CU").write_text(
        '#include "base.h"\nextern __device__ unsigned twice(unsigned);\n'
        'extern "C" __global__ void a(unsigned* out) {\n  out[threadIdx.x] = twice(base + MORE);\n}\n'
    )
    Path("twice.cu").write_text("__device__ unsigned twice(unsigned x) { return 2 * x; }")
    files, options = [Path("my k.CU"), Path("twice.cu")], ("-I", "Bob's, headers", "-DMORE=max(1,2)")
    assert result_of(files, include_dirs=["Bob's, headers"], defines=["MORE=1"]) == 82
    launch = "run", *files, *options, "-a", "u32[1]", "--device", "emu", "--block"
    assert command(*launch, 1).stdout == "arg0 u32[1]: 84\n"
    assert re.search(r"from my k.CU.ptx:\d+: st.global.*\n  from /.*/my k.CU:4\n", command(*launch, 2).stderr)
    assert command("extract", files[0], *options).stdout == "my k.CU.ptx\n"
    assert re.search(r"nvcc cannot compile my k.CU:\n.*base.h", command("check", files[0], *ARCH).stderr)
    assert "would misread the '$'" in command("compile", files[1], "-DX=$(date)", *ARCH).stderr


def test_the_note_names_the_constant_variables():
    variables = [replace(variable, constant=variable.symbol == "words") for variable in VARIABLES]
    assert read_code_object(link_objects([emit(calling_ir("k"))], [], variables)).constants == {"words"}


def test_compile_can_verify(command, monkeypatch):
    Path("m.ptx").write_text(TEXT)
    assert command("compile", "m.ptx", "--verify", *BOTH).exit_code == 0
    Path("m.hsaco").unlink()
    monkeypatch.setattr("ptxlate.verifier.verify", lambda data: ["a wait is missing"])
    result = command("compile", "m.ptx", "--verify", *ARCH)
    assert ("a wait is missing" in result.stderr, Path("m.hsaco").exists()) == (True, False)
