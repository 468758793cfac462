"""Counts what `mma` costs on the emulator, beside kernels written with AMD's WMMA and MFMA builtins.

A main loop's count is the difference between a long and a short launch, so it has all that the loop does:
copies to shared memory, barriers, waits and, in mul_mat_q, unpacking and scaling. Needs clang-22.
"""

import sys
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import click
import numpy as np

import ptxlate
from benchmarks.native import clang, measure, report
from benchmarks.native.measure import Job, Launch
from benchmarks.native.report import Pair, Side
from ptxlate.emulator import Counts
from ptxlate.targets import WARP_SIZE, find_target
from tests.conformance.suite import CASES

KERNELS = Path(__file__).with_name("matrix_kernels")
WORKLOADS = CASES / "workloads"
TILE = 64  # rows and columns of C for each block of the GEMMs
HEAD = 64  # the length of a query
MMA_TERMS = {np.float16: 16 * 8 * 16, np.int8: 16 * 8 * 32}  # the products in one mma
GEMMS = {
    "f16 GEMM": ("gemm_f16", np.float16, False),
    "f16 GEMM, B by ldmatrix.trans": ("gemm_f16_across", np.float16, True),
    "s8 GEMM": ("gemm_s8", np.int8, False),
}


def native_build(name: str, arch: str) -> bytes:
    return clang.build((KERNELS / "tiles_amd.h").read_text() + (KERNELS / name).read_text(), arch)


def launches(grid, warps: int, arch: str, shared: int = 0) -> tuple[Launch, Launch]:
    """CUDA's launch, and the native one, which has a wave for each warp."""
    sizes = WARP_SIZE, find_target(arch).wave_size
    ours, native = (Launch(grid, (warps * lanes, 1, 1), shared) for lanes in sizes)
    return ours, native


def against(number: int, expected):
    return lambda buffers: measure.disagreements(buffers, {number: expected})


def factors(type, k: int):
    rng = np.random.default_rng(0)
    return (rng.integers(-8, 9, shape).astype(type) for shape in ((TILE, k), (k, TILE)))


def gemm(label: str, arch: str, k: int, native: bool = True) -> Job:
    kernel, type, across = GEMMS[label]
    a, b = factors(type, k)
    sums = "float32" if type is np.float16 else "int32"
    expected = a.astype(sums) @ b.astype(sums)
    arguments = a, b if across else b.T.copy(), np.zeros_like(expected), np.int32(TILE), np.int32(a[0].nbytes)
    code = native_build("gemm.cu", arch) if native else None
    both = launches((1, 1, 1), 4, arch)
    return Job(label, KERNELS / "gemm.ptx", kernel, code, *both, arguments, {2: sums}, against(2, expected))


def triton_matmul(arch: str, k: int) -> Job:
    a, b = factors(np.float16, k)
    expected = (a.astype(np.float32) @ b.astype(np.float32)).astype(np.float16)
    arguments = a, b, np.zeros_like(expected), *np.int32([TILE, TILE, k]), np.uint64(0), np.uint64(0)
    both = launches((1, 1, 1), 4, arch, shared=16384)
    source = WORKLOADS / "triton/matmul.ptx"
    return Job(
        "Triton matmul", source, "matmul", None, *both, arguments, {2: "float16"}, against(2, expected)
    )


def attention(arch: str, tokens: int) -> Job:
    q, k, v = np.random.default_rng(0).normal(size=(3, tokens, HEAD)).astype(np.float16)
    scale = np.float32(HEAD**-0.5)
    weights = np.exp(q.astype(np.float64) @ k.T * scale)
    expected = (weights @ v / weights.sum(axis=1, keepdims=True)).astype(np.float16)
    return Job(
        "f16 attention",
        WORKLOADS / "tensor/attention_f16.ptx",
        "flash_attention",
        native_build("attention.hip", arch),
        *launches((tokens // 32, 1, 1), 2, arch),
        (q, k, v, np.zeros_like(q), np.int32(tokens), scale, np.int32(0)),
        {3: "float16"},
        against(3, expected),
    )


def checked(job: Job, run: measure.Run) -> Side:
    if problems := job.check(run.buffers):
        sys.exit(f"{job.label}: {', '.join(problems)}")
    return Side(run.kernel, run.counts)


def translated(job: Job, arch: str) -> Side:
    return checked(job, measure.run_translated(job, arch))


def compare(job: Job, arch: str) -> Pair:
    return Pair(translated(job, arch), checked(job, measure.run(job, job.native, job.native_launch, arch)))


def per_mma(count: Callable[[int], Counts], step: int, mmas: int) -> float:
    """The other instructions for each `mma`, if `step` more along k are `mmas` more of them."""
    short, long = (counts.total - counts.matrix for counts in map(count, (step, 2 * step)))
    return (long - short) / mmas


def gemm_loop(job_for: Callable[[str, int], Job], type, arch: str) -> float:
    k = 256
    return per_mma(lambda k: translated(job_for(arch, k), arch).counts, k, TILE * TILE * k // MMA_TERMS[type])


def mul_mat_q_loop(library: Path, arch: str) -> float:
    from benchmarks import llama

    tile, k = 64, 512
    with ptxlate.open_device(f"emu:{arch}") as device:
        module = device.load(library)

        def count(columns: int) -> Counts:
            counts, error = llama.run_mat_mat(tile, columns, device, module, np.random.default_rng(0))
            if not error < 1e-5:
                sys.exit(f"mul_mat_q is wrong by {error}")
            return counts

        return per_mma(count, k, llama.MAT_MAT_ROWS * tile * k // MMA_TERMS[np.int8])


def main_loops(library: Path | None) -> Iterator[tuple[str, Callable[[str], float]]]:
    for label, (_, type, _) in GEMMS.items():
        yield label, partial(gemm_loop, partial(gemm, label, native=False), type)
    yield "Triton matmul", partial(gemm_loop, triton_matmul, np.float16)
    if library:
        yield "llama.cpp mul_mat_q q4_0", partial(mul_mat_q_loop, library)


@click.command(help=__doc__)
@click.option("--arch", "archs", multiple=True, default=["gfx1100", "gfx1201", "gfx942"])
@click.option("--library", type=click.Path(exists=True, path_type=Path), help="llama.cpp's libggml-cuda.so.")
@click.option("-v", "verbosity", count=True, help="Counts by kind; twice, each instruction's count too.")
def main(archs, library, verbosity):
    rows = [[label, *(f"{count(arch):.1f}" for arch in archs)] for label, count in main_loops(library)]
    click.echo(report.table(["other instructions per mma", *archs], rows))
    results = {}
    for arch in archs:
        jobs = [*(gemm(label, arch, 1024) for label in GEMMS), attention(arch, 256)]
        results[arch] = {job.label: compare(job, arch) for job in jobs}
    click.echo(report.ratios("translated / native", results))
    for arch, pairs in results.items() if verbosity else ():
        click.echo(f"{arch}\n\n{report.by_kind(pairs)}")
        for label, pair in pairs.items() if verbosity > 1 else ():
            click.echo(f"{label}\n{report.profile(pair)}")


if __name__ == "__main__":
    main()
