import py_compile

import pytest

from harness.notebook.folder import shadows
from harness.notebook.outline import PACKAGE
from tests.grading.notebooks import write_tree


@pytest.mark.parametrize(
    ("file", "named"),
    [
        ("random.py", "random.py"),
        ("pydantic.py", "pydantic.py"),
        ("typing_extensions.py", "typing_extensions.py"),
        ("harness.py", "harness.py"),
        ("harness/__init__.py", "harness"),
        ("openai/__init__.py", "openai"),
        ("extras/jiter.py", "jiter.py"),
    ],
)
def test_what_hides_an_import_is_named_and_not_run(tmp_path, file, named):
    (said,) = shadows(write_tree(tmp_path, {file: b"raise SystemExit"}))
    assert said.startswith(f"{named} in {tmp_path}")


def test_a_compiled_module_is_named(tmp_path):
    py_compile.compile(__file__, str(tmp_path / "pydantic.pyc"))
    assert len(shadows(tmp_path)) == 1


def test_what_hides_nothing_is_not_named(tmp_path):
    files = ["harness/notes.py", "json/a.json", "pydantic.txt", "pydantic.old.py", "Openai.py"]
    files += ["mine.py", "test.py", "tools/__init__.py", "old/json.py", "__pycache__/json.pyc"]
    assert shadows(write_tree(tmp_path, dict.fromkeys(files, b""))) == []
    assert shadows(tmp_path / "missing") == shadows(tmp_path / "mine.py") == []
    assert shadows(PACKAGE.parent) == []
