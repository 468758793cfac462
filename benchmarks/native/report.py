"""The benchmark's tables, as Markdown, and its plot."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from itertools import zip_longest
from pathlib import Path
from statistics import geometric_mean
from typing import NamedTuple

from ptxlate.codeobject.reader import Kernel
from ptxlate.emulator import Counts

KINDS = ("vector", "scalar", "shared", "memory", "matrix")
_WORST_RATIO = 1.4  # the project's goal for any one kernel

# By wave size: a SIMD's vector registers, the step in which they are handed out, and its most waves.
_REGISTER_FILES = {32: (1536, 24, 16), 64: (512, 8, 8)}


class Side(NamedTuple):
    kernel: Kernel
    counts: Counts


class Pair(NamedTuple):
    ours: Side
    native: Side

    @property
    def ratio(self) -> float:
        return self.ours.counts.total / self.native.counts.total


Pairs = Mapping[str, Pair]  # by label
Results = Mapping[str, Mapping[str, Pairs]]  # by set, then GPU


def occupancy(kernel: Kernel) -> int:
    """The waves that a SIMD has vector registers for."""
    registers, step, most = _REGISTER_FILES[kernel.wave_size]
    return min(most, registers // (kernel.vgprs + -kernel.vgprs % step or step))


def table(head: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    cells = [list(head), *([f"{c:.2f}" if isinstance(c, float) else str(c) for c in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip_longest(*cells, fillvalue="")]
    cells.insert(1, ["-" * widths[0], *("-" * (width - 1) + ":" for width in widths[1:])])
    justify = [str.ljust] + [str.rjust] * len(head)
    return "".join(
        "| " + " | ".join(j(cell, w) for cell, w, j in zip(row, widths, justify, strict=False)) + " |\n"
        for row in cells
    )


def by_kind(pairs: Pairs) -> str:
    """Each cell is translated/native."""

    def figures(side: Side) -> list[int]:
        kernel, counts = side
        executed = [getattr(counts, kind) for kind in ("total", *KINDS)]
        return [*executed, kernel.vgprs, occupancy(kernel), kernel.scratch_bytes]

    rows = (
        [label, pair.ratio, *map("{}/{}".format, figures(pair.ours), figures(pair.native))]
        for label, pair in pairs.items()
    )
    return table(["kernel", "ratio", "all", *KINDS, "registers", "waves", "scratch"], rows)


def ratios(name: str, by_arch: Mapping[str, Pairs]) -> str:
    columns = [[pair.ratio for pair in pairs.values()] for pairs in by_arch.values()]
    rows: list[Sequence[object]] = list(zip(next(iter(by_arch.values())), *columns, strict=True))
    rows += [["geometric mean", *map(geometric_mean, columns)], ["largest", *map(max, columns)]]
    return table([name, *by_arch], rows)


def sizes(by_arch: Mapping[str, Sequence[tuple[Kernel, Kernel]]]) -> str:
    """Geometric means over (translated, native) kernels."""
    rows = (
        [
            arch,
            len(twins),
            geometric_mean(ours.code_bytes / native.code_bytes for ours, native in twins),
            geometric_mean(ours.vgprs / native.vgprs for ours, native in twins),
            geometric_mean(occupancy(ours) / occupancy(native) for ours, native in twins),
            sum(ours.scratch_bytes > native.scratch_bytes for ours, native in twins),
        ]
        for arch, twins in by_arch.items()
    )
    return table(["GPU", "kernels", "code size", "vector registers", "occupancy", "with more scratch"], rows)


def each_size(twins: Sequence[tuple[Kernel, Kernel]]) -> str:
    fields = "code_bytes", "vgprs", "scratch_bytes"
    rows = ([a.name, *(f"{getattr(a, field)}/{getattr(b, field)}" for field in fields)] for a, b in twins)
    return table(["kernel", "code bytes", "registers", "scratch"], rows)


def profile(pair: Pair) -> str:
    """Both listings, with how often each instruction ran."""
    return "\n".join(
        f"{name}:\n" + "".join(f"{n:8} {counts.listing[at]}\n" for at, n in sorted(counts.by_address.items()))
        for name, (_, counts) in pair._asdict().items()
    )


def plot(results: Results, path: Path) -> None:
    import matplotlib
    from matplotlib.figure import Figure

    labels = [label for by_arch in results.values() for label in next(iter(by_arch.values()))]
    figure = Figure(figsize=(7, 1 + 0.16 * len(labels)), layout="constrained")
    axes = figure.subplots()
    for arch, marker in zip(next(iter(results.values())), "os^", strict=False):
        values = [pair.ratio for by_arch in results.values() for pair in by_arch[arch].values()]
        axes.plot(values, labels, marker, markersize=4, alpha=0.8, label=arch)
    axes.axvline(1, color="black", linewidth=0.8)
    axes.axvline(_WORST_RATIO, color="grey", linewidth=0.8, linestyle="--")
    axes.set(xlabel="instructions executed on the emulator: translated / native", ylim=(len(labels), -1))
    axes.tick_params(axis="y", labelsize=7)
    axes.grid(axis="y", linewidth=0.3)
    axes.legend(loc="lower left")
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "ptxlate"}):
        figure.savefig(path, metadata={"Date": None})
