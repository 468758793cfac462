"""How many wave-instructions a launch executed."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field

# The first prefix that matches decides.
_KINDS = {
    "matrix": ("v_wmma_", "v_swmmac_", "v_mfma_", "v_smfmac_"),
    "vector": ("v_",),
    "shared": ("ds_",),
    "memory": ("global_", "flat_", "scratch_", "buffer_", "s_load_"),
    "scalar": ("s_",),
}


def kind_of(mnemonic: str) -> str:
    return next(kind for kind, prefixes in _KINDS.items() if mnemonic.startswith(prefixes))


@dataclass(frozen=True)
class Counts:
    """One instruction on one wave counts once, whatever the number of active lanes.

    Addresses are those that a disassembler shows for the code object. A dual-issue pair is one
    instruction, under the mnemonic of its first half.
    """

    by_mnemonic: Counter[str] = field(default_factory=Counter)
    by_address: Counter[int] = field(default_factory=Counter)
    listing: dict[int, str] = field(default_factory=dict, repr=False)  # the instruction at each address

    def __add__(self, other: Counts) -> Counts:
        return Counts(
            self.by_mnemonic + other.by_mnemonic,
            self.by_address + other.by_address,
            self.listing | other.listing,
        )

    def include(self, other: Counts) -> None:
        for address, count in other.by_address.items():
            self.record(address, other.listing[address], count)

    def between(self, start: int, stop: int) -> Counts:
        """The counts of the addresses from `start` up to, but without, `stop`."""
        part = Counts()
        for address, count in self.by_address.items():
            if start <= address < stop:
                part.record(address, self.listing[address], count)
        return part

    def record(self, address: int, text: str, count: int) -> None:
        self.by_mnemonic[text.partition(" ")[0]] += count
        self.by_address[address] += count
        self.listing[address] = text

    @property
    def total(self) -> int:
        return self.by_mnemonic.total()

    @property
    def vector(self) -> int:
        return self._of_kind("vector")

    @property
    def scalar(self) -> int:
        """Scalar arithmetic, branches, waits and scheduling hints."""
        return self._of_kind("scalar")

    @property
    def shared(self) -> int:
        """All that goes through the LDS unit, lane permutes included."""
        return self._of_kind("shared")

    @property
    def memory(self) -> int:
        """Global, flat and scratch accesses, scalar loads and cache control."""
        return self._of_kind("memory")

    @property
    def matrix(self) -> int:
        return self._of_kind("matrix")

    def _of_kind(self, kind: str) -> int:
        return sum(count for mnemonic, count in self.by_mnemonic.items() if kind_of(mnemonic) == kind)
