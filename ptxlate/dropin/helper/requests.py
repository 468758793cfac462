"""What the library asks for, read from its C structures."""

from __future__ import annotations

from typing import NamedTuple

from ptxlate.dropin.remote import ProgramMemory
from ptxlate.interface import Options
from ptxlate.targets import find_target


class Order(NamedTuple):
    """For one build of a kernel."""

    module: int
    image: int
    kernel: str
    options: Options


def order_at(memory: ProgramMemory, address: int) -> Order:
    module, image, name, arch, *sizes, big_shared, split = memory.unpack("4Q8I", address)
    block, cluster = ((x, y, z) if x else None for x, y, z in (sizes[:3], sizes[3:]))
    options = Options(
        find_target(memory.text(arch)),
        block=block,
        cluster=cluster,
        soft_traps=True,
        split_grid=bool(split),
        cooperative=True,
        big_shared=bool(big_shared),
    )
    return Order(module, image, memory.text(name), options)
