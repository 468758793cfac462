"""Keeps the waits and the fresh loads that AMD's memory model needs, where the back end drops them.

The waits that LLVM makes for a fence are soft: it removes one for good if it sees nothing pending. One that
is asked for by an intrinsic stays.
"""

from __future__ import annotations

import re
from functools import partial

from ptxlate.codegen.graph import in_or_after_loops, reached_from
from ptxlate.codegen.text import INDENT, NAME, Block, Function, line
from ptxlate.targets import Target

# A fence or an atomic access that orders others, with the scope of a block or wider.
_ORDERED = re.compile(
    rf"(?P<access>{INDENT}(?:{NAME} = )?(?P<opcode>fence|load atomic|store atomic|atomicrmw|cmpxchg)\b.*?)"
    r'(?P<scope> syncscope\("\w+"\))? (?P<order>acquire|release|acq_rel|seq_cst)\b(?P<rest>.*)'
)
_WAVE, _BLOCK = ' syncscope("wavefront")', ' syncscope("workgroup")'
_BARRIER = r"  (?:tail )?call void @llvm\.amdgcn\.s\.barrier\(\).*\n"
_BARRIER_NEXT, _BARRIER_LAST = re.compile(rf"\n{_BARRIER}"), re.compile(_BARRIER)
# What may write memory other than shared memory. A function that is called may do anything.
_WRITES = line(
    r"(?:\S+ = )?(?:(?:store|atomicrmw|cmpxchg) (?!.*ptr addrspace\(3\) [^,]*, (?:align|i\d|float|double))"
    r"|(?:tail )?call .*@(?!llvm\.(?!mem)))"
)
_INVARIANT = re.compile(r"(= load (?!.*addrspace\(4\) ).*), !invariant\.load !\d+")
_CLOBBER = '  call void asm sideeffect "", "~{memory}"()'
# s_waitcnt's operand on CDNA, to wait for shared memory alone.
_CDNA_SHARED_ONLY = 0xC07F


def _is_ordered(function: Function) -> bool:
    return any(word in function.body for word in (" acquire", " release", " acq_rel", " seq_cst"))


def _releases(match: re.Match[str]) -> bool:
    return match["order"] != "acquire" and match["scope"] != _WAVE


def _after_writes(function: Function, blocks: dict[str, Block]) -> set[str]:
    """The blocks whose fences may have a write to order, other than one to shared memory."""
    if not function.is_kernel:
        return set(blocks)
    writing = {
        label: found.start() for label, block in blocks.items() if (found := _WRITES.search(block.text))
    }
    ordered = {label for label, start in writing.items() if _ORDERED.search(blocks[label].text, start)}
    return ordered | reached_from(blocks, writing)


def clobber_after_acquires(function: Function, target: Target) -> None:
    """LLVM takes a load to be safe for the scalar cache if no write of the same thread comes before it.

    Within a block, only a write that comes before some release can be acquired.
    """
    if not _is_ordered(function):
        return
    blocks = function.blocks()
    publishes = any(
        _releases(match)
        for label in _after_writes(function, blocks)
        for match in _ORDERED.finditer(blocks[label].text)
    )

    def clobber(match: re.Match[str]) -> str:
        stale = match["order"] != "release" and (publishes or match["scope"] not in (_WAVE, _BLOCK))
        return f"{match[0]}\n{_CLOBBER}" if stale else match[0]

    if any(
        m["order"] != "release" and m["scope"] not in (_WAVE, _BLOCK)
        for m in _ORDERED.finditer(function.body)
    ):
        # ld.global.nc could stay scalar, but then machine code could not show that the others are right.
        function.body = _INVARIANT.sub(r"\1", function.body)
    function.rewrite(_ORDERED, clobber)


def _wait(name: str, operand: str) -> str:
    return f"  call void @llvm.amdgcn.s.{name}({operand}) memory(inaccessiblemem: readwrite)"


def _with_wait(match: re.Match[str], waits: list[str]) -> str:
    """The release as a fence of its own, then the waits, then the rest of the instruction."""
    scope, order = match["scope"] or "", match["order"]
    if not _releases(match):
        return "\n".join([*waits, match[0]])
    lines = [f"  fence{scope} release", *waits]
    if order != "release" or match["opcode"] != "fence":
        lines.append(
            f"{match['access']}{scope} {'monotonic' if order == 'release' else 'acquire'}{match['rest']}"
        )
    return "\n".join(lines)


def _writes_back(match: re.Match[str], target: Target) -> bool:
    return target.family.startswith("CDNA") and _releases(match) and match["scope"] != _BLOCK


def wait_for_write_backs(function: Function, target: Target) -> None:
    def wait(match: re.Match[str]) -> str:
        return _with_wait(match, [_wait("waitcnt", "i32 0")]) if _writes_back(match, target) else match[0]

    if _is_ordered(function):
        function.rewrite(_ORDERED, wait)


def barrier_feature(target: Target) -> str | None:
    """Without this, LLVM waits before a barrier for whatever is pending: on these GPUs, as a fence does."""
    return "back-off-barrier" if target.family in ("RDNA2", "RDNA3") else None


def waits_for_itself(code: str) -> bool:
    """Whether it has a barrier that lets loads from global memory stay in flight."""
    return "call void @llvm.amdgcn.s.waitcnt(" in code


def wait_at_fences(function: Function, target: Target) -> None:
    """LLVM's first visit to a block comes before it knows what a loop's later blocks leave pending."""
    if not _is_ordered(function):
        return
    blocks = function.blocks()
    after_writes, barriers_wait = _after_writes(function, blocks), not waits_for_itself(function.body)

    def wait(stores: bool, match: re.Match[str]) -> str:
        text, start = match.string, match.start()
        after_barrier = _BARRIER_LAST.fullmatch(text, text.rfind("\n", 0, start - 1) + 1, start)
        acquires_only = not _releases(match) and (match["opcode"] != "fence" or after_barrier)
        if match["scope"] == _WAVE or acquires_only or _writes_back(match, target):
            return match[0]
        if target.family == "RDNA4":
            counters = ("load", "ds", "store") if stores else ("load", "ds")
            return _with_wait(match, [_wait(f"wait.{counter}cnt", "i16 0") for counter in counters])
        if target.family.startswith("CDNA"):
            operand = _CDNA_SHARED_ONLY if match["scope"] == _BLOCK else 0
            return _with_wait(match, [_wait("waitcnt", f"i32 {operand}")])
        if barriers_wait and _BARRIER_NEXT.match(text, match.end()):
            return match[0]
        return (_pending_store(function) if stores else "") + _with_wait(match, [_wait("waitcnt", "i32 0")])

    looping = in_or_after_loops(blocks)
    function.set_blocks(
        {
            label: _ORDERED.sub(partial(wait, label in after_writes), b.text) if label in looping else b.text
            for label, b in blocks.items()
        }
    )


def _pending_store(function: Function) -> str:
    """A store that never runs. Before RDNA4 no intrinsic waits for stores, so this keeps the soft wait."""
    zero, never, address, store, after = function.zero(), *(function.new_name() for _ in range(4))
    return (
        f"  {never} = icmp ne i32 {zero}, 0\n  br i1 {never}, label {store}, label {after}\n\n{store[1:]}:\n"
        f"  {address} = inttoptr i32 {zero} to ptr addrspace(1)\n"
        f"  store i32 0, ptr addrspace(1) {address}, align 4\n  br label {after}\n\n{after[1:]}:\n"
    )
