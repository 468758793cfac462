import pytest
from click.testing import CliRunner

from ptxlate.cli import main


@pytest.fixture(autouse=True)
def cache_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("PTXLATE_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.delenv("PTXLATE_CACHE_SIZE", raising=False)
    return tmp_path / "cache"


@pytest.fixture
def command(tmp_path, monkeypatch):
    """Runs `ptxlate` in an empty folder."""
    monkeypatch.chdir(tmp_path)
    return lambda *arguments: CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
