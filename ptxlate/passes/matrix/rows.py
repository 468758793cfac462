"""Row addresses that are a constant apart, so that the lanes need exchange only one of them."""

from __future__ import annotations

from ptxlate.analysis.linear import LinearForms
from ptxlate.ir.kernel import Kernel
from ptxlate.ir.model import Address, Register
from ptxlate.isa.forms import Trait
from ptxlate.passes import pass_


@pass_("share-row-addresses")
def share_row_addresses(kernel: Kernel) -> bool:
    """Give each `ldmatrix` and `stmatrix` its address in terms of an earlier one's register."""
    changed = False
    for function in kernel.functions if kernel.has(Trait.ROWS) else ():
        earlier: dict[object, tuple[Register, int]] = {}
        for access in [i for i in function.instructions() if i.form.has(Trait.ROWS)]:
            index = len(access.form.results)
            address = access.operands[index]
            if not isinstance(address, Address) or not isinstance(base := address.base, Register):
                continue
            total = kernel.get(LinearForms).of(base)
            key = total.terms, base.type.bits, access.form.space
            first, constant = earlier.get(key, (base, total.constant))
            if first is base or not first.definition or not first.definition.block.dominates(access.block):
                earlier[key] = base, total.constant
                continue
            shared = Address(first, total.constant - constant + address.offset)
            access.set_operands((*access.operands[:index], shared, *access.operands[index + 1 :]))
            changed = True
    return changed
