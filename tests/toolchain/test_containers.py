import subprocess
from pathlib import Path

import pytest

from ptxlate import PtxlateError
from ptxlate.compiler import open_program
from tests.toolchain.samples import (
    DATA,
    LZ4,
    MACHINE_CODE,
    PLAIN,
    ZSTD,
    archive,
    entry,
    fatbin,
    host_object,
    kernel,
    library,
    module,
)

A, B = module(kernel("a")), module(kernel("b"))
ONLY_THIS_GPU = 0x100000


@pytest.mark.parametrize("mode", ["none", "speed", "size"])
def test_extract_gives_what_cuobjdump_gives(command, mode):
    result = command("extract", DATA / f"versions_{mode}.fatbin", "-o", "out")
    names = [f"out/versions_{mode}.{end}.ptx" for end in ("1.sm_75", "2.sm_80", "3.sm_90a")]
    assert result.stdout.split() == names
    assert Path(names[1]).read_bytes() == (DATA / "versions.2.sm_80.ptx").read_bytes()
    assert b".target sm_80" in open_program(DATA / f"versions_{mode}.fatbin").modules[0].text


@pytest.mark.parametrize(
    "source",
    [
        fatbin(entry(A, LZ4)) + bytes(8) + fatbin(entry("x", kind=MACHINE_CODE), entry(B)),
        library(A, B, compression=PLAIN),
        archive(b"odd", library(A), host_object({}), library(B, section="__nv_relfatbin")),
        [library(A), B],
    ],
    ids=["fatbins", "object", "archive", "several"],
)
def test_every_kind_of_input(source):
    assert open_program(source).kernel_names == ("a", "b")


def test_many_modules_keep_their_order():
    names = tuple(f"k{number}" for number in range(40))
    assert open_program(library(*(module(kernel(name)) for name in names))).kernel_names == names


@pytest.mark.tools
@pytest.mark.parametrize("link", [["gcc", "-shared", "-o"], ["gcc", "-o"], ["ar", "rcs"]])
def test_files_from_the_system_s_tools(tmp_path, link):
    embed = f'asm(".section .nv_fatbin, \\"a\\"\\n.incbin \\"{DATA}/versions_size.fatbin\\"\\n.text");'
    (tmp_path / "a.c").write_text(embed + "int main(void) { return 0; }")
    subprocess.run(
        ["gcc", "-c", "-fPIC", "a.c", "-o", "an_object_with_a_long_name.o"], cwd=tmp_path, check=True
    )
    subprocess.run([*link, "out", "an_object_with_a_long_name.o"], cwd=tmp_path, check=True)
    assert open_program(tmp_path / "out").kernel_names == ("architecture",)


@pytest.mark.parametrize(
    ("versions", "best"),
    [
        ([{"sm": 52}, {"sm": 90}, {"sm": 80}, {"sm": 120}], "sm_90"),
        ([{"sm": 120}, {"sm": 100}], "sm_100"),
        ([{"sm": 90, "flags": ONLY_THIS_GPU}, {"sm": 75}], "sm_75"),
        ([{"sm": 89, "major": 12}, {"sm": 70}], "sm_70"),
        ([{"sm": 90, "text": module(kernel("a", body="wgmma.fence.sync.aligned;"))}, {"sm": 80}], "sm_80"),
    ],
)
def test_the_best_version_is_taken(versions, best):
    (chosen,) = open_program(fatbin(*(entry(**{"text": A} | version) for version in versions))).modules
    assert chosen.origin.endswith(f".{best}.ptx")


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (fatbin(entry("x", kind=MACHINE_CODE, sm=86)), r"machine code \(sm_86\).*code=compute_80"),
        (host_object({}, machine=190), "cubin.*code=compute_80"),
        (host_object({".text": b"\xc3"}), "no CUDA device code"),
        (b"!<thin>\n", "thin archive"),
        (fatbin(entry(A, ZSTD, claimed=1 << 40)), "limit"),
        *(
            (fatbin(entry(A, how, claimed=size)), "does not decompress")
            for how in (LZ4, ZSTD)
            for size in (0, 9, 1 << 20)
        ),
        (fatbin(entry(A, ZSTD, claimed=200 << 20)) * 50, "limit"),
        (fatbin(entry(A)) + b"junk" * 8, "no fatbin starts here"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_refusals(data, message):
    with pytest.raises(PtxlateError, match=message):
        open_program(data).select(None)


@pytest.mark.parametrize("data", [fatbin(entry(A, LZ4)), library(A), archive(library(A))], ids=len)
def test_every_truncation_is_refused(data):
    for size in range(1, len(data), 3):
        with pytest.raises(PtxlateError):
            open_program(data[:size]).find_kernel("a")
