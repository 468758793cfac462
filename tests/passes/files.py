"""The IR of a file test, before and after its pass."""

import re
from pathlib import Path

from ptxlate import pipeline
from ptxlate.compiler import open_program
from ptxlate.interface import Options
from ptxlate.ir.printer import print_kernel
from ptxlate.ir.verifier import faults
from ptxlate.targets import find_target
from tests.lower.kernels import module

CASES = sorted(Path(__file__).parent.glob("*/*.ptx"))
NAMES = [each.name for each in pipeline.PASSES]


def before_and_after(case):
    text = case.read_text()
    settings = dict(re.findall(r"\b(arch|block|cluster)=(\w+)", text))
    shapes = {name: (int(settings[name]), 1, 1) for name in ("block", "cluster") if name in settings}
    above, _, body = text.rpartition("// kernel\n")
    unit = open_program(module(body, above)).unit("k")
    kernel = pipeline.resolve(unit, Options(find_target(settings.get("arch", "gfx1100")), **shapes))
    index = NAMES.index(case.parent.name)
    pipeline.run_passes(kernel, pipeline.PASSES[:index])
    before = print_kernel(kernel)
    pipeline.run_passes(kernel, pipeline.PASSES[index : index + 1])
    assert not faults(kernel)
    return before, print_kernel(kernel)


def page(before, after):
    return f"==== Before\n{before}\n==== After\n{after if after != before else 'The same.'}".rstrip() + "\n"
