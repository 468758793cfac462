"""The parts of the benchmark against native code that need no downloaded library."""

import numpy as np
import pytest

from benchmarks.native import measure, scratch, workloads


@pytest.mark.tools
@pytest.mark.parametrize("arch", ["gfx1100", "gfx942"])
def test_a_workload_agrees_with_its_native_build_and_executes_no_more(arch, tmp_path, monkeypatch):
    monkeypatch.setattr(scratch, "FOLDER", tmp_path)
    job = next(workloads.jobs(arch, None))
    ours, native = measure.run_translated(job, arch), measure.run(job, job.native, job.native_launch, arch)
    assert job.check(ours.buffers) == []
    assert measure.disagreements(ours.buffers, native.buffers) == []
    assert 0 < ours.counts.total <= 1.05 * native.counts.total


@pytest.mark.parametrize("type", ["float16", "float32", "float64", "uint8", "uint32"])
def test_a_wrong_element_is_a_disagreement(type):
    right = np.arange(100).astype(type)
    wrong = np.where(right == 50, right + 1, right)
    assert measure.disagreements({3: right}, {3: right}) == []
    assert measure.disagreements({3: wrong}, {3: right}) == ["argument 3 differs"]
