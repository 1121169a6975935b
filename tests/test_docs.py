"""The manual's examples run, and its links lead somewhere."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.shipped import IS_SHIPPED

ROOT = Path(__file__).resolve().parent.parent
PAGES = [ROOT / "README.md", ROOT / "syllabus.md", *sorted(ROOT.glob("docs/*.md"))]
YOURS = ("teaching.md", "syllabus.md")  # in a changed course
BLOCK = re.compile(r"(<!-- not run:[^\n]*-->\n+)?^```python\n(.*?)^```", re.M | re.S)


def examples(page):
    return [code for left_out, code in BLOCK.findall(page.read_text("utf-8")) if not left_out]


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text("utf-8"), flags=re.M | re.S)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


SCRIPTS = {page.name: "\n".join(examples(page)) for page in PAGES if examples(page)}
SCRIPTS["guarded_chat.py"] = (ROOT / "examples" / "guarded_chat.py").read_text("utf-8")


@pytest.mark.slow
@pytest.mark.parametrize("name", SCRIPTS)
def test_a_pages_examples_run_in_order(name, tmp_path):
    script = tmp_path / "examples.py"
    script.write_text(SCRIPTS[name], encoding="utf-8")
    env = {**os.environ, "PYTHONPATH": str(ROOT), "PYTHONIOENCODING": "utf-8"}
    done = subprocess.run(
        [sys.executable, script], cwd=tmp_path, env=env, capture_output=True, encoding="utf-8"
    )
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    if not IS_SHIPPED and page.name in YOURS:
        pytest.skip("a pull leaves this page as it was")
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)(?:#([^)\s]*))?\)", prose(page)):
        target = page.parent / path if path else page
        assert target.exists(), path
        if IS_SHIPPED or target.name not in YOURS:
            assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text("utf-8")
    assert [page.name for page in PAGES[1:] if f"{page.name})" not in readme] == []


def test_each_page_that_the_code_names_is_there():
    files = [*ROOT.glob("harness/**/*.py"), *ROOT.glob("bootstrap/*.py")]
    named = {name for path in files for name in re.findall(rb"docs/[\w-]+\.md", path.read_bytes())}
    assert len(named) > 3
    assert [name for name in named if not (ROOT / name.decode()).is_file()] == []


def test_the_manual_lists_every_cause_that_the_gate_gives():
    source = "".join(
        (ROOT / "harness" / name).read_text("utf-8") for name in ("gate.py", "document.py")
    )
    causes = set(re.findall(r'Refusal\("(\w+)"', source))
    page = (ROOT / "docs" / "harness.md").read_text("utf-8")
    assert len(causes) > 10
    assert {cause for cause in causes if f"`{cause}`" not in page} == set()
