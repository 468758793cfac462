"""Our link, read back by our reader, run on the emulator, and compared with lld's and AMD's tools."""

import ctypes
import os
import struct
import subprocess
from dataclasses import replace
from io import BytesIO
from pathlib import Path

import pytest
from elftools.elf.elffile import ELFFile

from ptxlate import PtxlateError
from ptxlate.codeobject.linker import link_objects
from ptxlate.codeobject.reader import read_code_object
from ptxlate.interface import Parameter, Variable
from ptxlate.targets import TARGETS
from tests.toolchain.samples import VARIABLES, calling_ir, code_object, emit, info, kernel_ir

ARCHS = ["gfx1100", "gfx1201", "gfx942"]
FUNCTION_TABLE = """
@functions = internal addrspace(1) global [2 x ptr] [ptr @one, ptr null]
@constants = internal addrspace(4) constant [2 x ptr] [ptr null, ptr @one]
define internal i32 @one() { ret i32 1 }"""
CALL_THROUGH_TABLE = """
  %f = load volatile ptr, ptr addrspace(1) @functions
  %g = load volatile ptr, ptr addrspace(4) @constants
  %value = call i32 %f()
  %other = call i32 %g()
  store i32 %value, ptr addrspace(1) %out"""


def word_at(code, address, layout):
    (segment,) = (s for s in code.segments if s.address <= address < s.address + s.size)
    return struct.unpack_from(layout, segment.data, address - segment.address)[0]


@pytest.mark.parametrize("arch", TARGETS)
def test_the_reader_gets_back_what_was_linked(arch):
    code = read_code_object(code_object(arch))
    assert (code.arch, code.version, list(code.kernels)) == (arch, 5, ["first", "second"])
    assert code.kernels["first"].info == info("first")
    second = code.kernels["second"]
    assert second.wave_size == TARGETS[arch].wave_size
    assert second.info.parameters == (Parameter("out", "u64", None, 0, 8), Parameter("n", "b32", None, 8, 4))
    assert second.descriptor + word_at(code, second.descriptor + 16, "<q") == code.symbols["second"].address
    assert word_at(code, code.symbols["words"].address + 8, "<I") == 300
    assert {(r.symbol.name, r.addend) for r in code.relocations} == {
        ("counter", 0),
        ("pointer", 0),
        ("words", 4),
    }


def test_hash_tables_find_every_symbol():
    variables = [Variable(f"v{number}", 4, 4, b"", ()) for number in range(100)]
    file = ELFFile(BytesIO(link_objects([emit(kernel_ir("k"))], variables=variables)))
    for table in map(file.get_section_by_name, (".hash", ".gnu.hash")):
        assert all(
            table.get_symbol(name).name == name for name in ["k", "k.kd", *(v.symbol for v in variables)]
        )
        assert table.get_symbol("v100") is None


def test_given_addresses_replace_variables():
    addresses = {"counter": 0x7000_0000_1000, "words": 0x7000_0000_2000}
    data = link_objects([emit(calling_ir("k"))], variables=VARIABLES, addresses=addresses)
    code = read_code_object(data)
    assert not addresses.keys() & code.symbols.keys()
    assert [r.symbol.name for r in code.relocations] == ["pointer"]
    assert word_at(code, code.symbols["pointer"].address, "<Q") == addresses["words"] + 4
    assert (
        struct.pack("<Q", addresses["counter"]) in ELFFile(BytesIO(data)).get_section_by_name(".got").data()
    )


def test_a_variable_keeps_its_plain_name_where_that_is_unique():
    variables = [Variable(symbol, 4, 4, b"", ()) for symbol in ("only.3", "twice.1", "twice.2", "k.2")]
    symbols = read_code_object(link_objects([emit(kernel_ir("k"))], variables=variables)).symbols
    assert symbols["only"].address == symbols["only.3"].address
    assert ("twice" in symbols, symbols["k"].kind) == (False, "function")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"symbol": "other"}, "nothing defines 'counter'"),
        ({"symbol": "k"}, "defined twice"),
        ({"size": 1 << 40}, "limit"),
        ({"size": 1 << 40, "data": b""}, "limit"),
        ({"align": 1 << 30}, "limit"),
    ],
)
def test_link_errors(change, message):
    with pytest.raises(PtxlateError, match=message):
        link_objects([emit(calling_ir("k"))], variables=[replace(VARIABLES[0], **change), *VARIABLES[1:]])


def test_the_reader_refuses_what_hip_would():
    with pytest.raises(PtxlateError, match="not linked"):
        read_code_object(emit(kernel_ir("k")))
    data = code_object()
    with pytest.raises(PtxlateError, match="different GPUs"):
        read_code_object(data.replace(b"--gfx1100", b"--gfx1101"))
    with pytest.raises(PtxlateError, match="newer ptxlate"):
        read_code_object(data.replace(b"\xa7version\x01", b"\xa7version\x03"))
    for size in range(0, len(data), 97):
        with pytest.raises(PtxlateError):
            read_code_object(data[:size])


def assembled(folder, arch, variables, note):
    """An object with the variables and the note, made by LLVM's assembler and not by us."""
    (folder / "note.bin").write_bytes(note)
    lines = ['.section .note, "a", @note', ".p2align 2", '.incbin "note.bin"']
    for v in variables:
        lines += [".data" if v.data or v.pointers else ".bss", f".balign {v.align}", f".globl {v.symbol}"]
        lines += [f".type {v.symbol}, @object", f".size {v.symbol}, {v.size}", f"{v.symbol}:"]
        lines += [f".byte {byte}" for byte in v.data] + [
            f".quad {s} + {addend}" for _, s, addend in v.pointers
        ]
        lines.append(f".zero {v.size - len(v.data) - 8 * len(v.pointers)}")
    (folder / "rest.s").write_text("\n".join(lines) + "\n")
    options = [
        "-triple=amdgcn-amd-amdhsa",
        f"-mcpu={arch}",
        "--amdhsa-code-object-version=5",
        "-filetype=obj",
    ]
    subprocess.run(["llvm-mc-22", *options, "rest.s", "-o", "rest.o"], cwd=folder, check=True)
    return "rest.o"


def linked_by_lld(folder, arch, objects, variables, note):
    """The inputs' notes give way to ours, so that every address must come out the same."""
    names = [f"{number}.o" for number in range(len(objects))]
    for name, data in zip(names, objects, strict=True):
        (folder / name).write_bytes(data)
        subprocess.run(["llvm-objcopy-22", "--remove-section=.note", name], cwd=folder, check=True)
    inputs = [*names, assembled(folder, arch, variables, note)]
    subprocess.run(["ld.lld-22", "-shared", *inputs, "-o", "lld.hsaco"], cwd=folder, check=True)
    return (folder / "lld.hsaco").read_bytes()


@pytest.mark.tools
@pytest.mark.parametrize("arch", ARCHS)
@pytest.mark.parametrize(
    ("irs", "variables"),
    [
        ([kernel_ir("k")], ()),
        ([calling_ir("a"), kernel_ir("b"), calling_ir("c")], VARIABLES),
        ([kernel_ir("k", CALL_THROUGH_TABLE, FUNCTION_TABLE)], VARIABLES[-1:]),
    ],
    ids=["plain", "calls-and-variables", "function-table"],
)
def test_lld_agrees(tmp_path, arch, irs, variables):
    objects = [emit(ir, arch) for ir in irs]
    ours = link_objects(objects, variables=variables)
    file = ELFFile(BytesIO(ours))
    theirs = linked_by_lld(tmp_path, arch, objects, variables, file.get_section_by_name(".note").data())
    reference = ELFFile(BytesIO(theirs))

    assert ours[:24] + ours[48:52] == theirs[:24] + theirs[48:52]
    assert [s.header for s in file.iter_segments()] == [s.header for s in reference.iter_segments()]

    def exported(elf):
        symbols = elf.get_section_by_name(".dynsym").iter_symbols()
        return {
            s.name: (s["st_value"], s["st_size"], s["st_info"], s["st_other"], s["st_shndx"]) for s in symbols
        }

    assert exported(file) == exported(reference)
    assert set(read_code_object(ours).relocations) == set(read_code_object(theirs).relocations)
    for name in (".rodata", ".text", ".data.rel.ro", ".got", ".data", ".dynamic"):
        contents = [
            section and section.data() for section in (f.get_section_by_name(name) for f in (file, reference))
        ]
        assert contents[0] == contents[1], name


@pytest.mark.tools
@pytest.mark.parametrize("version", [4, 5, 6])
def test_the_reader_takes_clang_s_code_objects(tmp_path, version):
    for name in "ab":
        source = (
            f"kernel void {name}(global int *out, char c) {{ local int s[9]; s[c] = 1; *out = s[*out]; }}"
        )
        (tmp_path / f"{name}.cl").write_text(source)
    options = [
        "--target=amdgcn-amd-amdhsa",
        "-mcpu=gfx942:xnack-",
        "-nogpulib",
        f"-mcode-object-version={version}",
    ]
    subprocess.run(["clang-22", *options, "-c", "a.cl", "b.cl"], cwd=tmp_path, check=True)
    subprocess.run(["ld.lld-22", "-shared", "a.o", "b.o", "-o", "out"], cwd=tmp_path, check=True)
    code = read_code_object((tmp_path / "out").read_bytes())
    assert (code.arch, code.target, code.version) == ("gfx942", "gfx942:xnack-", version)
    for kernel in map(code.kernels.get, "ab"):
        assert [(p.type, p.offset) for p in kernel.info.parameters] == [("u64", 0), ("b8", 8)]
        assert kernel.shared_bytes == 36


class Comgr:
    """AMD's code object manager, through which HIP learns about a code object's kernels."""

    EXECUTABLE = 8

    def __init__(self, data):
        self.library = ctypes.CDLL(str(Path(os.environ["ROCM_PATH"], "lib", "libamd_comgr.so")))
        self.data = self.get("create_data", self.EXECUTABLE)
        self.call("set_data", self.data, ctypes.c_size_t(len(data)), data)

    def call(self, function, *arguments):
        assert getattr(self.library, f"amd_comgr_{function}")(*arguments) == 0, function

    def get(self, function, *arguments):
        result = ctypes.c_uint64()
        self.call(function, *arguments, ctypes.byref(result))
        return result

    def text(self, function, handle):
        size, buffer = ctypes.c_size_t(1000), ctypes.create_string_buffer(1000)
        self.call(function, handle, ctypes.byref(size), None)
        self.call(function, handle, ctypes.byref(size), buffer)
        return buffer.value.decode()

    def metadata(self, *path):
        node = self.get("get_data_metadata", self.data)
        for step in path:
            if isinstance(step, int):
                node = self.get("index_list_metadata", node, ctypes.c_size_t(step))
            else:
                node = self.get("metadata_lookup", node, step.encode())
        return self.text("get_metadata_string", node)


@pytest.mark.tools
@pytest.mark.parametrize("arch", ARCHS)
def test_comgr_reads_our_metadata(arch):
    comgr = Comgr(code_object(arch))
    assert comgr.text("get_data_isa_name", comgr.data) == f"amdgcn-amd-amdhsa--{arch}"
    assert [comgr.metadata("amdhsa.version", index) for index in (0, 1)] == ["1", "2"]
    for index, name in enumerate(["first", "second"]):
        assert comgr.metadata("amdhsa.kernels", index, ".symbol") == f"{name}.kd"
        assert comgr.metadata("amdhsa.kernels", index, ".args", 1, ".offset") == "8"
        assert comgr.get("symbol_lookup", comgr.data, f"{name}.kd".encode()).value
