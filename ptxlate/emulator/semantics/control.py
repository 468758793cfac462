"""Branches, calls, barriers, traps, modes, clocks and hardware registers."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from ptxlate.emulator.encoding.instruction import LITERAL, VCC, ZERO, signed
from ptxlate.emulator.faults import Fault
from ptxlate.emulator.memory import PRIVATE_APERTURE, SHARED_APERTURE
from ptxlate.emulator.semantics.operands import Action, Operands, ScalarReader
from ptxlate.emulator.semantics.registry import BINDERS, Binder, binds, binds_family
from ptxlate.emulator.waves import SCC_SLOT, Scalar, Waves, collapse, each, uniform

# What an action returns, in place of an address, to end its waves or to hold them at a barrier.
END, WAIT = -1, -2

_RELATIVE = ("s_branch", "s_cbranch_", "s_call_")
_STOPPING = ("s_trap", "s_sethalt", "s_setkill", "s_sendmsghalt", "s_code_end")
ENDS_RUN = (*_RELATIVE, *_STOPPING, "s_setpc_", "s_swappc_", "s_endpgm", "s_barrier")

# Memory has no caches to flush. Instructions complete at once, unless flights.py holds them back.
_WITHOUT_EFFECT = (
    *("s_nop", "v_nop", "ds_nop", "s_wait", "s_delay_alu", "s_clause", "s_setprio", "s_wakeup", "s_version"),
    *("s_set_inst_prefetch", "s_prefetch_", "s_icache_", "s_dcache_", "s_gl1_inv", "v_pipeflush"),
    *("buffer_gl0_inv", "buffer_gl1_inv", "buffer_inv", "buffer_wb", "global_inv", "global_wb"),
)

_MODE_REGISTER = 1
_FLAT_SCRATCH = (20, 21)
_WORK_GROUP_BARRIER = ZERO + 65  # the constant -1
_GET_DOORBELL, _GET_REALTIME = 128, 131
_SLEEP_CLOCKS = 64
_COMPUTE_UNITS = 8  # that work-groups appear to be dealt to


@binds_family
def _hints(name: str) -> Binder | None:
    return _no_effect if name.startswith(_WITHOUT_EFFECT) else None


@binds("s_sendmsg")
def _no_effect(operands: Operands) -> None:
    return None


def target(operands: Operands) -> int | None:
    """Where a relative branch goes."""
    return _relative(operands) if operands.instruction.mnemonic.startswith(_RELATIVE) else None


def _relative(operands: Operands) -> int:
    return operands.next_address + 4 * signed(operands.instruction.immediate, 16)


def _named_target(operands: Operands) -> int:
    operands.names.append(hex(_relative(operands) - operands.context.base))
    return _relative(operands)


@binds("s_branch")
def _branch(operands: Operands) -> Action:
    address = _named_target(operands)
    return lambda w: address


def _conditional_branch(operands: Operands, tested: str, if_zero: bool) -> Action:
    taken, following = _named_target(operands), operands.next_address
    on_zero, otherwise = (taken, following) if if_zero else (following, taken)
    conditions: dict[str, ScalarReader] = {"scc": lambda w: w.s[SCC_SLOT], "exec": lambda w: w.exec}
    read = conditions.get(tested) or operands.unnamed().scalar_source(VCC, operands.mask_type)

    def choose(value: int) -> int:
        return otherwise if value else on_zero

    return lambda w: each(choose, read(w))


for _tested, _zero, _other in (("scc", "0", "1"), ("vcc", "z", "nz"), ("exec", "z", "nz")):
    BINDERS[f"s_cbranch_{_tested}{_zero}"] = partial(_conditional_branch, tested=_tested, if_zero=True)
    BINDERS[f"s_cbranch_{_tested}{_other}"] = partial(_conditional_branch, tested=_tested, if_zero=False)


@binds("s_getpc_b64")
def _get_pc(operands: Operands) -> Action:
    write, following = (
        operands.scalar_destination(operands.instruction.destination, "u64"),
        operands.next_address,
    )
    return lambda w: write(w, following)


@binds("s_setpc_b64")
def _set_pc(operands: Operands) -> Action:
    return operands.scalar_source(operands.instruction.sources[0], "u64")


@binds("s_swappc_b64", "s_call_b64")
def _call(operands: Operands) -> Action:
    link = _get_pc(operands)
    callee = (_set_pc if operands.instruction.sources else _branch)(operands)
    assert link and callee

    def call(w: Waves) -> Scalar | None:
        address = callee(w)
        link(w)
        return address

    return call


@binds("s_endpgm", "s_endpgm_saved")
def _end(operands: Operands) -> Action:
    return lambda w: END


@binds(*_STOPPING)
def _stop(operands: Operands) -> Action:
    operands.names.append(str(operands.instruction.immediate))
    cause = "trap" if operands.instruction.mnemonic == "s_trap" else "the wave halted"

    def stop(w: Waves) -> None:
        raise Fault(cause, kind="trap")

    return stop


@binds("s_barrier")
def _barrier(operands: Operands) -> Action:
    def barrier(w: Waves) -> int:
        w.batch.signal(w)
        return WAIT

    return barrier


@binds("s_barrier_signal")
def _signal(operands: Operands) -> Action:
    if operands.instruction.sources[0] != _WORK_GROUP_BARRIER:
        raise Fault("the emulator has only the work-group's barrier")
    operands.names.append("-1")
    return lambda w: w.batch.signal(w)


@binds("s_barrier_wait")
def _wait(operands: Operands) -> Action:
    return lambda w: WAIT


@binds("s_sleep", "s_sleep_var")
def _sleep(operands: Operands) -> Action:
    i = operands.instruction
    read = operands.scalar_source(i.sources[0], "u32") if i.sources else lambda w: i.immediate

    def sleep(w: Waves) -> None:
        duration = read(w)
        w.launch.clock += _SLEEP_CLOCKS * ((max(duration) if isinstance(duration, list) else duration) & 127)
        w.launch.has_slept = True

    return sleep


def _clock(w: Waves) -> int:
    w.launch.clock += 1
    w.launch.epoch += 1
    return w.launch.clock


@binds("s_memtime", "s_memrealtime", "s_sendmsg_rtn_b32", "s_sendmsg_rtn_b64")
def _ask_hardware(operands: Operands) -> Action:
    i = operands.instruction
    if i.encoding == "SOP1" and i.immediate not in (_GET_DOORBELL, _GET_REALTIME):
        raise Fault(f"the emulator does not answer message {i.immediate}")
    bits = 32 if i.mnemonic.endswith("b32") else 64
    write = operands.scalar_destination(i.destination, f"u{bits}")
    if i.immediate == _GET_DOORBELL:  # the queue's, which RDNA3's trap sequence asks for
        return lambda w: write(w, 0)
    megahertz = operands.gpu.realtime_megahertz if i.mnemonic == "s_memrealtime" else 100
    return lambda w: write(w, _clock(w) * megahertz // 100 % (1 << bits))


def _hardware_id(w: Waves, slot_bits: int, simd_at: int, unit_at: int) -> Scalar:
    wave = w.ids % w.batch.waves_per_block
    unit = (w.blocks + w.batch.blocks.start) % _COMPUTE_UNITS
    return collapse((wave // 4 % (1 << slot_bits) | wave % 4 << simd_at | unit << unit_at).tolist())


def _hardware_register(operands: Operands, number: int) -> ScalarReader:
    clock_bits = operands.gpu.clock_bits
    registers: dict[int, ScalarReader] = {
        _MODE_REGISTER: lambda w: w.mode,
        4: lambda w: _hardware_id(w, 4, 4, 8),  # CDNA's HW_ID
        15: lambda w: SHARED_APERTURE & 0xFFFF0000 | PRIVATE_APERTURE >> 16,  # SH_MEM_BASES
        20: lambda w: 0,  # XCC_ID: one die
        23: lambda w: _hardware_id(w, 5, 8, 10),  # HW_ID1
        24: lambda w: 0,  # HW_ID2: the first queue of the first pipe
        29: lambda w: _clock(w) % (1 << clock_bits),  # SHADER_CYCLES
        30: lambda w: _clock(w) >> 32,  # SHADER_CYCLES_HI
    }
    if number not in registers:
        raise Fault(f"the emulator does not have hardware register {number}")
    return registers[number]


def _register_field(operands: Operands) -> tuple[int, int, int]:
    """The hardware register's number, and the field's first bit and mask."""
    immediate = operands.instruction.immediate
    return immediate & 63, immediate >> 6 & 31, (2 << (immediate >> 11)) - 1


@binds("s_getreg_b32")
def _get_register(operands: Operands) -> Action:
    number, first, mask = _register_field(operands)
    write = operands.scalar_destination(operands.instruction.destination, "u32")
    read = _hardware_register(operands, number)
    return lambda w: write(w, each(lambda value: value >> first & mask, read(w)))


def _mode_setter(read: Callable[[Waves], Scalar], first: int, mask: int) -> Action:
    return lambda w: w.set_mode(w.mode & ~(mask << first) | (uniform(read(w)) & mask) << first)


@binds("s_setreg_b32", "s_setreg_imm32_b32")
def _set_register(operands: Operands) -> Action | None:
    i = operands.instruction
    number, first, mask = _register_field(operands)
    if number in _FLAT_SCRATCH and operands.gpu.generation == "rdna2":
        operands.scalar_source(LITERAL if i.sources else i.destination, "u32")
        return None  # each lane's scratch is found from the wave's number
    if number != _MODE_REGISTER:
        raise Fault(f"the emulator cannot write hardware register {number}")
    return _mode_setter(operands.scalar_source(LITERAL if i.sources else i.destination, "u32"), first, mask)


@binds("s_round_mode", "s_denorm_mode")
def _set_mode(operands: Operands) -> Action:
    i = operands.instruction
    operands.names.append(hex(i.immediate))
    return _mode_setter(lambda w: i.immediate, 0 if i.mnemonic == "s_round_mode" else 4, 15)
