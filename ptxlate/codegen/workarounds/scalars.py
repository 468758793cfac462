"""RDNA4's waits for scalar registers, where a wave of 32 lanes keeps a value in the spare half of VCC.

LLVM remembers only the last write to either half, so it loses the wait for the other. No option keeps vcc_hi
from the allocator, and an object has no room for another instruction. But vcc_hi is given out last, mostly
to one value of a large kernel, and the fault needs its write to fall between a comparison and the use of it.
So such code is checked, and made again with other registers if a wait is missing.
"""

from __future__ import annotations

import re
from collections.abc import Iterator

from ptxlate.codeobject import elf
from ptxlate.targets import Target

# One for each further attempt. The steps differ, since unrolled code meets the fault again at a fixed one.
_REGISTER_LIMITS = (105, 103, 100, 96, 91, 85, 78, 70)

_ATTRIBUTES = re.compile(r"^attributes #\d+ = \{", re.MULTILINE)
_CROWDED = re.compile(rb"\.sgpr_count[\x40-\x7f]")  # 64 or more, in MessagePack


def lacks_waits(code: bytes, target: Target) -> bool:
    if not _CROWDED.search(code):
        return False
    # These take a third of a second to import, and most kernels do without.
    from ptxlate.emulator.gpus import GPUS
    from ptxlate.verifier import scalar_hazards
    from ptxlate.verifier.functions import Flow

    file = elf.Elf(code)
    symbols = file.all_symbols(elf.SHT_SYMTAB)
    names = {symbol.name for symbol in symbols}
    for symbol in (symbol for symbol in symbols if symbol.type == elf.STT_FUNC and symbol.size):
        instructions = file.slice(file.section(symbol.section).offset + symbol.value, symbol.size, "code")
        if any(scalar_hazards.check(Flow(GPUS[target.name], instructions, 0, f"{symbol.name}.kd" in names))):
            return True
    return False


def with_fewer_registers(module: str) -> Iterator[str]:
    for count in _REGISTER_LIMITS:
        yield _ATTRIBUTES.sub(rf'\g<0> "amdgpu-num-sgpr"="{count}"', module)
