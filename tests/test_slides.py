"""The built deck is fresh, true to the notebooks, and works from a file with no network."""

import doctest
import html
import importlib
import re
import shutil
from pathlib import Path

import pytest

from harness.course.authoring.slides import deck, read_slides, run_sheet
from harness.course.authoring.source import read_course
from harness.notebook.answers import REGION, solved_cells, starter_of
from harness.notebook.outline import GRADED, NOTEBOOKS, TASKS

ROOT = Path(__file__).resolve().parent.parent
FOLDER = ROOT / "slides"
SOURCE = (FOLDER / "deck.md").read_text(encoding="utf-8")
SLIDES = SOURCE.split("\n---\n")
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


def slide_titled(title):
    [slide] = [slide for slide in SLIDES if f"\n# {title}\n" in slide]
    return slide


@pytest.mark.slow
def test_the_pictures_are_what_the_harness_makes_now(tool):
    for name, draw in tool("slide_pictures").PICTURES.items():
        path = FOLDER / "pictures" / f"{name}.svg"
        assert path.read_text("utf-8") == draw(), "run: python tools/build_slides.py"


def test_the_deck_is_one_file(built):
    assert not re.search(r"<(link|script)[^>]* (href|src)=|@import|url\(", built)


def test_every_picture_is_inside_the_deck_and_described(built):
    images = re.findall(r'<img src="(.{18})[^"]*" alt="([^"]*)"', built)
    assert len(images) == built.count("<img ") > 0
    assert [alt for start, alt in images if not (start.startswith("data:image/") and alt)] == []


def test_no_slide_or_note_or_picture_shows_a_line_of_a_solution():
    cells = [cell for notebook in NOTEBOOKS for cell in solved_cells(notebook).values()]
    regions = [region for cell in cells for region in REGION.findall(cell)]
    lines = [line.strip().removeprefix("return ") for line in "".join(regions).splitlines()]
    pictures = [path.read_text(encoding="utf-8") for path in FOLDER.glob("pictures/*.svg")]
    shown = html.unescape("".join([SOURCE, *pictures]))
    # A result that a task's text states, and the loop that notebook 5's prediction asks about.
    given = re.compile(r'\("\w+", \w+\)|"[\w ]+"|for chunk in stream:')
    telling = [line for line in lines if len(line) > 12 and not given.fullmatch(line)]
    assert telling
    assert [line for line in telling if line in shown] == []


@pytest.mark.slow
def test_the_examples_on_the_slides_are_what_the_solutions_give(tool):
    names = {}
    for number, notebook in reversed(list(enumerate(GRADED, 1))):
        ids = [task.id for task in notebook.dropped + notebook.tasks + notebook.deeper]
        names |= tool("slide_data").run_cells(number, *ids, *["01-handler"] * (number == 1))
    runner = doctest.DocTestRunner(verbose=False)
    for code in re.findall(r"```python-repl\n(.*?)```", SOURCE, re.DOTALL):
        runner.run(doctest.DocTestParser().get_doctest(code, dict(names), "slide", "deck.md", 0))
    assert (runner.failures, runner.tries) == (0, SOURCE.count(">>> "))


@pytest.mark.shipped_course
def test_the_retry_slide_shows_what_the_loop_does(tool):
    names = tool("slide_data").run_cells(4, "commit_once", "retry")
    cases = [["half, cut", "whole"], ["half, cut"] * 3, ["half, length"] * 3, ["half, Stop"] * 3]

    def results():
        streams = [names["ScriptedStream"](*attempts) for attempts in cases]
        return [(names["retry"](each, [].append), str(each.attempts)) for each in streams]

    shown = re.findall(r"`(.*)` \| (\d) \|", slide_titled("Only some failures are worth a retry"))
    assert results() == shown


def test_the_slides_say_truly_what_the_capped_recordings_lost(tool):
    load = tool("slide_pictures").load_recording
    for name, lost in {"number": "12500", "first_row": "bob"}.items():
        assert lost in load(name).request["body"]["messages"][-1]["content"]
        assert lost not in load(name).reply().text


@pytest.mark.shipped_course
def test_the_faulty_save_has_the_same_map_as_the_repaired_one(tool):
    pictures, names = tool("slide_pictures"), tool("slide_data").run_cells(2, "gate")
    exec(starter_of(TASKS["save"]).source, names)
    faulty = pictures.cut_map(pictures.cut_handler(names["save"], names["TRANSFER"]), commits=False)
    assert faulty == pictures.PICTURES["cuts-gate"]()


@pytest.mark.slow
def test_the_deck_alone_opens_offline_and_has_a_presenter_view(browser, tmp_path):
    deck = Path(shutil.copy(FOLDER / "deck.html", tmp_path)).as_uri()
    context = browser.new_context(offline=True, viewport={"width": 1280, "height": 720})
    context.set_default_timeout(60_000)
    requests, errors = [], []
    context.on("request", lambda request: requests.append(request.url))
    context.on("weberror", lambda error: errors.append(error.error))
    page = context.new_page()
    task = GRADED[1].tasks[0].id
    page.goto(f"{deck}#{task}")
    page.locator(f"#{task} h1").wait_for()
    assert page.locator("aside:visible").count() == 0
    with page.expect_popup() as popup:
        page.keyboard.press("p")
    popup.value.locator(f"#{task} aside").wait_for()
    popup.value.keyboard.press("ArrowRight")
    page.locator(f"#{task} + article h1").wait_for()
    page.keyboard.press("Home")
    popup.value.locator("article:first-child aside").wait_for()
    pages = re.findall(rb"/Type /Page\b", page.pdf(prefer_css_page_size=True))
    assert len(pages) == page.locator("article").count()
    assert [url for url in requests if not url.startswith((deck, "data:"))] == []
    assert errors == []


@pytest.mark.slow
def test_a_reload_keeps_the_notes_linked_and_never_moves_the_projector(browser):
    context = browser.new_context()
    context.set_default_timeout(60_000)
    page = context.new_page()
    page.goto((FOLDER / "deck.html").as_uri())
    with page.expect_popup() as popup:
        page.keyboard.press("p")
    notes = popup.value

    def both_show(number):
        for window in (page, notes):
            window.locator(f"article:nth-child({number}).shown").wait_for(state="attached")

    both_show(1)
    page.reload()
    for window in (page, page, page, notes):  # At once, before the notes can have heard.
        window.keyboard.press("ArrowRight")
    both_show(5)
    page.reload()
    page.keyboard.press("ArrowRight")
    both_show(6)
    notes.evaluate("history.replaceState(null, '', '#1')")  # As if it had fallen behind.
    notes.reload()
    both_show(6)
    page.close()
    notes.wait_for_function("!opener || opener.closed")
    notes.keyboard.press("ArrowLeft")
    notes.locator("article:nth-child(5) aside").wait_for()


def test_no_link_replaces_the_deck_or_shows_a_file_raw():
    links = "[a](../notebooks/glossary.md#gate) [b](https://example.com/b.md) [c](#gate)"
    course = read_course(ROOT)
    source = SOURCE.replace("\n---\n", f"\n{links}\n<!-- {links} -->\n---\n", 1)
    page = deck(course, read_slides(source, course), FOLDER)
    kept = 'a <a target="_blank" href="https://example.com/b.md">b</a> <a href="#gate">c</a>'
    assert page.count(kept) == 2
    assert kept in run_sheet(f"\n## Run sheet\n{links}")


@pytest.fixture
def only_dejavu(tmp_path, monkeypatch):
    """Browsers that start after this find no Arial, and fall back on a much wider font."""
    fonts = sorted(Path("/usr/share/fonts").rglob("DejaVuSans*.ttf"))
    if not fonts:
        pytest.skip("needs the DejaVu fonts")
    for font in fonts:
        shutil.copy(font, tmp_path)
    settings = f"<fontconfig><dir>{tmp_path}</dir><cachedir>{tmp_path}</cachedir></fontconfig>"
    (tmp_path / "fonts.conf").write_text(settings, encoding="utf-8")
    monkeypatch.setenv("FONTCONFIG_FILE", str(tmp_path / "fonts.conf"))


@pytest.fixture(params=["usual fonts", pytest.param("only_dejavu", marks=pytest.mark.linux)])
def page(request):
    if request.param == "only_dejavu":
        request.getfixturevalue("only_dejavu")
    return request.getfixturevalue("browser").new_page(viewport={"width": 1280, "height": 720})


@pytest.mark.slow
def test_every_slide_fits_and_no_picture_is_clipped(page):
    page.goto((FOLDER / "deck.html").as_uri())
    for name in page.locator("nav option").all_text_contents():
        assert page.locator("article:has(section:visible)").get_attribute("aria-label") == name
        assert page.locator("section:visible").evaluate(MISFITS) == [], name
        page.keyboard.press("ArrowRight")
    page.goto("about:blank")
    for path in sorted(FOLDER.glob("pictures/*.svg")):
        page.set_content(path.read_text(encoding="utf-8"))
        assert page.locator("svg").evaluate(CLIPPED) == [], path.name


@pytest.mark.slow
@pytest.mark.shipped_course
def test_the_run_sheet_prints_on_one_page(page):
    page.goto((FOLDER / "run-sheet.html").as_uri())
    assert page.locator("tbody tr").count() >= len(GRADED)
    prints_on_one_page(page)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["quiz-a", "quiz-b", "quiz-key"])
def test_a_sheet_of_the_quiz_prints_on_one_page(name, page):
    page.goto((FOLDER / f"{name}.html").as_uri())
    widths = page.locator("pre").evaluate_all("all => all.map(e => e.scrollWidth - e.clientWidth)")
    assert set(widths) == {0}
    prints_on_one_page(page)


def prints_on_one_page(page):
    for paper in ("A4", "Letter"):
        assert len(re.findall(rb"/Type /Page\b", page.pdf(format=paper))) == 1, paper
