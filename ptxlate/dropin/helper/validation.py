"""What is not PTX fails as its module loads, as on NVIDIA. What we cannot translate fails its own launch."""

from __future__ import annotations

import re

from ptxlate import compiler
from ptxlate.dropin.helper.images import INVALID_IMAGE, INVALID_PTX
from ptxlate.errors import PtxlateError, SourceError
from ptxlate.interface import Options
from ptxlate.targets import DEFAULT_ARCH, find_target

_UNSUPPORTED_VERSION = 222
_NOT_PTX = re.compile(r"syntax error|unknown instruction|wrong type|not declared|takes \d+ operands")
_UNLINKED = re.compile(r"^(?!_*cuda|cnp)\S+ is declared.*no module")  # NVIDIA's driver defines those
_VALIDATED_BYTES = 100_000  # of a module's kernels, the shortest first; the others wait for their launch


def validate(program: compiler.Program, whole: bool) -> None:
    """A program that is not `whole` may use names that it does not define."""
    for module in program.modules:
        _ = module.index
    budget = _VALIDATED_BYTES
    for name in sorted(program.kernel_names, key=lambda name: program.extent(name)[1]):
        if (budget := budget - program.extent(name)[1]) < 0:
            break
        try:
            compiler.check_kernel(program, name, Options(find_target(DEFAULT_ARCH)), aside=True)
        except SourceError as error:
            if _NOT_PTX.search(error.cause) or (whole and _UNLINKED.search(error.cause)):
                raise


def status_of(error: PtxlateError) -> int:
    if "expected '.version'" in str(error):
        return INVALID_IMAGE
    return _UNSUPPORTED_VERSION if "is too new" in str(error) else INVALID_PTX
