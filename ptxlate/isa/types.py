"""PTX's scalar and packed types."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

Kind = Literal["pred", "bits", "unsigned", "signed", "float", "format"]


@dataclass(frozen=True, slots=True, eq=False)
class Type:
    """A type. One of kind "format" is named by instructions but cannot be declared."""

    name: str
    kind: Kind
    bits: int
    ir: str  # the LLVM type in which rules get and give its values

    @property
    def signed(self) -> bool:
        return self.kind == "signed"

    @property
    def size(self) -> int:
        return max(1, self.bits // 8)

    @property
    def wide(self) -> Type:
        """The integer type of twice the width."""
        return TYPES[f"{self.name[0]}{2 * self.bits}"]

    def holds(self, wanted: Type, wider: bool = False) -> bool:
        """Whether a register of this type can be an operand of type `wanted`."""
        if self.bits != wanted.bits:
            both_float = self.kind == wanted.kind == "float"
            if not wider or self.bits < wanted.bits or both_float or wanted.kind == "pred":
                return False
        if "bits" in (self.kind, wanted.kind):
            return True
        if self.kind == "float":
            return self is wanted or (self.name, wanted.name) == ("f32", "tf32")
        return wanted.kind != "float"


_INTEGER_KINDS: dict[str, Kind] = {"b": "bits", "u": "unsigned", "s": "signed"}
_FORMAT_BITS = {
    8: "e2m1x2",
    16: "bf16 e4m3x2 e5m2x2 e2m3x2 e3m2x2 ue8m0x2",
    32: "bf16x2 tf32",
}

TYPES = {
    type.name: type
    for type in (
        Type("pred", "pred", 1, "i1"),
        *(
            Type(f"{letter}{bits}", kind, bits, f"i{bits}")
            for letter, kind in _INTEGER_KINDS.items()
            for bits in (8, 16, 32, 64)
        ),
        Type("b128", "bits", 128, "i128"),
        Type("f16", "float", 16, "half"),
        Type("f16x2", "float", 32, "<2 x half>"),
        Type("f32", "float", 32, "float"),
        Type("f64", "float", 64, "double"),
        Type("u16x2", "format", 32, "<2 x i16>"),
        Type("s16x2", "format", 32, "<2 x i16>"),
        Type("f32x2", "format", 64, "<2 x float>"),
        *(
            Type(name, "format", bits, f"i{bits}")
            for bits, names in _FORMAT_BITS.items()
            for name in names.split()
        ),
    )
}
PRED, B32, U32, U64 = TYPES["pred"], TYPES["b32"], TYPES["u32"], TYPES["u64"]
BF16 = ("bf16", "bf16x2")


def bits_type(type: Type) -> Type:
    """The type of a register that can stand for any of this one's width."""
    return type if type is PRED else TYPES[f"b{type.bits}"]
