"""python -m tests.passes: rewrite the expected IR of the file tests."""

from tests.passes import files

for case in files.CASES:
    case.with_suffix(".txt").write_text(files.page(*files.before_and_after(case)))
