"""The manual's examples run, and its links lead somewhere."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.shipped import IS_SHIPPED

ROOT = Path(__file__).resolve().parent.parent
PAGES = [ROOT / "README.md", ROOT / "syllabus.md", *sorted(ROOT.glob("docs/**/*.md"))]
BLOCK = re.compile(r"(<!-- not run:[^\n]*-->\n+)?^```python\n(.*?)^```", re.M | re.S)


def examples(page):
    return [code for left_out, code in BLOCK.findall(page.read_text("utf-8")) if not left_out]


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text("utf-8"), flags=re.M | re.S)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", list(filter(examples, PAGES)), ids=lambda page: page.name)
def test_a_pages_examples_run_in_order(page, tmp_path):
    script = tmp_path / "examples.py"
    script.write_text("\n".join(examples(page)), encoding="utf-8")
    env = {**os.environ, "PYTHONPATH": str(ROOT), "PYTHONIOENCODING": "utf-8"}
    done = subprocess.run(
        [sys.executable, script], cwd=tmp_path, env=env, capture_output=True, encoding="utf-8"
    )
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)(?:#([^)\s]*))?\)", prose(page)):
        target = page.parent / path if path else page
        assert target.exists(), path
        if IS_SHIPPED or target.name not in ("teaching.md", "syllabus.md"):  # They may be yours.
            assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text("utf-8")
    assert [page.name for page in PAGES[1:] if f"{page.name})" not in readme] == []


def test_the_map_has_every_room_and_nothing_else():
    package = ROOT / "harness"
    rooms = {
        f"{path.parent.relative_to(package).as_posix()}/"
        for path in package.glob("*/**/__init__.py")
    }
    rooms |= {path.name for path in package.glob("[!_]*.py")}
    table = (ROOT / "docs" / "contributing.md").read_text("utf-8").split("\n\n")[3]
    mapped = {
        name for row in table.splitlines()[2:] for name in re.findall("`(.*?)`", row.split("|")[1])
    }
    assert mapped | {"endpoint/"} == rooms


def test_the_manual_lists_every_cause_that_the_gate_gives():
    source = "".join(
        (ROOT / "harness" / name).read_text("utf-8") for name in ("gate.py", "document.py")
    )
    causes = set(re.findall(r'Refusal\("(\w+)"', source))
    page = (ROOT / "docs" / "harness.md").read_text("utf-8")
    assert len(causes) > 10
    assert {cause for cause in causes if f"`{cause}`" not in page} == set()
