"""Textures and surfaces give what an H200 gave."""

from functools import cache
from pathlib import Path

import numpy as np
import pytest

import ptxlate
from tests.textures.cases import CASES

GROUPS = list(dict.fromkeys(case.name.partition("/")[0] for case in CASES))
QUICK = ("tex.2d", "tld4.r.2d", "formats", "fetch", "formatted")


@cache
def recorded():
    with np.load(Path(__file__).with_name("recorded.npz")) as archive:
        assert archive["digests"].tolist() == [case.digest for case in CASES], "the cases have changed"
        results = np.split(archive["results"], archive["ends"][:-1])
    return {case.name: result for case, result in zip(CASES, results, strict=True)}


def agrees(case, got):
    expected = recorded()[case.name]
    if case.rounds:  # by an ulp of the largest texel for halves, and by three for floats
        largest = max(np.abs(case.texels).max(), case.texels.dtype.type(1.1))
        ulps = np.abs(got.view("f4") - expected.view("f4")) / np.spacing(largest)
        return ulps.max() <= (1 if case.texels.dtype == "f2" else 3)
    if case.name.startswith("forms/odd"):
        got, expected = (np.where(np.isnan(x.view("f4")), 1, x.view("u4")) for x in (got, expected))
    return np.array_equal(got, expected)


def check(name, groups):
    with ptxlate.open_device(name) as device:
        load = cache(device.load)
        cases = [case for case in CASES if case.name.partition("/")[0] in groups]
        assert not [case.name for case in cases if not agrees(case, case.run(device, load(case.source)["k"]))]


@pytest.mark.parametrize(
    "group", [group if group in QUICK else pytest.param(group, marks=pytest.mark.slow) for group in GROUPS]
)
def test_on_rdna3(group):
    check("emu:gfx1100", [group])


@pytest.mark.slow
@pytest.mark.parametrize(("name", "first"), [("emu:gfx1201:strict", 0), ("emu:gfx942:strict", 1)])
def test_a_sample_on_the_other_families(name, first):
    check(name, GROUPS[first::5])
