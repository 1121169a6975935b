"""The built deck is fresh, true to the notebooks, and works from a file with no network."""

import doctest
import html
import importlib
import re
import shutil
from pathlib import Path

import pytest

from harness.lessons.answers import REGION, solved_cells, starter_source
from harness.lessons.outline import GRADED, NOTEBOOKS, TASKS

ROOT = Path(__file__).resolve().parent.parent
FOLDER = ROOT / "slides"
SOURCE = (FOLDER / "deck.md").read_text(encoding="utf-8")
SLIDES = SOURCE.split("\n---\n")[1:]
REBUILD = "run: python tools/build_slides.py"
# What leaves the slide's margins, runs out of its own box, or is too small to read.
MISFITS = """section => {
    const slide = section.getBoundingClientRect(), scale = slide.width / 1280;
    return [...section.querySelectorAll(":not(header, footer, footer *, script)")].filter(part => {
        const box = part.getBoundingClientRect();
        return box.right > slide.right - 56 * scale || box.bottom > slide.bottom - 60 * scale
            || (part.matches("pre") && part.scrollWidth > part.clientWidth)
            || (part.matches("img") && !part.naturalWidth)
            || parseFloat(getComputedStyle(part).fontSize) < 23;
    }).map(part => part.outerHTML.slice(0, 80));
}"""
CLIPPED = """svg => [...svg.querySelectorAll("text, rect")].filter(part => {
    const box = part.getBBox(), view = svg.viewBox.baseVal;
    return box.x < view.x || box.x + box.width > view.x + view.width
        || box.y + box.height > view.y + view.height;
}).map(part => part.outerHTML)"""


@pytest.fixture
def tool(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "tools")
    return importlib.import_module


@pytest.fixture
def built():
    return (FOLDER / "deck.html").read_text(encoding="utf-8")


def notes(slide):
    return slide.rpartition("<!--")[2].partition("-->")[0].strip()


def slide_titled(title):
    [slide] = [slide for slide in SLIDES if f"\n# {title}\n" in slide]
    return slide


@pytest.mark.slow
def test_the_pictures_and_the_run_sheet_are_what_the_harness_makes_now(tool):
    wanted = tool("build_slides").generated(ROOT)
    stale = [path.name for path, text in wanted.items() if path.read_text("utf-8") != text]
    assert not stale, REBUILD
    shown = {FOLDER / name for name in re.findall(r"\]\((pictures/.*)\)", SOURCE)}
    assert shown == set(FOLDER.glob("pictures/*")) == wanted.keys() - {FOLDER / "run-sheet.html"}


def test_the_deck_was_built_from_these_sources(tool):
    assert tool("build_slides").deck_is_fresh(FOLDER), REBUILD


@pytest.mark.parametrize("name", ["deck.md", "theme.css", "marp.json", "pictures/ticket.svg"])
def test_a_changed_source_makes_the_deck_stale(tool, tmp_path, name):
    copy = Path(shutil.copytree(FOLDER, tmp_path / "slides"))
    (copy / name).write_bytes((copy / name).read_bytes() + b" ")
    assert not tool("build_slides").deck_is_fresh(copy)


@pytest.mark.slow
def test_without_node_the_build_says_so_and_keeps_the_deck(tool, tmp_path, monkeypatch, built):
    shutil.copytree(FOLDER, tmp_path / "slides")
    shutil.copytree(ROOT / "docs", tmp_path / "docs")
    monkeypatch.setenv("PATH", str(tmp_path))
    (tmp_path / "slides/deck.md").write_text("# Changed", encoding="utf-8")
    with pytest.raises(OSError, match=r"needs Node\.js"):
        tool("build_slides").main(tmp_path)
    assert (tmp_path / "slides/deck.html").read_text(encoding="utf-8") == built


def test_the_deck_is_one_small_file_with_its_licences(built):
    assert len(built.encode("utf-8")) < 400_000
    notices = (FOLDER / "NOTICES.txt").read_text(encoding="utf-8")
    assert notices in built
    hosts = set(re.findall(r"https?://([\w.-]+)", built.replace(notices, "")))
    assert hosts <= {"www.w3.org", "localhost"}  # A namespace, and the live cell's example.
    assert not re.search(r"<(link|script)[^>]* (href|src)=|@import", built)


def test_every_picture_is_inside_the_deck_and_described(built):
    images = re.findall(r'<img src="(.{18})[^"]*" alt="([^"]*)"', built)
    assert len(images) == SOURCE.count("![")
    for start, alt in images:
        assert start == "data:image/svg+xml"
        assert len(alt) > 80


def test_every_slide_has_speaker_notes_in_the_deck(built):
    for slide in SLIDES:
        assert len(notes(slide).split()) >= 20, slide
        assert notes(slide).splitlines()[0] in html.unescape(built)


def test_no_slide_or_note_or_picture_shows_a_line_of_a_solution():
    cells = [cell for notebook in NOTEBOOKS for cell in solved_cells(notebook).values()]
    regions = [region for cell in cells for region in REGION.findall(cell)]
    lines = [line.strip().removeprefix("return ") for line in "".join(regions).splitlines()]
    assert len(lines) > 40
    pictures = [path.read_text(encoding="utf-8") for path in FOLDER.glob("pictures/*.svg")]
    shown = html.unescape("".join([SOURCE, *pictures]))
    # A result that a task's text states, and the loop that notebook 5's prediction asks about.
    given = re.compile(r'\("\w+", \w+\)|"[\w ]+"|for chunk in stream:')
    telling = [line for line in lines if len(line) > 12 and not given.fullmatch(line)]
    assert [line for line in telling if line in shown] == []


@pytest.mark.slow
def test_the_examples_on_the_slides_are_what_the_solutions_give(tool):
    names = {}
    for number, notebook in reversed(list(enumerate(GRADED, 1))):
        ids = [task.id for task in notebook.tasks + notebook.deeper]
        names |= tool("slide_data").run_cells(number, *ids, *["01-handler"] * (number == 1))
    runner = doctest.DocTestRunner(verbose=False)
    for code in re.findall(r"```python-repl\n(.*?)```", SOURCE, re.DOTALL):
        runner.run(doctest.DocTestParser().get_doctest(code, dict(names), "slide", "deck.md", 0))
    assert (runner.failures, runner.tries) == (0, SOURCE.count(">>> "))


def test_the_retry_slide_shows_what_the_loop_does_before_and_after_its_repair(tool):
    names = tool("slide_data").run_cells(4, "commit_once", "retry")
    cases = [["half, cut", "whole"], ["half, cut"] * 3, ["half, length"] * 3, ["half, Stop"] * 3]

    def results():
        streams = [names["ScriptedStream"](*attempts) for attempts in cases]
        return [(names["retry"](each, [].append), str(each.attempts)) for each in streams]

    shown = re.findall(r"`(.*)` \| (\d) \|", slide_titled("retry"))
    assert results() == shown
    exec(starter_source(TASKS["retry"]), names)
    right = [got == wanted for got, wanted in zip(results(), shown, strict=True)]
    assert right == [True, True, False, False]


def test_the_slides_say_truly_what_the_capped_recordings_lost(tool):
    names = tool("slide_data").run_cells(2, "gate", "save")
    load = tool("slide_pictures").load_recording
    for name, lost in {"number": "12500", "first_row": "bob"}.items():
        assert lost in load(name).request["body"]["messages"][-1]["content"]
        assert lost not in load(name).reply().text
    assert names["save"]([load("first_row").reply().text], names["Transfers"]()) is True


def test_the_rule_slide_shows_the_notebooks_two_verdicts(tool):
    names = tool("slide_data").run_cells(3, "terminator", "03-early")
    shown = re.findall(r"\| `(\w+)` \|", slide_titled("A finished reply can be wrong"))
    assert shown == [names["plain"].finish()[0], names["verdict"][0]]


@pytest.mark.slow
def test_the_deck_alone_opens_offline_fits_and_has_a_presenter_view(browser, tmp_path):
    deck = Path(shutil.copy(FOLDER / "deck.html", tmp_path)).as_uri()
    context = browser.new_context(offline=True, viewport={"width": 1280, "height": 720})
    context.set_default_timeout(60_000)
    requests, errors = [], []
    context.on("request", lambda request: requests.append(request.url))
    context.on("weberror", lambda error: errors.append(error.error))
    page = context.new_page()
    page.goto(deck)
    assert page.locator("section").count() == len(SLIDES)
    for number in range(1, len(SLIDES) + 1):
        slide = page.locator(f".bespoke-marp-active section[id='{number}']")
        assert slide.evaluate(MISFITS) == [], f"slide {number}"
        page.keyboard.press("ArrowRight")

    page.goto(f"{deck}#gate")
    page.locator(".bespoke-marp-active h1#gate").wait_for()
    with page.expect_popup() as popup:
        page.keyboard.press("p")
    popup.value.get_by_text(notes(slide_titled("gate"))[:40]).wait_for()
    popup.value.keyboard.press("ArrowRight")
    page.locator(".bespoke-marp-active h1#save").wait_for()
    assert [url for url in requests if not url.startswith((deck, "data:"))] == []
    assert errors == []


@pytest.mark.slow
def test_no_picture_is_clipped(browser):
    page = browser.new_page()
    for path in sorted(FOLDER.glob("pictures/*.svg")):
        page.set_content(path.read_text(encoding="utf-8"))
        assert page.locator("svg").evaluate(CLIPPED) == [], path.name


@pytest.mark.slow
@pytest.mark.parametrize("paper", ["A4", "Letter"])
def test_the_run_sheet_prints_on_one_page(browser, paper):
    page = browser.new_page()
    page.goto((FOLDER / "run-sheet.html").as_uri())
    assert page.locator("tbody tr").count() >= len(GRADED)
    assert len(re.findall(rb"/Type /Page\b", page.pdf(format=paper))) == 1
