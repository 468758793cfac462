from collections import Counter
from itertools import islice

import pytest

from tests.toolchain.fuzz import mutants, verdict


@pytest.mark.parametrize(("fuzzer", "count"), [("containers", 1000), ("hsaco", 1000), ("ptx", 500)])
def test_damaged_input_raises_only_ptxlate_errors(fuzzer, count, monkeypatch):
    monkeypatch.setenv("PTXLATE_CACHE_SIZE", "0")
    verdicts = Counter(verdict(fuzzer, data) for data in islice(mutants(fuzzer, seed=0), count))
    assert min(verdicts["accepted"], verdicts["refused"]) > count // 100
