"""Stock llama.cpp, from the folder in LLAMA_DIR, with flash attention and every layer on the device."""

import os
import re
from pathlib import Path

import pytest

from tests.dropin.running import under_exec

pytestmark = [pytest.mark.tools, pytest.mark.slow]

PROMPT = "The capital of Italy is Rome. The capital of France is"
FLAGS = "-n 4 --temp 0 --ignore-eos -t 1 -c 256 -fa on -fit off -no-cnv --no-warmup --no-display-prompt"


def llama(program, *arguments, **options):
    return under_exec(Path(os.environ["LLAMA_DIR"], "bin", program), *arguments, input="", **options)


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    from tests.dropin import tiny_llama

    folder = tmp_path_factory.mktemp("llama")
    tiny_llama.write(folder / "f16.gguf")
    llama("llama-quantize", folder / "f16.gguf", folder / "q4_0.gguf", "Q4_0")
    return folder / "q4_0.gguf"


@pytest.mark.parametrize("gpu", ["gfx1100", "gfx1201", "gfx942"])
def test_it_writes_the_cpus_text(model, gpu):
    command = "llama-completion", "-m", model, "-p", PROMPT, *FLAGS.split()
    on_cpu = llama(*command, "-ngl", "0", "--device", "none")
    on_gpu = llama(*command, "-ngl", "999", device=f"emu:{gpu}")
    assert "offloaded 3/3 layers" in on_gpu.stderr and re.search(r"graph splits = [12]$", on_gpu.stderr, re.M)
    assert on_gpu.stdout == on_cpu.stdout and len(set(on_cpu.stdout.strip())) == 4
