"""From what was found to one answer, its reasons and the next step."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple

from ptxlate.dropin import CAPABILITY, table
from ptxlate.errors import PtxlateError
from ptxlate.interface import KernelInfo
from ptxlate.quantities import counted, some_of
from ptxlate.readiness.binaries import Host
from ptxlate.readiness.parts import Part, Survey

_WITH_PTX = "rebuild it with PTX: nvcc -gencode arch=compute_80,code=compute_80 (see docs/rebuilding.md)"
_SHARED_RUNTIME = "rebuild it with nvcc -cudart shared (see docs/rebuilding.md)"
_KERNELS_ALONE = "call its kernels yourself: device.load takes the file"
_TRY = "try it under `ptxlate exec`, which names what is missing if the program comes to need it"
_CUB_PROBE = "11EmptyKernel"  # CUB never launches it, but asks which PTX it was built from
_NEWER_CUDA = "use a build for CUDA 12 or 13"
_RUNTIMES = ("libcudart.so.12", "libcudart.so.13")
_COPY = re.compile(r"-[0-9a-f]{8}(\.so\.\d+).*")  # auditwheel's name for a library that it copied


class Answer(IntEnum):
    NO = 0
    MAYBE = 1  # it runs for as long as it keeps away from what is missing
    YES = 2


class Obstacle(NamedTuple):
    answer: Answer
    reason: str
    next_step: str


@dataclass(frozen=True)
class Findings:
    """A part's kernels on one GPU."""

    part: Part
    kernels: Mapping[str, KernelInfo | PtxlateError]
    without_ptx: Sequence[str]

    @property
    def failed(self) -> dict[str, PtxlateError]:
        return {name: found for name, found in self.kernels.items() if isinstance(found, PtxlateError)}

    @property
    def translated(self) -> list[KernelInfo]:
        return [found for found in self.kernels.values() if isinstance(found, KernelInfo)]

    def counts(self) -> dict[str, int]:
        working = [info for info in self.translated if not info.stub]
        return {
            "total": len(self.kernels) + len(self.without_ptx),
            "can_run": len(working),
            "slower": sum(bool(info.slow_paths) for info in working),
            "stubs": len(self.translated) - len(working),
            "failed": len(self.failed),
            "without_ptx": len(self.without_ptx),
        }

    def obstacles(self) -> list[Obstacle]:
        """The file's own, and its package's."""
        found = list(self._own_obstacles())
        return [*found, self._torch()] if self.part.with_torch and self._torch() not in found else found

    @property
    def answer(self) -> Answer:
        """For the file alone, which a program of the user's might load without its package."""
        return _worst(self._own_obstacles())

    def _own_obstacles(self) -> Iterator[Obstacle]:
        if self.part.damage:
            yield Obstacle(Answer.NO, self.part.damage, "get a whole copy of the file")
            return
        yield from self._kernel_obstacles()
        yield from self._stub_obstacles()
        for host in self.part.hosts.values():
            yield from [self._torch()] * host.needs_torch
            yield from _host_obstacles(host, _KERNELS_ALONE if self.counts()["can_run"] else _WITH_PTX)

    def _torch(self) -> Obstacle:
        reason = "it reaches the GPU through the CUDA build of PyTorch, which `ptxlate exec` cannot run"
        step = f"with PyTorch for ROCm, {_KERNELS_ALONE}" if self.counts()["can_run"] else _WITH_PTX
        return Obstacle(Answer.NO, reason, step)

    def _kernel_obstacles(self) -> Iterator[Obstacle]:
        if self.part.lacks_all_ptx:
            yield Obstacle(Answer.NO, "it has only NVIDIA machine code, and no PTX", _WITH_PTX)
        elif self.without_ptx:
            yield Obstacle(Answer.MAYBE if self.kernels else Answer.NO, "some kernels have no PTX", _WITH_PTX)
        if self.failed and self.counts()["can_run"]:
            step = _TRY if self.part.hosts else "`ptxlate compile --keep-going` builds the others"
            yield Obstacle(Answer.MAYBE, "some kernels cannot be translated", step)
        elif self.failed:
            step = "see the causes above; PTX for an older GPU, such as sm_80, may avoid them"
            yield Obstacle(Answer.NO, "no kernel can be translated", step)

    def _stub_obstacles(self) -> Iterator[Obstacle]:
        stubs = [info.stub for info in self.translated if info.stub and _CUB_PROBE not in info.name]
        sm = max((one.capability for one in self.part.inputs), default=0)
        if stubs and not self.counts()["can_run"]:
            answer = Answer.NO if "trap" in stubs else Answer.MAYBE
            yield Obstacle(answer, "in its PTX, its kernels only trap or are empty", _WITH_PTX)
        elif stubs and self.part.hosts and sm > CAPABILITY:
            reason = (
                f"its PTX is for sm_{sm}, so on the sm_{CAPABILITY} that it is told of, it may pick a stub"
            )
            yield Obstacle(Answer.MAYBE, reason, f"try it under `ptxlate exec --capability {sm}`")


def _worst(obstacles: Iterable[Obstacle]) -> Answer:
    return min((obstacle.answer for obstacle in obstacles), default=Answer.YES)


class Verdict(NamedTuple):
    answer: Answer
    reasons: list[str]
    next_step: str


def lacking(library: str, functions: Sequence[str]) -> list[str] | None:
    """Those of `functions` that do not work under `exec`; None if it does not have the library."""
    library = _COPY.sub(r"\1", library)
    if library not in table.LIBRARIES:
        return None
    return [function for function in functions if table.support(library, function) != "served"]


def lacking_in_static_runtime(host: Host) -> list[str]:
    support = {name: {table.support(runtime, name) for runtime in _RUNTIMES} for name in host.static_calls}
    return [name for name, found in support.items() if "lacking" in found and "served" not in found]


def _host_obstacles(host: Host, alone: str) -> Iterator[Obstacle]:
    if host.runtime == "stripped":
        reason = "CUDA's runtime is linked statically and has no symbols, so `ptxlate exec` cannot replace it"
        yield Obstacle(Answer.NO, reason, _SHARED_RUNTIME)
    if host.runtime == "old":
        yield Obstacle(Answer.NO, "it has the static runtime of CUDA 11 or older", _NEWER_CUDA)
    missing = lacking_in_static_runtime(host)
    for libraries, verb, answer in (
        (host.imports, "needs", Answer.NO),
        (host.opens, "may load", Answer.MAYBE),
    ):
        found = {library: lacking(library, functions) for library, functions in libraries.items()}
        missing += [function for functions in found.values() for function in functions or ()]
        if absent := [library for library, functions in found.items() if functions is None]:
            stems = {library.partition(".")[0] for library in table.LIBRARIES}
            old = all(library.partition(".")[0] in stems for library in absent)
            step = _TRY if answer else _NEWER_CUDA if old else alone
            yield Obstacle(answer, f"it {verb} {some_of(absent)}, which `ptxlate exec` lacks", step)
    if missing:
        yield Obstacle(Answer.MAYBE, f"it may call {some_of(missing)}, which `ptxlate exec` lacks", _TRY)


def judge(survey: Survey, findings: Sequence[Findings], all_needed: bool) -> Verdict:
    """With `all_needed` the parts are loaded together. Those of a package may be alternatives."""
    if not findings:
        reason = f"it has {counted(len(survey.sources), '.cu file')} and no compiled CUDA code"
        step = f"check a source, as in `ptxlate check {survey.sources[0]} -I FOLDER` (see docs/rebuilding.md)"
        return Verdict(Answer.NO, [reason], step)
    answers = [_worst(found.obstacles()) for found in findings]
    answer = min(answers) if all_needed or len(set(answers)) == 1 else Answer.MAYBE
    blocked: dict[Obstacle, list[str]] = {}
    for found in findings:
        for obstacle in found.obstacles():
            blocked.setdefault(obstacle, []).append(found.part.name)
    # What holds for most of the files says most.
    ranked = sorted(blocked, key=lambda obstacle: (obstacle.answer, -len(blocked[obstacle])))
    places: dict[str, list[str]] = {}
    for obstacle in ranked:
        places.setdefault(obstacle.reason, []).extend(blocked[obstacle])
    reasons = [
        reason if len(set(names)) == len(findings) else f"{some_of(names, 2)}: {reason}"
        for reason, names in places.items()
    ]
    if survey.amd_builds:
        step = f"use its own build for AMD GPUs ({some_of(survey.amd_builds, 1)}), which needs no ptxlate"
    elif ranked:
        step = ranked[0].next_step
    elif any(found.part.hosts for found in findings):
        step = "run the program with `ptxlate exec -- PROGRAM`"
    else:
        step = "`ptxlate compile` writes a code object, and `ptxlate run` launches a kernel"
    return Verdict(answer, reasons, step)
