"""A thread's stack: 16 KiB for recursion and as much for `alloca`, with a trap at the end of each."""

from __future__ import annotations

import re
from graphlib import CycleError, TopologicalSorter
from itertools import count

from ptxlate.codegen.text import NAME, Function, edit_functions, line, width
from ptxlate.codeobject import elf
from ptxlate.targets import Target

STACK_BYTES = 16384
SPILL_BYTES = 2048  # allowed for what a function that calls no other keeps beyond its variables

_DEFINE = re.compile(
    r"^define (internal )?[^@\n]*(@[^(\n]+)\((\)?)(.*\n.*\n)((?:.*\n)*?)(?=\}$)", re.MULTILINE
)
_CALL = re.compile(r"^(  .*call [^@\n]*)(@(?!llvm\.)[^(\n]+)\((\)?)", re.MULTILINE)
_ALLOCA = line(rf"({NAME}) = alloca i8, i32 ([^,]+), align (\d+), addrspace\(5\)")
_SAVE = line(rf"({NAME}) = call ptr addrspace\(5\) @llvm\.stacksave\(\)")
_RESTORE = line(r"call void @llvm\.stackrestore\((.*?)\)(?=$|, !| ;)")
_TOP = "ptr addrspace(5) %stack-top"
_TAKE = """
define internal ptr addrspace(5) @"stack-take"(ptr addrspace(5) %top, i32 %base, i32 %size, i32 %align) #0 {
  %old = load i32, ptr addrspace(5) %top
  %room = sub i32 %old, %base
  %lower = sub i32 %old, %size
  %mask = sub i32 0, %align
  %new = and i32 %lower, %mask
  %large = icmp ugt i32 %size, %room
  %below = icmp ult i32 %new, %base
  %full = or i1 %large, %below
  br i1 %full, label %overflow, label %fits
overflow:
  call void @llvm.trap()
  br label %fits
fits:
  store i32 %new, ptr addrspace(5) %top
  %block = inttoptr i32 %new to ptr addrspace(5)
  ret ptr addrspace(5) %block
}
"""


def allocate_in_arena(module: str) -> str:
    """`alloca` takes from the top of an array in the kernel's frame. Calls pass on both ends of the rest."""
    if "alloca i8, i32 " not in module and "@llvm.stacksave" not in module:
        return module
    loads = count()

    def call(match: re.Match[str]) -> str:
        now = f"%stack-now-{next(loads)}"
        given = f"i32 %stack-base, i32 {now}{match[3] or ', '}"
        return f"  {now} = load i32, {_TOP}\n{match[1]}{match[2]}({given}"

    def function(match: re.Match[str]) -> str:
        head = match[0][: match.start(5) - match.start()]
        start = "  %stack-top = alloca i32, addrspace(5)\n"
        if match[1]:
            head = head.replace(
                f"{match[2]}({match[3]}", f"{match[2]}(i32 %stack-base, i32 %stack-end{match[3] or ', '}"
            )
        else:
            start += f"  %stack-arena = alloca [{STACK_BYTES} x i8], align 16, addrspace(5)\n"
            start += "  %stack-base = ptrtoint ptr addrspace(5) %stack-arena to i32\n"
            start += f"  %stack-end = add i32 %stack-base, {STACK_BYTES}\n"
        body = _CALL.sub(call, match[5])
        take = rf'  \1 = call ptr addrspace(5) @"stack-take"({_TOP}, i32 %stack-base, i32 \2, i32 \3)'
        body = _SAVE.sub(rf"  \1 = load ptr addrspace(5), {_TOP}", _ALLOCA.sub(take, body))
        return f"{head}{start}  store i32 %stack-end, {_TOP}\n" + _RESTORE.sub(rf"  store \1, {_TOP}", body)

    return _DEFINE.sub(function, module) + _TAKE


_VARIABLE = re.compile(r"alloca (.*?), align")
_PRIVATE_SEGMENT_SIZE = 24  # its offset in the dispatch packet


def _recurses(module: str) -> bool:
    callees = {match[2]: {call[2] for call in _CALL.finditer(match[0])} for match in _DEFINE.finditer(module)}
    try:
        TopologicalSorter(callees).prepare()
    except CycleError:
        return True
    return False


def _bytes_of(type: str) -> int:
    if array := re.fullmatch(r"[\[<](\d+) x (.*)[\]>]", type):
        return int(array[1]) * _bytes_of(array[2])
    return 8 if type.startswith("ptr") else -(-width(type) // 8)


def check_depth(module: str, target: Target) -> str:
    """Where there is recursion, each function compares the stack pointer with what the launch gave."""
    if module.count("\ndefine ") < 2 or not _recurses(module):
        return module

    def check(function: Function) -> None:
        if function.is_kernel:
            return
        texts = {label: block.text for label, block in function.blocks().items()}
        entry = next(iter(texts))
        label, _, rest = texts[entry].partition("\n")
        variables = "".join(f"{text}\n" for text in rest.split("\n") if " = alloca " in text)
        rest = "\n".join(text for text in rest.split("\n") if " = alloca " not in text)
        # A function that calls no other leaves the stack pointer below its frame.
        beyond = 0 if _CALL.search(function.body) else sum(map(_bytes_of, _VARIABLE.findall(variables)))
        # LLVM divides the stack pointer by the wave's size, also where it counts a lane's bytes already.
        scale = 1 if target.family in ("RDNA2", "CDNA2") else target.wave_size
        texts[entry] = f"""{label}
{variables}  %stack-pointer = call ptr addrspace(5) @llvm.stacksave()
  %stack-steps = ptrtoint ptr addrspace(5) %stack-pointer to i32
  %stack-used = mul i32 %stack-steps, {scale}
  %stack-needed = add i32 %stack-used, {beyond + SPILL_BYTES}
  %stack-packet = call ptr addrspace(4) @llvm.amdgcn.dispatch.ptr()
  %stack-field = getelementptr i8, ptr addrspace(4) %stack-packet, i64 {_PRIVATE_SEGMENT_SIZE}
  %stack-size = load i32, ptr addrspace(4) %stack-field, align 4, !invariant.load !{{}}
  %stack-full = icmp ugt i32 %stack-needed, %stack-size
  br i1 %stack-full, label %stack-overflow, label %stack-fits

stack-overflow:
  call void @llvm.trap()
  br label %stack-fits

stack-fits:
{rest}"""
        function.set_blocks(texts)

    return edit_functions(module, check).replace(' "amdgpu-no-dispatch-ptr"', "")


_DYNAMIC = b".uses_dynamic_stack"
_FALSE, _TRUE = b"\xc2", b"\xc3"  # in MessagePack
_PROPERTY_BYTE, _USES_DYNAMIC_STACK = 57, 8  # in a kernel descriptor


def fix_stack_size(code: bytes) -> bytes:
    """Say that the kernel's scratch has a fixed size, which already includes its stack."""
    if _DYNAMIC + _TRUE not in code:
        return code
    file, patched = elf.Elf(code), bytearray(code.replace(_DYNAMIC + _TRUE, _DYNAMIC + _FALSE))
    for symbol in file.all_symbols(elf.SHT_SYMTAB):
        if symbol.name.endswith(".kd"):
            descriptor = file.section(symbol.section).offset + symbol.value
            patched[descriptor + _PROPERTY_BYTE] &= ~_USES_DYNAMIC_STACK
    return bytes(patched)
