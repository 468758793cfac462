"""How a vector ALU operation, a plain function of arrays, becomes an instruction."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal

import numpy as np

from ptxlate.emulator.arrays import Array
from ptxlate.emulator.encoding.instruction import EXEC
from ptxlate.emulator.faults import Fault
from ptxlate.emulator.semantics import modifiers
from ptxlate.emulator.semantics.dpp import written_lanes
from ptxlate.emulator.semantics.operands import Action, Operands, Reader, Writer
from ptxlate.emulator.semantics.registry import BINDERS, Binder, binds_family
from ptxlate.emulator.semantics.rounding import flush
from ptxlate.emulator.waves import SCC_SLOT, Waves, collapse

Function = Callable[..., Array]

# "mode" follows the MODE register; "inputs" and "results" follow only that half of what it says.
Denormals = Literal["mode", "inputs", "results", "keep", "flush"]

_PRECISIONS = {"f32": 0, "f16": 1, "f64": 1}  # positions in Waves.modes
_SATURATES = re.compile(r"v_(pk_)?(add|sub|subrev|mad|m?sad|mul_[iu]32)_(?!lshl)")
_OUTPUT_SCALES = (1.0, 2.0, 4.0, 0.5)


@dataclass(frozen=True)
class Operation:
    """A function's result need only have the width of the result's type.

    With `carries` it returns a lane mask as well. With `mode_of`, a float type, its first argument is
    that type's FloatMode. `rough` takes the function's place in strict mode, and takes the seed first.
    """

    result: str
    sources: tuple[str, ...]
    function: Function
    carries: bool = False
    mode_of: str | None = None
    denormals: Denormals = "mode"
    rough: Function | None = None


OPERATIONS: dict[str, Operation] = {}


def operation(
    signature: str, function: Function, mode_of: str | None = None, denormals: Denormals = "mode"
) -> Operation:
    """`signature` is "result = sources", or "result carry = sources"."""
    results, sources = (part.split() for part in signature.split("="))
    return Operation(results[0], tuple(sources), function, len(results) > 1, mode_of, denormals)


def define(
    name: str,
    signature: str,
    function: Function,
    mode_of: str | None = None,
    denormals: Denormals = "mode",
    rough: Function | None = None,
) -> None:
    OPERATIONS[name] = replace(operation(signature, function, mode_of, denormals), rough=rough)
    BINDERS[name] = partial(bind_operation, operation=OPERATIONS[name])


def bind_operation(operands: Operands, operation: Operation) -> Action:
    write = result_writer(operands, operation)
    return assemble(operands, evaluator(operands, operation), write)


def assemble(operands: Operands, evaluate: Reader, write: Writer) -> Action:
    dpp = operands.instruction.dpp
    if dpp is None:
        return lambda w: write(w, evaluate(w), w.active)
    lanes = written_lanes(dpp, operands.gpu.wave_size)
    return lambda w: write(w, evaluate(w), lanes(w))


def result_writer(operands: Operands, operation: Operation) -> Writer:
    write = modifiers.destination(operands, operation.result)
    if not operation.carries:
        return write
    write_carry = modifiers.mask_destination(operands, operands.instruction.carry)

    def write_both(w: Waves, results: Array, lanes: Array | None) -> None:
        write(w, results[0], lanes)
        write_carry(w, results[1], lanes)

    return write_both


def evaluator(operands: Operands, operation: Operation, readers: list[Reader] | None = None) -> Reader:
    """Computes the result in every lane, from `readers` or else from the instruction's sources."""
    i = operands.instruction
    if readers is None:
        readers = [source(operands, n, type, operation.denormals) for n, type in enumerate(operation.sources)]
    function = operation.function
    if operation.rough and operands.context.seed is not None:
        function = partial(operation.rough, operands.context.seed)
    is_float = operation.result in _PRECISIONS
    if i.clamp and not is_float and _SATURATES.match(i.mnemonic):
        function = _saturating(operation)
    if operation.mode_of:
        precision = _PRECISIONS[operation.mode_of]
        readers = [lambda w: w.modes[precision], *readers]
    evaluate = _applied(function, readers)
    if not is_float or operation.carries:
        return evaluate
    if operation.denormals in ("mode", "results", "flush"):
        evaluate = _flushed_result(evaluate, _PRECISIONS[operation.result], operation.denormals == "flush")
    return (
        _scaled_and_clamped(operands, evaluate, _PRECISIONS[operation.result])
        if i.omod or i.clamp
        else evaluate
    )


def source(operands: Operands, n: int, type: str, denormals: Denormals) -> Reader:
    read = modifiers.source(operands, n, type)
    if type[:-2] not in ("f", "bf") or denormals in ("keep", "results"):
        return read
    if denormals == "flush":
        return lambda w: flush(read(w))
    precision = _PRECISIONS.get(type, 0)
    return lambda w: flush(read(w)) if w.modes[precision].flush_inputs else read(w)


def _applied(function: Function, readers: list[Reader]) -> Reader:
    match readers:
        case [a]:
            return lambda w: function(a(w))
        case [a, b]:
            return lambda w: function(a(w), b(w))
        case [a, b, c]:
            return lambda w: function(a(w), b(w), c(w))
    return lambda w: function(*[read(w) for read in readers])


def _saturating(operation: Operation) -> Function:
    """The clamp bit on an integer operation: computed in 64 bits, where nothing narrower overflows."""
    dtype = modifiers.dtype_of(operation.result)
    if dtype.itemsize == 8:
        raise Fault("the emulator cannot clamp a 64-bit result")
    limits = np.iinfo(dtype)

    def saturated(*values: Array) -> Array:
        wide = operation.function(*(value.astype(np.int64) for value in values))
        if operation.carries:
            return saturate(wide[0], limits), operation.function(*values)[1]
        return saturate(wide, limits)

    return saturated


def saturate(value: Array, limits: np.iinfo[Array]) -> Array:
    return np.minimum(np.maximum(value, limits.min), limits.max).astype(limits.dtype)


def _flushed_result(evaluate: Reader, precision: int, always: bool) -> Reader:
    return lambda w: flush(evaluate(w)) if always or w.modes[precision].flush_results else evaluate(w)


def _scaled_and_clamped(operands: Operands, evaluate: Reader, precision: int) -> Reader:
    i, always_scales = operands.instruction, not operands.gpu.ieee_mode_bits

    def modified(w: Waves) -> Array:
        value, mode = evaluate(w), w.modes[precision]
        if i.omod and (always_scales or (mode.flush_results and not mode.ieee)):
            value = flush(value * _OUTPUT_SCALES[i.omod]) + 0
        if i.clamp:
            value = np.where(~(value > 0) if mode.clamp_nan else value <= 0, 0, np.minimum(value, 1))
        return value

    return modified


@binds_family
def _compare_and_set_exec(name: str) -> Binder | None:
    comparison = OPERATIONS.get(name.replace("v_cmpx_", "v_cmp_"))
    return partial(_bind_cmpx, comparison=comparison) if comparison else None


def _bind_cmpx(operands: Operands, comparison: Operation) -> Action:
    """CDNA writes a scalar destination as well as EXEC."""
    also = (operands.instruction.destination,) if operands.gpu.family.cdna else ()
    writers = [modifiers.mask_destination(operands, number) for number in (*also, EXEC)]

    def write(w: Waves, value: Array, lanes: Array | None) -> None:
        for writer in writers:
            writer(w, value, lanes)

    return assemble(operands, evaluator(operands, comparison), write)


@binds_family
def _scalar_float(name: str) -> Binder | None:
    """The scalar ALU's float instructions are the vector ALU's, on operands that have no lanes."""
    if not (name.startswith(("s_", "v_s_")) and {"f16", "f32"} & set(name.split("_"))):
        return None
    found = OPERATIONS.get("v_" + name.removeprefix("v_").removeprefix("s_"))
    if found is None:
        return None
    return partial(_bind_scalar_compare if found.result == "mask" else bind_operation, operation=found)


def _bind_scalar_compare(operands: Operands, operation: Operation) -> Action:
    evaluate = evaluator(operands, operation)

    def compare(w: Waves) -> None:
        w.s[SCC_SLOT] = collapse(evaluate(w)[:, 0].astype(int).tolist())

    return compare
