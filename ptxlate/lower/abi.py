"""How device functions are called.

Every call is direct and within one LLVM module, so LLVM can inline and size the stack.
"""

from __future__ import annotations

from dataclasses import dataclass

from ptxlate.ir import model
from ptxlate.ir.model import Formal, bits_in
from ptxlate.lower.builder import LOCAL, quoted

_LARGEST_BY_VALUE = 16  # bytes; a larger `.param` goes by the address of the caller's variable


def function_name(function: model.Function) -> str:
    """A device function's suffix keeps LLVM from taking it for a library function that it knows."""
    return "@" + quoted(function.declaration.symbol + ("" if function.is_kernel else ".func"))


def passed_as(formal: Formal) -> str:
    """The LLVM type of a parameter or result. Only the size counts: prototypes may differ in type."""
    bits = bits_in(formal)
    return f"i{bits}" if 0 < bits <= 8 * _LARGEST_BY_VALUE else LOCAL


@dataclass(frozen=True)
class Signature:
    """Large results come first among the arguments. A function that may `exit` returns a flag last."""

    arguments: tuple[Formal, ...]
    returned: tuple[Formal, ...]
    return_types: tuple[str, ...]

    @classmethod
    def of(cls, function: model.Function, may_exit: bool) -> Signature:
        large = tuple(result for result in function.results if passed_as(result) == LOCAL)
        small = tuple(result for result in function.results if passed_as(result) != LOCAL)
        return cls(large + function.formals, small, tuple(map(passed_as, small)) + ("i1",) * may_exit)

    @property
    def return_type(self) -> str:
        return f"{{ {', '.join(self.return_types)} }}" if self.return_types else "void"
