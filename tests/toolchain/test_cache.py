import errno
import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from ptxlate import PtxlateError
from ptxlate.compiler import cache


def entries(folder):
    return sorted(folder.glob("*/*/*"))


def test_a_damaged_or_misplaced_entry_is_a_miss(cache_folder):
    key, other = cache.key_of("a"), cache.key_of("b")
    cache.store(other, b"other value")
    misplaced = entries(cache_folder)[0].read_bytes()
    cache.clear()
    cache.store(key, b"the value")
    (path,) = entries(cache_folder)
    sound = path.read_bytes()
    assert cache.load(key) == b"the value"
    flipped = [sound[:at] + bytes([sound[at] ^ 1]) + sound[at + 1 :] for at in range(len(sound))]
    for data in [misplaced, *flipped, *(sound[:size] for size in range(len(sound)))]:
        path.write_bytes(data)
        assert cache.cached(key, lambda: "made again") == "made again"


def test_a_full_disk_stores_nothing(cache_folder, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(Path, "replace", full)
    assert cache.cached(cache.key_of("a"), lambda: 5) == 5
    assert entries(cache_folder) == []


def test_a_folder_that_cannot_be_made_is_no_error(cache_folder):
    cache_folder.write_text("a file")
    assert cache.cached(cache.key_of("a"), lambda: 5) == 5


def test_parallel_writers_never_show_half_an_entry():
    key, value = cache.key_of("a"), bytes(300_000)

    def write_and_read(_):
        cache.store(key, value)
        return cache.load(key)

    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(write_and_read, range(40))) == {value}


def test_the_cap_removes_what_was_used_longest_ago(cache_folder, monkeypatch):
    monkeypatch.setenv("PTXLATE_CACHE_SIZE", "100K")
    for number in range(40):
        cache.store(cache.key_of(number), bytes(10_000))
        for path in entries(cache_folder):  # time passes
            os.utime(path, (0, path.stat().st_mtime - 10))
        assert cache.load(cache.key_of(0))
        assert cache.usage().size <= 100 << 10
    assert cache.load(cache.key_of(39))
    assert not cache.load(cache.key_of(1))


def test_sizes(monkeypatch, cache_folder):
    for text, size in {"1.5G": 3 << 29, "500 MiB": 500 << 20, "4096": 4096, "0": 0}.items():
        monkeypatch.setenv("PTXLATE_CACHE_SIZE", text)
        assert cache.limit() == size
    cache.store(cache.key_of("a"), 1)
    assert not cache_folder.exists()
    monkeypatch.setenv("PTXLATE_CACHE_SIZE", "lots")
    with pytest.raises(PtxlateError, match="PTXLATE_CACHE_SIZE"):
        cache.limit()


def test_the_command_shows_and_clears_only_what_is_ours(command, cache_folder):
    cache.store(cache.key_of("a"), 1)
    (cache_folder / "notes.txt").write_text("mine")
    assert f"{cache_folder}\nentries  1\n" in command("cache").stdout
    assert "entries  0\n" in command("cache", "clear").stdout
    assert (cache_folder / "notes.txt").exists()


@pytest.mark.parametrize("name", ["codegen/llvm.py", "verifier/ops.py", "emulator/encoding/decoder.py"])
def test_the_key_covers_the_code_that_chooses_among_attempts(name, tmp_path, monkeypatch):
    source = tmp_path / "ptxlate" / name
    source.parent.mkdir(parents=True)
    monkeypatch.setattr(cache, "__file__", str(tmp_path / "ptxlate/compiler/cache.py"))
    source.write_text("before")
    before = cache._compiler_digest.__wrapped__()
    source.write_text("after")
    assert cache._compiler_digest.__wrapped__() != before
