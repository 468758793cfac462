import os
import shutil

import pytest

from ptxlate import debug
from ptxlate.codeobject.writer import SharedObject
from ptxlate.verifier import verify
from tests.verifier import assembler


@pytest.fixture(autouse=True, scope="session")
def private_cache(tmp_path_factory):
    """Tests neither read nor fill the user's cache."""
    os.environ["PTXLATE_CACHE_DIR"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(scope="session")
def linked_code():
    """Collects the code objects that this process links, unless a workaround is switched off."""
    linked, write = [], SharedObject.write

    def write_and_keep(*arguments):
        data = write(*arguments)
        if "skip=" not in os.environ.get(debug.VARIABLE, ""):
            linked.append(data)
        return data

    encodings = assembler.Encodings()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(SharedObject, "write", write_and_keep)
        yield linked, encodings
    if shutil.which(assembler.PROGRAM):
        assert not encodings.rejected()


@pytest.fixture(autouse=True)
def verified_code(linked_code):
    """A test fails if the verifier finds fault with any code that it has built."""
    yield
    linked, encodings = linked_code
    objects = set(linked)
    linked.clear()
    for data in objects:
        encodings.add(data)
    findings = [str(finding) for data in objects for finding in verify(data)]
    assert not findings, "\n".join(findings)
