"""Small inputs, and writers of the containers that hold them."""

import struct
from pathlib import Path

import lz4.block
import zstandard

from ptxlate.codegen.worker import borrow_worker
from ptxlate.codeobject.linker import link_objects
from ptxlate.interface import KernelInfo, Parameter, Variable

DATA = Path(__file__).with_name("data")
HEADER = ".version 8.0\n.target sm_80\n.address_size 64\n"
PLAIN, LZ4, ZSTD = 0, 0x2000, 0x8000
PTX, MACHINE_CODE = 1, 2


def kernel(name, value=1, body="", linkage=".visible"):
    """Stores `value`, or what `body` leaves in %r0."""
    return f"""{linkage} .entry {name}(.param .u64 out)
{{
    .reg .b32 %r<4>;
    .reg .b64 %rd<4>;
    ld.param.u64 %rd0, [out];
    mov.u32 %r0, {value};
    {body}
    st.global.u32 [%rd0], %r0;
    ret;
}}
"""


def module(*statements):
    return HEADER + "\n".join(statements)


def entry(text, compression=PLAIN, *, sm=80, kind=PTX, flags=0, major=8, claimed=None):
    data = text.encode() + b"\0"
    packers = {PLAIN: bytes, LZ4: lambda d: lz4.block.compress(d, store_size=False), ZSTD: zstandard.compress}
    payload = packers[compression](data)
    padded = payload + bytes(-len(payload) % 8)
    sizes = (len(payload), len(data) if claimed is None else claimed) if compression else (0, 0)
    fields = (kind, 0x101, 64, len(padded), sizes[0], 0, major, sm, 0x11 | compression | flags, sizes[1])
    return struct.pack("<HHIQI4xHHI8xQ8xQ", *fields) + padded


def fatbin(*entries):
    return struct.pack("<IHHQ", 0xBA55ED50, 1, 16, sum(map(len, entries))) + b"".join(entries)


def host_object(sections, machine=62):
    """An x86-64 object file with these sections, by name."""
    names = b"\0" + b"".join(name.encode() + b"\0" for name in [*sections, ".shstrtab"])
    body, headers = b"", [bytes(64)]
    for name, data in [*sections.items(), (".shstrtab", names)]:
        kind, at = 3 if data is names else 1, names.index(name.encode() + b"\0")
        headers.append(struct.pack("<IIQQQQIIQQ", at, kind, 0, 0, 64 + len(body), len(data), 0, 0, 8, 0))
        body += data + bytes(-len(data) % 8)
    fields = (1, machine, 1, 0, 0, 64 + len(body), 0, 64, 0, 0, 64, len(headers), len(headers) - 1)
    return struct.pack("<16sHHIQQQIHHHHHH", b"\x7fELF\2\1\1", *fields) + body + b"".join(headers)


def archive(*members):
    packed = (b"m.o/".ljust(48) + b"%-10d`\n" % len(m) + m + b"\n" * (len(m) % 2) for m in members)
    return b"!<arch>\n" + b"".join(packed)


def library(*texts, section=".nv_fatbin", compression=ZSTD):
    return host_object({section: b"".join(fatbin(entry(text, compression)) for text in texts)})


def kernel_ir(name, body="", declarations=""):
    return f"""target triple = "amdgcn-amd-amdhsa"
{declarations}
define amdgpu_kernel void @{name}(ptr addrspace(1) %out, i32 %n) {{
{body}
  ret void
}}
!llvm.module.flags = !{{!0}}
!0 = !{{i32 1, !"amdhsa_code_object_version", i32 500}}
"""


def calling_ir(name):
    """A kernel with every kind of reference: a call, a constant table and two variables."""
    declarations = """
@counter = external addrspace(1) global i32
@pointer = external addrspace(1) global ptr addrspace(1)
@table = private addrspace(4) constant [5 x i32] [i32 1, i32 5, i32 9, i32 11, i32 2]
define internal i32 @look_up(i32 %index) noinline {
  %at = getelementptr i32, ptr addrspace(4) @table, i32 %index
  %value = load i32, ptr addrspace(4) %at
  ret i32 %value
}"""
    body = """
  %index = load i32, ptr addrspace(1) @counter
  %found = call i32 @look_up(i32 %index)
  %target = load ptr addrspace(1), ptr addrspace(1) @pointer
  %other = load i32, ptr addrspace(1) %target
  %sum = add i32 %found, %other
  store i32 %sum, ptr addrspace(1) %out"""
    return kernel_ir(name, body, declarations)


VARIABLES = (
    Variable("counter", 4, 4, b"\3", ()),
    Variable("words", 12, 4, struct.pack("<3I", 100, 200, 300), ()),
    Variable("pointer", 8, 8, b"", ((0, "words", 4),)),
    Variable("zeros", 5000, 16, b"", ()),
)


def info(name):
    parameters = (Parameter("out", "u64", None, 0, 8), Parameter("n", "b8", 4, 8, 4))
    return KernelInfo(name, parameters, 0, 512, (8, 4, 2), "spread", "a reason")


def emit(ir, arch="gfx1100"):
    with borrow_worker() as worker:
        return worker.call("ptxlate.codegen.llvm:emit_object", ir, arch)


def code_object(arch="gfx1100"):
    """Two kernels that each store 211; only the first has ptxlate's note."""
    objects = [emit(calling_ir(name), arch) for name in ("first", "second")]
    return link_objects(objects, [info("first")], VARIABLES)
