"""Kernels with the results that an NVIDIA H200 gave for them. README.md has the format."""

import json
import math
import re
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

import ptxlate
from ptxlate.cases.case import FILL, Tolerance
from ptxlate.cases.compare import differences
from ptxlate.cases.elements import find_element

CASES = Path(__file__).parent / "cases"
_USUAL_SHARED = 48 << 10  # CUDA programs must ask for more


@cache
def _archive(path):
    return np.load(path)


@dataclass(frozen=True)
class Case:
    folder: Path
    spec: dict

    @property
    def name(self):
        return f"{self.folder.name}/{self.spec['name']}"

    @property
    def source(self):
        return self.spec.get("source") or self.folder / self.spec["ptx"]

    def arguments(self):
        """Buffers as byte arrays, scalars as NumPy scalars, and structs as bytes."""
        return [self._argument(argument) for argument in self.spec["args"]]

    def _argument(self, argument):
        if "array" in argument:
            return np.frombuffer(_archive(self.folder / "inputs.npz")[argument["array"]].tobytes(), np.uint8)
        if "output" in argument:
            return np.full(argument["output"], FILL, np.uint8)
        if "scalar" in argument:
            return np.dtype(argument["scalar"]).type(argument["value"])
        return bytes.fromhex(argument["bytes"])

    def launch(self, device, kernel):
        """The checked buffers afterwards, by argument number, and what the emulator executed."""
        spec = self.spec
        values = [device.to_device(a) if isinstance(a, np.ndarray) else a for a in self.arguments()]
        counts = kernel.launch(
            tuple(spec["grid"]), tuple(spec["block"]), *values, shared=spec.get("shared", 0)
        )
        return {check["arg"]: values[check["arg"]].to_numpy() for check in spec["checks"]}, counts

    def key(self, argument):
        """The name of a buffer's expected contents."""
        return f"{self.spec['name']}#{argument}".replace("/", "_")

    def mismatches(self, buffers):
        """Lines that say how `buffers` differ from NVIDIA's; none if they agree."""
        lines = []
        for check in self.spec["checks"]:
            element = find_element(check["as"])
            sides = buffers[check["arg"]], _archive(self.folder / "expected.npz")[self.key(check["arg"])]
            got, expected = (np.frombuffer(side.tobytes(), element.storage) for side in sides)
            tolerance = Tolerance(**{k: v for k, v in check.items() if k not in ("arg", "as")})
            lines += [
                f"argument {check['arg']}: {line}" for line in differences(element, got, expected, tolerance)
            ]
        return lines

    def problems(self, device_name, ahead_of_time=False):
        """Run the case. Ahead of time, the compiler does not know the launch, as for a stored .hsaco."""
        try:
            with ptxlate.open_device(device_name) as device:
                source, name = self.source, self.spec["kernel"]
                if ahead_of_time:
                    source = self._compiled(device.properties.arch) or source
                return self.mismatches(self.launch(device, device.load(source)[name])[0])
        except ptxlate.PtxlateError as error:
            return str(error).splitlines()

    def _compiled(self, arch):
        """None for a block that only the runtime can compile for."""
        name, is_big = self.spec["kernel"], self.spec.get("shared", 0) > _USUAL_SHARED
        code = ptxlate.compile(self.source, arch=arch, kernels=[name], big_shared=is_big)
        (info,) = code.kernels.values()
        return code if math.prod(self.spec["block"]) <= info.max_threads else None

    def compile_problems(self, arch):
        try:
            ptxlate.compile(self.source, arch=arch, kernels=[self.spec["kernel"]])
        except ptxlate.PtxlateError as error:
            return str(error).splitlines()
        return []


def load(pattern="", folder=CASES):
    """The cases whose `group/name` has a match for the regular expression."""
    cases = (
        Case(listing.parent, json.loads(line))
        for listing in sorted(folder.rglob("cases.jsonl"))
        for line in listing.read_text().splitlines()
    )
    return [case for case in cases if re.search(pattern, case.name)]
