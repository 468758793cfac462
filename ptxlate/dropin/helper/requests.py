"""What the library asks for, read from its C structures."""

from __future__ import annotations

from typing import Literal, NamedTuple

from ptxlate.dropin.remote import ProgramMemory
from ptxlate.interface import Options
from ptxlate.targets import find_target
from ptxlate.textures import ADDRESS_MODES, Kind, Sampling, Texels

# By CUDA's numbers.
_KINDS: tuple[Kind, ...] = ("signed", "unsigned", "float")
_RESOURCES: dict[int, Literal["array", "linear", "pitched"]] = {0: "array", 2: "linear", 3: "pitched"}
_LAYERED, _CUBE_MAP = 1, 4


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
        any_launch=True,
        big_shared=bool(big_shared),
    )
    return Order(module, image, memory.text(name), options)


def texels_at(memory: ProgramMemory, array: int, resource: int) -> Texels:
    address, pitch, element, width, height, depth, bits, kind, flags = memory.unpack("6Qi12xiI", array)
    shape = bool(flags & _LAYERED), bool(flags & _CUBE_MAP)
    extent = width, height, depth
    return Texels(
        address, _KINDS[kind], bits, 8 * element // bits, extent, pitch, _RESOURCES[resource], *shape
    )


def sampling_at(memory: ProgramMemory, address: int) -> Sampling:
    *modes, linear, normalised_values, border, normalised_places = memory.unpack("5I4x16sI", address)
    named = tuple(ADDRESS_MODES[mode] for mode in modes)
    return Sampling(named, bool(linear), bool(normalised_places), bool(normalised_values), border)
