"""`ptxlate.compile` and the commands, from PTX to results on the emulator."""

import json
import os
import pty
import signal
import subprocess
import sys
from functools import partial
from pathlib import Path

import numpy as np
import pytest

import ptxlate
from ptxlate import pipeline
from ptxlate.codegen.worker import borrow_worker
from ptxlate.codeobject.reader import read_code_object
from ptxlate.compiler import build_kernel, cache, jobs, open_program
from ptxlate.interface import Options
from ptxlate.targets import TARGETS
from tests.toolchain.samples import DATA, kernel, library, module

ARCH = ("--arch", "gfx1100")
WRONG = "frobnicate.u32 %r0, %r0;"
TWICE = ".func (.reg .b32 y) twice(.reg .b32 x) { add.u32 y, x, x; }"
CALL = "call (%r0), twice, (%r0);"
GOOD = module(".global .u32 spare = 9;", TWICE, kernel("a", 1, CALL), kernel("_Z1bPi", 2, CALL))
MIXED = module(
    kernel("bad", body=WRONG),
    kernel("good"),
    kernel("worse", body=WRONG + "\n" * 99),
    kernel("odd", body="bra x;"),
)
PTXLATE = [sys.executable, "-m", "ptxlate"]


def results(source, *names):
    with ptxlate.open_device("emu:gfx1100") as device:
        loaded, out = device.load(source), device.to_device(np.zeros(1, np.uint32))
        for name in names:
            loaded[name].launch((1, 1, 1), (1, 1, 1), out)
            yield int(out.to_numpy()[0])


@pytest.fixture
def translated(monkeypatch):
    """The kernels that had to be translated."""
    names, translate = [], pipeline.translate
    monkeypatch.setattr(
        pipeline, "translate", lambda unit, options: names.append(unit.kernel) or translate(unit, options)
    )
    return names


@pytest.fixture
def eager_jobs(monkeypatch):
    monkeypatch.setattr(jobs, "_TEXT_FOR_A_JOB", 1)


def test_code():
    code = ptxlate.compile(GOOD, "gfx1100:xnack-")
    assert (code.arch, list(code.kernels)) == ("gfx1100", ["a", "_Z1bPi"])
    assert list(results(code.data, "a", "b(int*)")) == [2, 4]
    assert "spare" in read_code_object(code.data).symbols
    assert code.ir.count(" amdgpu_kernel void @") == code.assembly.count(".amdhsa_kernel ") == 2
    with borrow_worker() as worker:
        assert worker.call("ptxlate.codegen.llvm:emit_object", code.ir, code.arch)
    assert list(ptxlate.compile(GOOD, "gfx1100", "b").kernels) == ["_Z1bPi"]


def test_calls_and_variables_across_modules():
    count = "ld.global.u32 %r0, [n]; add.u32 %r0, %r0, 1; st.global.u32 [n], %r0;"
    source = library(
        module(
            ".extern .global .u32 n; .extern .func (.reg .b32 y) twice(.reg .b32 x);",
            kernel("a", body=count + CALL),
        ),
        module(".visible .global .u32 n = 10;", ".visible " + TWICE, kernel("b", body=count), kernel("a", 7)),
        section="__nv_relfatbin",
    )
    for loaded in (source, ptxlate.compile(source, "gfx1100").data):
        assert list(results(loaded, "a", "b", "a", "a.2")) == [22, 12, 26, 7]


@pytest.mark.parametrize("arch", ["gfx1100", "gfx1102", "gfx1151"])
def test_code_after_a_uniform_trap(arch):
    body = """.reg .pred p; ld.param.u64 %rd1, [n]; setp.ne.u64 p, %rd1, 3; @p bra on; trap;
        on: add.u64 %rd1, %rd1, 77; st.global.u64 [%rd0+8], %rd1;"""
    source = module(kernel("k", body=body).replace("out)", "out, .param .u64 n)"))
    with ptxlate.open_device(f"emu:{arch}") as device:
        launch = device.load(ptxlate.compile(source, arch))["k"].launch
        out = device.to_device(np.zeros(2, np.uint64))
        launch((1, 1, 1), (1, 1, 1), out, 2**32 - 1)
        assert out.to_numpy()[1] == 2**32 + 76
        with pytest.raises(ptxlate.PtxlateError, match="trap"):
            launch((1, 1, 1), (1, 1, 1), out, 3)


def test_a_real_fatbin_runs():
    assert list(results(DATA / "versions_size.fatbin", "architecture")) == [800]


def test_output_is_the_same_for_any_jobs_and_cache(eager_jobs):
    source = module(TWICE, *(kernel(f"k{n}", n, CALL * n) for n in range(5)))
    outputs = set()
    for count, cold in ((1, True), (2, True), (2, False)):
        if cold:
            cache.clear()
        code = ptxlate.compile(source, "gfx942", jobs=count)
        outputs.add((code.data, code.ir))
    assert len(outputs) == 1


def test_the_command_s_output_is_the_same_for_any_jobs(tmp_path):
    padding = "\n" * 30_000  # makes a second job worth starting
    (tmp_path / "m.ptx").write_text(GOOD.replace(CALL, CALL + padding))
    environment = os.environ | {"PTXLATE_CACHE_SIZE": "0"}
    arguments = [*PTXLATE, "compile", "m.ptx", "-j", "2", "-o", "-", *ARCH]
    output = subprocess.check_output(arguments, cwd=tmp_path, env=environment)
    assert output == ptxlate.compile(GOOD, "gfx1100", jobs=1).data


def test_the_cache_sees_all_that_affects_a_kernel(translated, monkeypatch):
    def rebuilt(source=GOOD, arch="gfx1100", **options):
        translated.clear()
        build_kernel(open_program(source), "a", Options(TARGETS[arch], **options))
        return bool(translated)

    assert rebuilt()
    assert not rebuilt()
    assert not rebuilt(GOOD.replace("%r0, 2", "%r0, 3"))  # another kernel
    assert rebuilt(GOOD.replace("add.u32 y", "sub.u32 y"))
    assert not rebuilt(GOOD.replace("sm_80", "sm_75"))  # an instruction means the same for every target
    assert rebuilt(arch="gfx1101")
    assert rebuilt(max_threads=64)
    assert rebuilt(block=(64, 1, 1))
    monkeypatch.setattr(cache, "_compiler_digest", lambda: b"a later ptxlate")
    assert rebuilt()


@pytest.mark.parametrize("count", [1, 2])
def test_failures_come_in_source_order(eager_jobs, count):
    with pytest.raises(ptxlate.SourceError, match="frobnicate") as caught:
        ptxlate.compile(MIXED, "gfx1100", jobs=count)
    assert (caught.value.line, caught.value.column) == (10, 5)
    code = ptxlate.compile(MIXED, "gfx1100", jobs=count, keep_going=True)
    assert (list(code.kernels), list(code.failures)) == (["good"], ["bad", "worse", "odd"])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"arch": "gfx9000"}, "gfx1100"),
        ({"kernels": ["nothing*"]}, "no kernel"),
        ({"kernels": []}, "no kernels"),
        ({"kernels": 5}, "list of names"),
        ({"max_threads": 2000}, "1024"),
        ({"jobs": 0}, "jobs must be at least 1"),
        ({"source": module()}, "has no kernels"),
    ],
)
def test_wrong_arguments(arguments, message):
    with pytest.raises(ptxlate.PtxlateError, match=message):
        ptxlate.compile(**{"source": GOOD, "arch": "gfx1100"} | arguments)


@pytest.mark.parametrize(
    "text",
    [
        kernel("k", body=".reg .b32 %x<2000000000>;"),
        kernel("k", body="{" * 500 + "}" * 500),
        kernel("k", body=".local .b8 x[4000000000]; ld.local.u32 %r0, [x];"),
        ".global .b8 x[4000000000000] = {1};" + kernel("k", body="ld.global.u32 %r0, [x];"),
        ".global .b8 x[1000000000], y[1000000000];" + kernel("k", body="ld.u32 %r0, [x]; st.u32 [y], %r0;"),
    ],
    ids=["registers", "scopes", "local", "array", "arrays"],
)
def test_absurd_sizes_are_refused(text):
    with pytest.raises(ptxlate.PtxlateError, match=r"limit|deep|more than|at most") as caught:
        ptxlate.compile(module(text), "gfx1100")
    assert "internal error" not in str(caught.value)


def test_a_wrong_variable_is_not_dropped_without_a_word():
    source = module(".global .u64 p = nowhere;", kernel("k"))
    with pytest.raises(ptxlate.SourceError, match="nowhere"):
        ptxlate.compile(source, "gfx1100")
    assert list(ptxlate.compile(source, "gfx1100", keep_going=True).failures) == ["p"]
    assert list(ptxlate.compile(source, "gfx1100", "k").kernels) == ["k"]


def test_a_special_launch_is_announced(command):
    Path("m.ptx").write_text(module(kernel("plain"), kernel("counted", body="bar.sync 1, 32;")))
    notes = command("compile", "m.ptx", "--arch", "gfx942").stderr
    assert ("counted needs a special launch" in notes, "plain" in notes) == (True, False)
    assert command("inspect", "m.hsaco").stdout.count("double the block's x") == 1


def test_compile_command(command, monkeypatch):
    monkeypatch.setattr("ptxlate.runtime.installed_arch", lambda: None)
    Path("odd name.ptx").write_text(GOOD)
    result = command("compile", "odd name.ptx")
    assert (result.exit_code, result.stdout) == (0, "")
    assert "gfx1100" in result.stderr
    code = ptxlate.compile(GOOD, "gfx1100")
    assert Path("odd name.hsaco").read_bytes() == code.data
    assert command("compile", "odd name.ptx", "--emit", "ll", "-o", "-").stdout == code.ir
    assert command("compile", "odd name.ptx", "--emit", "asm", "-o", "-").stdout == code.assembly
    for output in ("odd name.ptx", "absent/k.hsaco", "."):
        assert command("compile", "odd name.ptx", "-o", output).exit_code == 1
    assert command("compile", "odd name.ptx", "--emit", "exe").exit_code == 2


def test_a_failed_compile_leaves_the_output_unless_told_to_keep_going(command):
    Path("m.ptx").write_text(MIXED)
    Path("m.hsaco").write_text("precious")
    result = command("compile", "m.ptx", *ARCH)
    assert (result.exit_code, Path("m.hsaco").read_text()) == (1, "precious")
    assert "m.ptx:10:5: " in result.stderr
    assert result.stderr.endswith(f"    {WRONG}\n    ^\n")
    result = command("compile", "m.ptx", "--keep-going", *ARCH)
    assert (result.exit_code, result.stderr.count("skipped ")) == (0, 3)
    assert list(read_code_object(Path("m.hsaco").read_bytes()).kernels) == ["good"]


def test_check_command(command):
    Path("m.ptx").write_text(MIXED)
    result = command("check", "m.ptx", "--json", *ARCH)
    report = json.loads(result.stdout)
    assert result.exit_code == 1
    assert report["kernels"][1].items() >= {"name": "good", "ok": True, "reason": None}.items()
    assert report["kernels"][0]["reason"].startswith("m.ptx:10:5: ")
    assert [cause["kernels"] for cause in report["causes"]] == [2, 1]
    assert "1 of 4 kernels can run on gfx1100" in command("check", "m.ptx", *ARCH).stdout
    assert command("check", "m.ptx", "--kernel", "g*", *ARCH).exit_code == 0


def test_inspect_says_the_same_of_ptx_and_of_its_code_object(command):
    body = ".shared .align 4 .b8 tile[100]; ld.volatile.shared.u32 %r0, [tile];"
    Path("m.ptx").write_text(module(kernel("_Z1fPi", body=body)))
    command("compile", "m.ptx", "--arch", "gfx942", "--max-threads", 128)
    shown = command("inspect", "m.hsaco").stdout
    assert (
        shown.replace("m.hsaco", "m.ptx")
        == command("inspect", "m.ptx", "--arch", "gfx942", "--max-threads", 128).stdout
    )
    for text in (
        "f(int*)",
        "u64      out",
        "VGPRs",
        "at most 128 threads",
        "packed, two to a wave of 64 lanes",
    ):
        assert text in shown
    assert command("inspect", "m.hsaco", "--kernel", "g").exit_code == 1


def test_a_warm_compile_imports_neither_llvm_nor_lark_nor_numpy(tmp_path):
    (tmp_path / "lib.so").write_bytes(library(GOOD, module(kernel("c"))))
    arguments = [sys.executable, "-X", "importtime", *PTXLATE[1:], "compile", "lib.so", *ARCH]
    cold, imports = (
        subprocess.run(arguments, cwd=tmp_path, capture_output=True, text=True, check=True).stderr
        for _ in range(2)
    )
    assert "lark" in cold
    assert not [name for name in ("llvmlite", "lark", "numpy") if name in imports]


@pytest.mark.slow
def test_ctrl_c_stops_the_workers_and_keeps_finished_work(tmp_path):
    total = 400
    (tmp_path / "m.ptx").write_text(module(*(kernel(f"k{n}", n) for n in range(total))))
    terminal, stderr = pty.openpty()
    arguments = [*PTXLATE, "compile", "m.ptx", "-j", "2", *ARCH]
    listen = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)  # a shell's background job ignores it
    with subprocess.Popen(
        arguments, cwd=tmp_path, stderr=stderr, start_new_session=True, preexec_fn=listen
    ) as process:
        os.close(stderr)
        shown = b""
        while b" 3/400" not in shown:
            shown += os.read(terminal, 1000)
        os.killpg(process.pid, signal.SIGINT)
        assert process.wait(60) == 130
    shown += os.read(terminal, 100_000)
    os.close(terminal)
    assert b"Traceback" not in shown
    with pytest.raises(ProcessLookupError):
        os.killpg(process.pid, 0)
    assert 3 <= cache.usage().entries < total
    assert not (tmp_path / "m.hsaco").exists()
