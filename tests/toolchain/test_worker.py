import os
import select
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from ptxlate import PtxlateError
from ptxlate.codegen.worker import borrow_worker
from tests.toolchain.samples import calling_ir, emit, kernel_ir

# With no `__main__` guard but that which multiprocessing itself needs.
SCRIPT = """
import multiprocessing, os, sys
from tests.toolchain.samples import emit, kernel_ir

expected = emit(kernel_ir("k"))

def same():
    sys.exit(emit(kernel_ir("k")) != expected)

if __name__ == "__main__":
    print("started")
    for method in ("fork", "spawn"):
        child = multiprocessing.get_context(method).Process(target=same, daemon=True)
        child.start()
        assert emit(kernel_ir("other")) != expected
        child.join()
        assert child.exitcode == 0
    assert "llvmlite" not in sys.modules
"""


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ('call void asm sideeffect "s_nop 0", ""()', "(?s)LLVM process ended.*Inline asm"),
        ("%x = add i32 %out, 1", "LLVM refuses"),
    ],
)
def test_a_failure_of_llvm_is_a_message_and_the_next_call_works(body, message):
    with pytest.raises(PtxlateError, match=message):
        emit(kernel_ir("k", body))
    assert emit(kernel_ir("k")).startswith(b"\x7fELF")


def test_a_worker_is_reused_and_survives_noise_and_faults():
    with borrow_worker() as worker:
        process = worker.call("os:getpid")
        assert worker.call("os:write", 2, b"no newline" * 20_000) == 200_000
        with pytest.raises(PtxlateError, match=r"internal error.*ValueError"):
            worker.call("math:sqrt", -1)
    with borrow_worker() as worker:
        assert worker.call("os:getpid") == process != os.getpid()


def test_threads_get_their_own_answers():
    irs = [calling_ir(f"k{number}") for number in range(8)]
    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(emit, irs)) == list(map(emit, irs))


def test_from_a_script_and_from_forked_and_spawned_daemons(tmp_path):
    (tmp_path / "script.py").write_text(SCRIPT)
    environment = os.environ | {"PYTHONPATH": str(Path(__file__).parents[2])}
    result = subprocess.run(
        [sys.executable, "script.py"], cwd=tmp_path, env=environment, capture_output=True, timeout=120
    )
    assert (result.returncode, result.stdout, result.stderr) == (0, b"started\n", b"")


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGKILL], ids=lambda ending: ending.name)
def test_a_busy_worker_ends_with_its_parent(ending, tmp_path):
    os.mkfifo(tmp_path / "alive")  # the worker holds it open for as long as it lives
    work = "import time; pipe = open('alive', 'w'); time.sleep(600)"
    script = f"from ptxlate.codegen.worker import Worker; Worker().call('builtins:exec', {work!r})"
    with (
        subprocess.Popen([sys.executable, "-c", script], cwd=tmp_path) as parent,
        open(tmp_path / "alive") as pipe,
    ):
        parent.send_signal(ending)
        assert select.select([pipe], [], [], 60)[0]


def test_a_worker_sees_a_change_of_the_debug_switches(monkeypatch):
    with borrow_worker() as worker:
        for switches in ("skip=one", "skip=other"):
            monkeypatch.setenv("PTXLATE_DEBUG", switches)
            assert worker.call("ptxlate.debug:switches") == (switches,)
