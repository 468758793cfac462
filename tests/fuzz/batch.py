"""Runs samples together, and finds and shrinks those that fail.

A fuzzer is a module with `BATCH`, `generate(seed)`, `smaller(sample)`, `show(sample)` and `prepare(samples)`.
"""

from dataclasses import dataclass
from itertools import islice

import numpy as np

import ptxlate

HEADER = ".version 8.7\n.target sm_90\n.address_size 64"


@dataclass
class Build:
    name: str
    ptx: str
    launches: dict  # the grid and the block of each kernel, whose parameters are the inputs and the results


@dataclass
class Batch:
    builds: list[Build]
    inputs: np.ndarray
    expected: np.ndarray  # a row for each sample
    compared: np.ndarray | None = None  # false where a result is not defined
    reals: list | None = None  # for each row the type of float, if any, in which one NaN equals another

    def problems(self, arch):
        """What is wrong, by the number of the sample. An error of a whole launch is raised."""
        found = {}
        for build in self.builds:
            with ptxlate.open_device(f"emu:{arch}") as device:
                module = device.load(ptxlate.compile(build.ptx, arch, jobs=1))
                inputs = device.to_device(self.inputs)
                results = device.to_device(np.zeros_like(self.expected))
                for kernel, (grid, block) in build.launches.items():
                    module[kernel].launch(grid, block, inputs, results)
                got = results.to_numpy()
            for row in np.flatnonzero((got != self.expected).any(axis=1)):
                if problem := self._difference(row, got[row]):
                    found[int(row)] = f"{build.name} {problem}".strip()
        return found

    def _difference(self, row, got):
        expected = self.expected[row]
        wrong = got != expected
        if self.compared is not None:
            wrong &= self.compared[row]
        if real := self.reals and self.reals[row]:
            nans = [np.isnan(x.astype(real.replace("f", "u")).view(real)) for x in (got, expected)]
            wrong &= ~(nans[0] & nans[1])
        at = wrong.argmax()
        return f"{wrong.sum()} differ; [{at}] is {got[at]:#x}, not {expected[at]:#x}" if wrong.any() else ""


def problems(fuzzer, samples, arch, batch=None):
    """What is wrong with each sample, by its number. A batch that raises an error is halved."""
    try:
        return (batch or fuzzer.prepare(samples)).problems(arch)
    except ptxlate.PtxlateError as error:
        if len(samples) == 1:
            return {0: str(error)}
        half = len(samples) // 2
        found = problems(fuzzer, samples[:half], arch)
        found = found or {half + n: problem for n, problem in problems(fuzzer, samples[half:], arch).items()}
        return found or {0: f"only with its batch: {error}"}


def shrink(fuzzer, sample, problem, arch):
    """A sample that still fails, and of which no smaller form does."""
    skipped = 0  # forms that passed a moment ago are tried again last
    while forms := list(fuzzer.smaller(sample)):
        order = iter(sorted(range(len(forms)), key=lambda number: number < skipped))
        while chosen := list(islice(order, fuzzer.BATCH)):
            if found := problems(fuzzer, [forms[number] for number in chosen], arch):
                first = min(found)
                skipped, sample, problem = chosen[first], forms[chosen[first]], found[first]
                break
        else:
            break
    return sample, problem


def failures(fuzzer, seeds, arches, shrinks=True):
    """A report for each sample of one batch that fails on a GPU."""
    samples = [fuzzer.generate(seed) for seed in seeds]
    batch = fuzzer.prepare(samples)
    for arch in arches:
        for number, problem in problems(fuzzer, samples, arch, batch).items():
            sample = samples[number]
            if shrinks:
                sample, problem = shrink(fuzzer, sample, problem, arch)
            yield f"FAILED seed {seeds[number]} on {arch}: {problem}\n{fuzzer.show(sample)}\n"
