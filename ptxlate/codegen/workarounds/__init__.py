"""All that is wrong with LLVM 22.1's AMDGPU back end, and what keeps each fault from our code.

A workaround switches an option or a feature of the GPU off, or edits the IR between the optimiser and the
back end, so that it holds for patterns that the optimiser makes too. `PTXLATE_DEBUG=skip=NAME` leaves one
out, and `tests/codegen/test_workarounds.py` shows the fault without each. Importing this loads no LLVM.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import chain

from ptxlate import debug
from ptxlate.codegen.text import Function, edit_functions
from ptxlate.codegen.workarounds import arithmetic, floats, flow, memory, scalars, stack
from ptxlate.errors import PtxlateError
from ptxlate.targets import Target


@dataclass(frozen=True)
class Retry:
    """For a fault that nothing prevents, but that shows in the object."""

    family: str  # of the GPUs that have it
    spoils: Callable[[bytes, Target], bool]
    variants: Callable[[str], Iterable[str]]  # of a module, to try in turn


@dataclass(frozen=True)
class Workaround:
    name: str
    upstream: tuple[int, ...]  # pull requests and issues of llvm/llvm-project
    fault: str
    edit: Callable[[Function, Target], None] | None = None
    feature: Callable[[Target], str | None] = lambda _: None  # one that LLVM is told that the GPU lacks
    keeps_feature: Callable[[str], bool] = lambda _: False  # whether a module must have it all the same
    option: str | None = None  # one that is true by default, to make false
    prepare: Callable[[str], str] | None = None  # an edit before the optimiser
    edit_module: Callable[[str, Target], str] | None = None  # one after it, before those of single functions
    patch: Callable[[bytes], bytes] | None = None  # one of the object
    retry: Retry | None = None


WORKAROUNDS = (
    Workaround(
        "byte-dot",
        (198412, 216015),
        "Any operation among products of bytes is taken for an addition and folded into v_dot4, "
        "and so are sums of 16 and 64 bits",
        arithmetic.use_mixed_dot,
        arithmetic.byte_dot_feature,
    ),
    Workaround(
        "float-dot",
        (),
        "Sums of products of halves become v_dot2_f32_f16, which rounds unlike two fused multiply-adds",
        feature=lambda _: "dot10-insts",
    ),
    Workaround(
        "short-division",
        (196418, 201186, 202753, 209711),
        "Numbers that fit 24 bits are divided with one f32 reciprocal, which is exact only up to 22",
        arithmetic.hide_divisors,
    ),
    Workaround(
        "wide-mul24",
        (198729,),
        "A 64-bit product of 24-bit numbers loses its masks when it is folded with a sum into v_mad_u64_u32",
        option="amdgpu-codegenprepare-mul24",
    ),
    Workaround(
        "sign-bytes",
        (198708,),
        "The bytes that an arithmetic shift fills with the sign are taken for zeros or data, to make v_perm",
        arithmetic.hide_sign_bytes,
    ),
    Workaround(
        "or-with-ones",
        (189655,),
        "x | -1 is folded to x, where the -1 is half of a wider value",
        arithmetic.hide_halves_of_ones,
    ),
    Workaround(
        "three-input-logic",
        (198373, 198419, 198556),
        "v_bitop3 gets the wrong operands or truth table where the operations that it replaces share one",
        feature=lambda _: "bitop3-insts",
    ),
    Workaround(
        "sdwa-peephole",
        (198491, 218512),
        "A 16-bit shift becomes a selection that extends to 32 bits, and two selections are combined wrongly",
        option="amdgpu-sdwa-peephole",
    ),
    Workaround("zero-minus", (), "0 - x is taken for -x, also where x is zero", floats.hide_added_zeros),
    Workaround(
        "unequal-select",
        (213029,),
        "x <> K ? y : K gives x for K, also where x is a NaN",
        floats.hide_compared_constants,
    ),
    Workaround(
        "round-trip",
        (),
        "A float converted to an integer and back is only truncated, even if it is a NaN or too large",
        floats.hide_saturated_integers,
    ),
    Workaround(
        "half-overflow",
        (),
        "An integer of at most 11 significant bits is taken to be exact in f16, even if it is too large",
        floats.remove_fences,
        prepare=floats.fence_conversions,
    ),
    Workaround(
        "mixed-product",
        (),
        "A product and its conversion to f16 become v_fma_mixlo_f16, which rounds once and loses -0",
        floats.round_products_twice,
    ),
    Workaround(
        "signalling-nans",
        (),
        "A signalling NaN is not made quiet for v_min3 and its kin, or if its bits were a wider float's",
        floats.quiet_signalling_nans,
    ),
    Workaround(
        "float-atomics",
        (223608,),
        "A wave's atomic additions to one float are added up first, which rounds unlike any order of them",
        floats.part_atomic_sums,
    ),
    Workaround(
        "wide-equality",
        (),
        "LLVM aborts on a select by a comparison with a constant of more than 64 bits",
        arithmetic.hide_wide_constants,
    ),
    Workaround(
        "masked-thread",
        (),
        "tid.x & mask is taken to be uniform if the mask's low bits are zero, even if the mask varies",
        arithmetic.hide_masked_thread_numbers,
    ),
    Workaround(
        "dpp-combine",
        (201494, 216835, 218393, 222216),
        "DPP is folded into instructions that have no such form, or that apply it to the other operand",
        arithmetic.keep_dpp_moves,
    ),
    Workaround(
        "irreducible-loops",
        (),
        "A branch that stays, to an entry of a loop that has several, loses the values of its phi nodes",
        flow.make_reducible,
    ),
    Workaround(
        "else-hoisting",
        (183792, 210695),
        "The structuriser hoists a free instruction out of an else block, and loses a value on another path",
        flow.shield_else_blocks,
    ),
    Workaround(
        "dynamic-alloca",
        (201142,),
        "alloca and stacksave count a wave's bytes for a lane's, or the reverse, by the kind of scratch",
        prepare=stack.allocate_in_arena,
    ),
    Workaround(
        "stack-overflow",
        (),
        "Nothing stops recursion at the end of a thread's scratch, where another wave's begins",
        edit_module=stack.check_depth,
    ),
    Workaround(
        "stack-cap",
        (),
        "HIP 6.3 gives a kernel with a dynamic stack at most 16 KiB, even if its own frame is larger",
        patch=stack.fix_stack_size,
    ),
    Workaround(
        "simulated-trap",
        (),
        "After a simulated trap that ends a block, the pseudo-instructions of later blocks stay unexpanded",
        flow.pad_traps,
    ),
    Workaround(
        "scalar-loads",
        (219991,),
        "A uniform load after an acquire goes through the scalar cache, which nothing invalidates",
        memory.clobber_after_acquires,
    ),
    Workaround(
        "release-wait",
        (178316,),
        "No wait follows buffer_wbl2 when nothing else is pending",
        memory.wait_for_write_backs,
    ),
    Workaround(
        "barrier-wait",
        (220357,),
        "A barrier or a fence in or after a loop loses its wait for what the loop's later blocks access",
        memory.wait_at_fences,
        memory.barrier_feature,
        memory.waits_for_itself,
    ),
    Workaround(
        "vcc-halves",
        (87783, 118750),
        "On RDNA4, a write to vcc_hi loses the wait for an earlier write to vcc_lo, and the reverse",
        retry=Retry("RDNA4", scalars.lacks_waits, scalars.with_fewer_registers),
    ),
    # These two are written with the products, by lower/matrix/guards.py.
    Workaround(
        "unwanted-products",
        (),
        "The branch round a short block that no lane wants is dropped, but matrix cores ignore EXEC",
    ),
    Workaround(
        "product-wait-states",
        (),
        "An MFMA's wait states are counted along one path to a later block, which may not be the shortest",
    ),
)
NAMES = tuple(workaround.name for workaround in WORKAROUNDS)


def _active() -> list[Workaround]:
    skips = debug.skips()
    return [workaround for workaround in WORKAROUNDS if workaround.name not in skips]


def options() -> list[str]:
    """LLVM keeps its options for the life of the process, so those of skipped workarounds are set too."""
    return [f"-{w.option}={str(debug.skipped(w.name)).lower()}" for w in WORKAROUNDS if w.option]


def features(target: Target, module: str) -> str:
    lacking = (workaround.feature(target) for workaround in _active() if not workaround.keeps_feature(module))
    return ",".join(f"-{feature}" for feature in lacking if feature)


def prepare(module: str) -> str:
    """The text of a module, made safe for the optimiser."""
    for workaround in _active():
        module = workaround.prepare(module) if workaround.prepare else module
    return module


def edit(module: str, target: Target) -> str:
    """The text of an optimised module, made safe for the back end."""
    for workaround in _active():
        module = workaround.edit_module(module, target) if workaround.edit_module else module
    edits = [workaround.edit for workaround in _active() if workaround.edit]

    def apply(function: Function) -> None:
        for each in edits:
            each(function, target)

    return edit_functions(module, apply)


def patch(code: bytes) -> bytes:
    for workaround in _active():
        code = workaround.patch(code) if workaround.patch else code
    return code


def retries(target: Target) -> dict[str, Retry]:
    """By their faults."""
    return {w.fault: w.retry for w in _active() if w.retry and w.retry.family == target.family}


def first_unspoilt(module: str, target: Target, emit: Callable[[str], bytes]) -> tuple[str, bytes]:
    """The module, or else a variant of it, whose object shows no fault; and that object."""
    active = retries(target)
    for attempt in chain([module], *(retry.variants(module) for retry in active.values())):
        code = emit(attempt)
        faults = [fault for fault, retry in active.items() if retry.spoils(code, target)]
        if not faults:
            return attempt, code
    raise PtxlateError(f"every attempt at this kernel meets a fault of LLVM's: {faults[0]}")
