"""`ptxlate exec` itself, with Python's ctypes as the CUDA program."""

import os
import pty
import signal
import subprocess
import sys
import textwrap
import time
from contextlib import suppress
from pathlib import Path

import pytest

from ptxlate.dropin import build
from tests.dropin.running import EXEC, ROOT, run, under_exec

pytestmark = pytest.mark.skipif(not build.is_supported(), reason="exec needs Linux on x86-64")


def client(script):
    return sys.executable, "-c", f"from tests.dropin.driver import *\nstart()\n{textwrap.dedent(script)}"


def test_arguments_streams_and_the_status_pass_through():
    script = 'read line; printf "%s|" "$line" "$@"; echo aside >&2; exit 7'
    done = under_exec("sh", "-c", script, "sh", "--trace", "two words", "", input="typed\n", status=7)
    assert (done.stdout, done.stderr) == ("typed|--trace|two words||", "aside\n")


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGPIPE])
def test_signals_act_as_on_the_bare_program(number):
    under_exec("sh", "-c", f"kill -{number.value} $$", status=-number)


def test_a_program_that_cannot_run():
    assert "cannot run no-such-program" in under_exec("no-such-program", status=127).stderr
    assert "Permission denied" in under_exec("./README.md", status=126).stderr
    assert "unknown device 'cuda'" in under_exec("true", device="cuda", status=1).stderr


def test_without_a_gpu_it_says_so_once_and_a_child_gets_the_emulator(tmp_path):
    script = client("print(launch(load(kernel('k', 'mov.b32 %x, 42')), 'k'))")
    settings = os.environ | {"ROCM_PATH": str(tmp_path), "LD_LIBRARY_PATH": ""}
    done = run(*EXEC, "--", "sh", "-c", '"$@"; "$@"', "sh", *script, env=settings)
    assert done.stdout == "(0, 42)\n" * 2
    assert done.stderr.count("\n") == 1 and "kernels run on an emulated gfx1100" in done.stderr


def test_a_library_is_ours_by_whatever_path_it_is_opened():
    script = """
        import ctypes
        for path in ("/no/such/libcudart.so.12", "libcudart.so", "/opt/wheel/libcudart-0123abcd.so.13.0.96"):
            ctypes.CDLL(path).cudaRuntimeGetVersion(ctypes.byref(version := ctypes.c_int()))
            print(version.value // 1000)
    """
    assert under_exec(*client(script)).stdout.split() == ["12", "13", "13"]


def test_the_trace_the_capability_and_a_function_that_we_lack():
    script = """
        major, minor = c_int(), c_int()
        cuda.cuDeviceComputeCapability(byref(major), byref(minor), 0)
        print(major.value, minor.value, cuda.cuDeviceGet(byref(major), 5), cuda.cuGLInit(), cuda.cuGLInit())
    """
    done = under_exec(*client(script), flags=("--trace", "--capability", "120"))
    assert done.stdout == "12 0 101 801 801\n"
    assert "device=5) = CUDA_ERROR_INVALID_DEVICE\n" in done.stderr
    assert done.stderr.count("ptxlate: cuGLInit is not supported\n") == 1


def test_a_kernel_that_cannot_be_translated_fails_alone():
    script = """
        module = load(kernel("good", "mov.b32 %x, 1"), kernel("bad", "tcgen05.fence::before_thread_sync"))
        print(*(launch(module, name) for name in ("bad", "good", "bad")))
    """
    done = under_exec(*client(script))
    assert done.stdout == "(218, 0) (0, 1) (218, 0)\n"
    assert done.stderr.count("cannot translate bad: ") == 1
    assert ".ptx:8:5: tcgen05 is not supported" in done.stderr


@pytest.mark.parametrize(("capability", "notes"), [("8.9", 1), ("9.0", 0)])
def test_a_stub_in_ptx_for_a_newer_gpu_is_noted(capability, notes):
    script = "print(launch(load('.entry k(.param .u64 out) { trap; }'), 'k')[0])"
    done = under_exec(*client(script), flags=("--capability", capability))
    assert done.stdout == "719\n"
    assert (
        done.stderr.count("k does no work in its PTX for sm_90; try `ptxlate exec --capability 90`") == notes
    )


@pytest.mark.parametrize(("address", "status"), [("8", 700), ("%p + 1", 716)])
def test_a_fault_has_cudas_code_and_stays(address, status):
    script = f"""
        body = "ld.param.u64 %p, [out]; atom.global.add.u32 %x, [{address}], 1"
        print(launch(load(kernel("k", body)), "k")[0], cuda.cuCtxSynchronize())
    """
    assert under_exec(*client(script)).stdout == f"{status} {status}\n"


def test_handles_work_on_a_thread_that_has_no_context():
    script = """
        stream, event = made(cuda.cuStreamCreate, 0), made(cuda.cuEventCreate, 0)
        memory, pool = made(cuda.cuMemAlloc_v2, 8), made(cuda.cuDeviceGetDefaultMemPool, 0)
        cuda.cuCtxSetCurrent(None)
        print(cuda.cuEventRecord(event, stream), cuda.cuEventSynchronize(event))
        print(cuda.cuMemPoolTrimTo(pool, 0))
        print(cuda.cuMemFree_v2(memory), cuda.cuStreamDestroy_v2(stream), cuda.cuStreamSynchronize(None))
    """
    assert under_exec(*client(script)).stdout == "0 0\n0\n0 0 201\n"


def test_a_resource_view_gives_a_texture_another_format():
    script = """
        from struct import pack
        array = made(cuda.cuArrayCreate_v2, pack("QQiI", 2, 0, 3, 1))  # two unsigned words
        cuda.cuMemcpyHtoA_v2(array, 0, bytes([1, 2, 3, 4, 5, 6, 7, 8]), 8)
        resource, sampling = pack("iQ128x", 0, array.value), pack("16xI84x", 1)
        texture = made(cuda.cuTexObjectCreate, resource, sampling, pack("iQ96x", 3, 2))  # as four bytes each
        fetch = ".reg .b32 %t<4>; mov.b32 %x, 1; tex.1d.v4.u32.s32 {%t0, %t1, %x, %t3}, [%p, {%x}]"
        print(launch(load(kernel("k", f"mov.b64 %p, {texture.value}; {fetch}")), "k"))
    """
    assert under_exec(*client(script)).stdout == "(0, 7)\n"


# The translator's processes, which these tests find by a mark in the environment that they inherit


def processes_with(mark):
    found = {}
    for folder in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if f"TEST_MARK={mark}\0".encode() in (folder / "environ").read_bytes():
                found[int(folder.name)] = (folder / "cmdline").read_text()
    return found


def until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@pytest.fixture
def started(tmp_path):
    """Starts a client, waits for its first line, and in the end checks that it has left no process."""

    def start(script, **options):
        command = [*EXEC, "--device", "emu", "--", *client(script)]
        settings = os.environ | {"TEST_MARK": str(tmp_path), "PYTHONUNBUFFERED": "1"}
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE) | options
        programs.append(program := subprocess.Popen(command, env=settings, cwd=ROOT, text=True, **pipes))
        assert program.stdout.readline() == "ready\n"
        return program

    programs = []
    yield start
    for program in programs:
        with program:
            program.kill()
    until(lambda: not processes_with(tmp_path))


def signal_to(mark, part, number):
    """Returns how many of this test's processes have `part` in their command."""
    chosen = [process for process, command in processes_with(mark).items() if part in command]
    for process in chosen:
        os.kill(process, number)
    return len(chosen)


TWO_LAUNCHES = """
    module = load(kernel("first", "mov.b32 %x, 1"), kernel("second", "mov.b32 %x, 2"))
    launch(module, "first")
    input("ready\\n")
    print(launch(module, "second"))
"""


def test_killing_the_program_leaves_no_process(started, tmp_path):
    program = started(TWO_LAUNCHES)
    assert len(processes_with(tmp_path)) > 2
    program.kill()
    assert program.communicate(timeout=120) == ("", "")


def test_a_new_helper_takes_the_place_of_one_that_was_killed(started, tmp_path):
    program = started(TWO_LAUNCHES)
    assert signal_to(tmp_path, "dropin.helper", signal.SIGKILL)
    assert program.communicate("\n", timeout=120)[0] == "(0, 2)\n"


def test_killing_the_emulator_is_an_error_and_no_hang(started, tmp_path):
    program = started("input('ready\\n'); print(cuda.cuCtxSynchronize())")
    assert signal_to(tmp_path, "dropin.emulated", signal.SIGKILL)
    assert program.communicate("\n", timeout=120) == (
        "999\n",
        "ptxlate: the process of the emulator has ended\n",
    )


def test_a_translation_is_noted_on_a_terminal_and_holds_up_no_other_thread(started, tmp_path):
    script = """
        import threading
        module = load(kernel("stalled", "mov.b32 %x, 1234567"), kernel("other", "mov.b32 %x, 7654321"))
        input("ready\\n")
        threading.Thread(target=lambda: (start(), print(launch(module, "stalled")))).start()
        input()
        print(launch(module, "other"))
    """
    screen, terminal = pty.openpty()
    with open(screen, "rb", buffering=0) as shown, open(terminal, "wb") as stderr:
        program = started(script, stderr=stderr)
        assert signal_to(tmp_path, "codegen", signal.SIGSTOP)  # the worker that the next translation gets
        print(file=program.stdin, flush=True)
        assert b"[ptxlate: translating stalled]" in shown.read(100)
        print(file=program.stdin, flush=True)
        assert program.stdout.readline() == "(0, 7654321)\n"
        signal_to(tmp_path, "codegen", signal.SIGCONT)
        assert program.stdout.readline() == "(0, 1234567)\n"
