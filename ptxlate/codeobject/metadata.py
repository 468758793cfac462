"""The two notes that describe a code object's kernels: AMD's, and ptxlate's own."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass
from typing import Any, TypeVar

import msgpack

from ptxlate.codeobject.elf import damaged, pack_note, unpack_notes
from ptxlate.errors import PtxlateError
from ptxlate.interface import Dim3, KernelInfo, Parameter

AMD_NOTE = (b"AMDGPU", 32)  # NT_AMDGPU_METADATA
OWN_NOTE = (b"ptxlate", 1)
OWN_NOTE_VERSION = 2  # 1 has no hidden arguments and no clusters

Record = Mapping[str, Any]
_T = TypeVar("_T")


@dataclass(frozen=True)
class Argument:
    """One entry of a kernel's argument buffer."""

    name: str  # often empty
    kind: str  # AMD's `.value_kind`: "by_value", "global_buffer", "hidden_block_count_x", ...
    offset: int
    size: int

    @property
    def hidden(self) -> bool:
        """Whether the runtime fills it in, not the caller."""
        return self.kind.startswith("hidden_")


@dataclass(frozen=True)
class Notes:
    target: str  # "amdgcn-amd-amdhsa--gfx942:xnack-"
    version: Any  # of AMD's metadata
    kernels: dict[str, Record]  # AMD's record of each kernel, by name
    own: dict[str, Record]  # ptxlate's
    constants: tuple[str, ...] = ()  # the symbols of the variables that no kernel writes


def field(record: object, key: str, kind: type[_T], default: _T | None = None) -> _T:
    """A record's value for `key`, checked: a number is also a size, so never negative or vast."""
    value = record.get(key, default) if isinstance(record, dict) else None
    if not isinstance(value, kind) or (isinstance(value, int) and not 0 <= value < 1 << 32):
        raise damaged(f"its metadata has no valid {key}")
    return value


def gpu_in(target: str) -> str:
    """`gfx942:xnack-` for `amdgcn-amd-amdhsa--gfx942:xnack-`. LLVM's spelling of the rest varies."""
    return target[target.find("-gfx") + 1 :] if "-gfx" in target else ""


def read_notes(sections: Iterable[bytes]) -> Notes:
    """What the notes say. A file linked from several objects may have one of AMD's for each."""
    target, version = "", None
    kernels: dict[str, Record] = {}
    own: dict[str, Record] = {}
    constants: list[str] = []
    for owner, kind, content in (note for section in sections for note in unpack_notes(section)):
        if (owner, kind) == AMD_NOTE:
            note = _unpack(content)
            target, version = field(note, "amdhsa.target", str), note.get("amdhsa.version")
            kernels.update((field(k, ".name", str), k) for k in field(note, "amdhsa.kernels", list, []))
        elif (owner, kind) == OWN_NOTE:
            note = _unpack(content)
            if field(note, "version", int) not in range(1, OWN_NOTE_VERSION + 1):
                raise PtxlateError("the code object comes from a newer ptxlate: upgrade, or compile it again")
            own.update((field(k, "name", str), k) for k in field(note, "kernels", list))
            constants += map(str, field(note, "constants", list, []))
    if not target:
        raise damaged("it has no AMDGPU metadata")
    return Notes(target, version, kernels, own, tuple(constants))


def write_notes(notes: Notes) -> bytes:
    amd = {
        "amdhsa.kernels": list(notes.kernels.values()),
        "amdhsa.target": notes.target,
        "amdhsa.version": notes.version,
    }
    # The oldest version that can say it, so that a runtime refuses only what it would launch wrongly.
    is_new = (one.get("hidden") or max(one.get("cluster", [1])) > 1 for one in notes.own.values())
    version = OWN_NOTE_VERSION if any(is_new) else 1
    own = {"version": version, "kernels": list(notes.own.values()), "constants": notes.constants}
    return pack_note(*AMD_NOTE, msgpack.packb(amd)) + pack_note(*OWN_NOTE, msgpack.packb(own))


def _unpack(content: bytes) -> Any:
    try:
        return msgpack.unpackb(content)
    except (ValueError, TypeError, msgpack.UnpackException):
        raise damaged("its metadata is not MessagePack") from None


def arguments_of(kernel: Record) -> tuple[Argument, ...]:
    return tuple(
        Argument(
            field(a, ".name", str, ""),
            field(a, ".value_kind", str),
            field(a, ".offset", int),
            field(a, ".size", int),
        )
        for a in field(kernel, ".args", list, [])
    )


def info_record(info: KernelInfo) -> Record:
    return {
        "name": info.name,
        "parameters": list(map(asdict, info.parameters)),
        "shared_bytes": info.shared_bytes,
        "max_threads": info.max_threads,
        "required_block": info.required_block and list(info.required_block),
        "warps": info.warps,
        "warps_reason": info.warps_reason,
        "lanes": info.lanes,
        "lanes_reason": info.lanes_reason,
        "stub": info.stub,
        "slow_paths": list(info.slow_paths),
        "hidden": list(map(asdict, info.hidden)),
        "syncs_grid": info.syncs_grid,
        "declared_shared_bytes": info.declared_shared_bytes,
        "cluster": list(info.cluster),
    }


def recorded_info(record: Record) -> KernelInfo:
    """The inverse of `info_record`. The keys that the first release did not write may be absent."""
    return KernelInfo(
        name=field(record, "name", str),
        parameters=tuple(map(_parameter, field(record, "parameters", list))),
        shared_bytes=field(record, "shared_bytes", int),
        max_threads=field(record, "max_threads", int),
        required_block=_block(record, "required_block"),
        warps=_choice(record, "warps", ("native", "packed", "spread")),
        warps_reason=field(record, "warps_reason", str),
        lanes=_choice(record, "lanes", (None, "lockstep", "independent")) or "lockstep",
        lanes_reason=field(record, "lanes_reason", str, ""),
        stub=_choice(record, "stub", (None, "empty", "trap")),
        slow_paths=tuple(map(str, field(record, "slow_paths", list, []))),
        hidden=tuple(map(_parameter, field(record, "hidden", list, []))),
        syncs_grid=field(record, "syncs_grid", bool, False),
        declared_shared_bytes=field(record, "declared_shared_bytes", int, record["shared_bytes"]),
        cluster=_block(record, "cluster") or (1, 1, 1),
    )


def _parameter(record: Record) -> Parameter:
    name, type = field(record, "name", str), field(record, "type", str)
    count = None if record.get("count") is None else field(record, "count", int)
    return Parameter(name, type, count, field(record, "offset", int), field(record, "size", int))


def _choice(record: Record, key: str, choices: tuple[str | None, ...]) -> Any:
    if record.get(key) not in choices:
        raise damaged(f"its metadata has no valid {key}")
    return record.get(key)


def foreign_info(kernel: Record, arguments: tuple[Argument, ...]) -> KernelInfo:
    """How to launch a kernel of another compiler, from AMD's record alone."""
    explicit = (argument for argument in arguments if not argument.hidden)
    return KernelInfo(
        name=kernel[".name"],
        parameters=tuple(_foreign_parameter(index, argument) for index, argument in enumerate(explicit)),
        shared_bytes=field(kernel, ".group_segment_fixed_size", int),
        max_threads=field(kernel, ".max_flat_workgroup_size", int),
        required_block=_block(kernel, ".reqd_workgroup_size"),
        warps="native",
        warps_reason="not translated from PTX",
    )


def _foreign_parameter(index: int, argument: Argument) -> Parameter:
    # AMD's metadata has no types, so a value is just bits.
    name, size = argument.name or f"arg{index}", argument.size
    if size not in (1, 2, 4, 8):
        return Parameter(name, "b8", size, argument.offset, size)
    kind = "u" if argument.kind == "global_buffer" else "b"
    return Parameter(name, f"{kind}{8 * size}", None, argument.offset, size)


def _block(record: Record, key: str) -> Dim3 | None:
    match record.get(key):
        case None:
            return None
        case [int(x), int(y), int(z)] if min(x, y, z) >= 0:
            return (x, y, z)
    raise damaged(f"its metadata has no valid {key}")
