import re
from pathlib import Path

import pytest

from docs import gpus, instructions
from ptxlate.pipeline import PASSES

ROOT = Path(__file__).parent.parent


def test_the_instruction_table_is_up_to_date():
    assert instructions.PAGE.read_text() == instructions.page(), "run: python docs/instructions.py"


def test_the_gpu_table_is_up_to_date():
    assert gpus.PAGE.read_text() == gpus.page(), "run: python docs/gpus.py"


def test_the_pass_table_is_up_to_date():
    table = (
        (ROOT / "docs/architecture.md").read_text().partition("## Passes")[2].partition("These choices")[0]
    )
    assert re.findall(r"^\| `(.*?)`", table, re.MULTILINE) == [each.name for each in PASSES]


@pytest.mark.parametrize("page", [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))], ids=lambda p: p.name)
def test_links_lead_to_files(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#\s]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []
