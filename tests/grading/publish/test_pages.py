"""What a feedback page and the report say, and what they must not."""

import itertools
import shlex
from dataclasses import replace
from types import SimpleNamespace
from unittest.mock import patch
from urllib.parse import unquote

import pytest
from bs4 import BeautifulSoup

from harness.grading.notes import Note, first_few, flag, listed
from harness.grading.publish import pages
from harness.grading.publish.pages import LOOK, Returned
from harness.grading.records.marks import Manual, TaskPlace, mark
from harness.grading.scoring.copies import NOT_HANDED_IN
from harness.grading.scoring.results import NotebookResult, ShownCell, TaskResult
from harness.lessons.misconceptions import HINTS, MISCONCEPTIONS
from harness.notebook.outline import GRADED
from tests.grading.marked import by_hand, result, student, wrong
from tests.grading.notebooks import CUT, GATE, LIVE, SCRIPT, WRONG_REPLAY

pytestmark = pytest.mark.shipped_course
HUNG = flag("the code hung", student="Mend the `while`.", instructor="Read **their** loop.")
TWO = flag("it may be Bo's too", student="Say which is yours.", instructor="Ask.", withholds=True)
FIRST_TRY = result(CUT, "replay", file="first.ipynb", kept_as="attempts/1.ipynb", when="2026-03-01")
TWICE = result(CUT, file="second.ipynb", when="2026-03-02T14:05:09", others=[FIRST_TRY])


def words(element):
    return " ".join(element.get_text().split())


def rows(table):
    return [[words(cell) for cell in row.select("th, td")] for row in table.select("tbody tr")]


def argument_on(platform, id):
    with patch.object(pages, "sys", SimpleNamespace(platform=platform)):
        return pages.argument(id)


@pytest.fixture
def feedback(tmp_path):
    def feedback(marked):
        (tmp_path / "page.html").write_bytes(pages.feedback(marked))
        return BeautifulSoup((tmp_path / "page.html").read_text(encoding="utf-8"), "html.parser")

    return feedback


@pytest.fixture
def report(tmp_path):
    def report(*marks, strays=(), **more):
        (tmp_path / "report.html").write_bytes(pages.report(list(marks), "", list(strays), **more))
        return BeautifulSoup((tmp_path / "report.html").read_text(encoding="utf-8"), "html.parser")

    return report


def test_a_student_gets_their_own_next_step_once_and_no_link_to_other_files(feedback):
    page = feedback(by_hand(student("ada", *(result(s, code_notes=[HUNG]) for s in (CUT, GATE)))))
    assert [words(each) for each in page.select(".flag")] == [
        "Cut the stream, Build the gate: the code hung. Next step: Mend the while."
    ]
    assert "loop" not in words(page)
    assert {link["href"] for link in page("a")} == {f"#{each['id']}" for each in page("h2")}


@pytest.mark.parametrize("state", ["failed", "stopped", "not_attempted", "not_defined"])
def test_every_lost_task_has_a_next_step(feedback, state):
    lost = [result(n.stem, *(TaskResult(t.id, state, "") for t in n.tasks)) for n in GRADED]
    page = feedback(by_hand(student("ada", *lost)))
    assert [len(task.select(".step")) for task in page.select(".task")] == [1] * 10


def test_every_task_of_the_first_version_has_a_hint(feedback):
    lost = student("ada", result("03_fool_the_gate", "sweep", course="1"), course="1")
    assert HINTS["sweep"][0].replace("`", "") in words(feedback(by_hand(lost)))


def test_a_misconception_is_drawn_for_both_readers(feedback, report):
    known = MISCONCEPTIONS["replay.ignores_cut"]
    text = f"✗ replay: 1 of 4\n  {known.says}\n    if a:\n        b\n  Stuck?"
    failed = wrong("replay", text, misconception="replay.ignores_cut")
    marked = by_hand(student("ada", result(CUT, failed)))
    task = feedback(marked).select_one(".task")
    assert "`" not in words(task)
    assert known.says.replace("`", "") in words(task)
    assert known.hint.replace("`", "") in words(task.select_one(".step"))
    assert task.pre.get_text() == "if a:\n    b"
    assert words(report(marked).select_one("#reteach + table code")) == "payload[:cut_at]"


def test_a_page_shows_the_attempts_and_which_counts(feedback, report):
    marked = by_hand(student("ada", TWICE))
    expected = [
        ["first.ipynb 2026-03-01", "0 / 10", "No"],
        ["second.ipynb 2026-03-02 14:05", "10 / 10", "Yes"],
    ]
    assert rows(feedback(marked).select_one(".attempts")) == expected
    several, every = report(marked, by_hand(student("bo"))).select(".attempts")
    assert rows(several) == [["ada"], *(["1", *row] for row in expected)]
    assert [a["href"] for a in several.select("[download]")] == [FIRST_TRY.kept_as, TWICE.kept_as]
    assert len(every.select("[download]")) == 6 + 5


def test_work_that_may_be_two_peoples_is_shown_to_neither(feedback):
    cells = [ShownCell("", "code", "own_cell", "its output")]
    one = student("alex", result(CUT, "replay", cells=cells, others=[FIRST_TRY]), notes=[TWO])
    theirs = ["wrong_replay", "it fails", "own_cell", "its output", "first.ipynb", "Nice", "90"]
    held = words(feedback(by_hand(one, gate=Manual(comment="Nice"))).main)
    assert TWO.student in held
    assert [each for each in (*theirs, "Bo") if each in held] == []
    one = replace(one, reviewed=by_hand(one).flags)
    cleared = words(feedback(by_hand(one, gate=Manual(comment="Nice"))).main)
    assert [each for each in (*theirs, "Bo", TWO.student) if each in cleared] == theirs


def test_partial_and_extra_credit_have_words_and_signs_of_their_own(feedback, report):
    one = student("ada", result(GATE, "gate"))
    marked = by_hand(one, replay=Manual(2.675), gate=Manual(extra=15), save=Manual(12))
    page = feedback(marked)
    assert words(page.select_one(".score")) == "94.68 / 100 includes +17 of extra credit"
    assert [words(each) for each in page.select(".task h3")[:3]] == [
        "◐ replay partial credit 2.68 / 10",
        "✗ gate no marks 15 / 15",
        "✓ save full marks 12 / 10",
    ]
    (row,) = rows(report(marked).select_one(".grid"))
    assert row[:6] == ["ada", "94.68", "graded", "◐ 2.68", "✗ 0 +15", "✓ 10 +2"]


def test_a_comment_is_drawn_wherever_it_was_entered(feedback):
    entered = {
        TaskPlace("2", CUT, "replay"): Manual(comment="**Close.**\n```\nif a:\n    b\n```"),
        TaskPlace("1", LIVE, "live_pieces"): Manual(comment="See [this](https://example.org)"),
    }
    here, elsewhere = feedback(mark(student("ada", NotebookResult(CUT)), entered)).select(
        ".comment"
    )
    assert (here.strong.get_text(), here.pre.get_text()) == ("Close.", "if a:\n    b\n")
    assert elsewhere.a["href"] == "https://example.org"


@pytest.mark.parametrize(
    "text",
    [
        SCRIPT,
        "[a](javascript:alert(1)) [b]( JaVa&#83;cript:alert(1)) <javascript:alert(1)>",
        "[a](data:image/png;base64,AA) [b](file:///a) [c](//example.org) [d](bo.html)",
        "[a]\n\n[a]: vbscript:x",
        '```"><script>\na\n```',
        "![a](data:image/png;base64,AA)",
    ],
)
def test_markdown_makes_no_script_and_no_unsafe_link(text):
    drawn = BeautifulSoup(pages.markdown(text), "html.parser")
    assert {tag.name for tag in drawn()} <= {"p", "pre", "code"}


def test_a_picture_in_a_comment_is_not_fetched():
    drawn = BeautifulSoup(pages.markdown("![a](https://example.org/a.png)"), "html.parser")
    assert [tag.name for tag in drawn()] == ["p", "a"]


def test_what_a_student_typed_stays_text_everywhere(feedback, report):
    typed = f"{SCRIPT} [a](https://example.org) `{SCRIPT}`"
    failed = wrong("replay", f"{typed}\n    {typed}", answer=typed)
    cells, notes = [ShownCell("", "text", typed, typed)], [replace(HUNG, text=typed), Note(typed)]
    cut = result(
        CUT, failed, file=typed, when=typed, cells=cells, code_notes=notes, others=[FIRST_TRY]
    )
    marked = by_hand(student(typed, cut, name=typed, folder="a"))
    returned = Returned("Canvas", typed, 1, typed, "", 0, 0, [typed], "", {typed: typed})
    about = {typed: [typed]}
    returned = replace(returned, flagged=about, blocked=about, warnings=about)
    for page in (
        feedback(marked),
        feedback(by_hand(student(typed, notes=[TWO]))),
        report(marked, strays=[typed], orphans=[typed], returned=returned),
    ):
        assert SCRIPT in words(page.main)
        assert not page.select("script, img, a[href^=http]")


def test_the_table_links_everyone_and_leaves_out_a_task_that_a_version_lacks(report):
    old = student("1", course="1", name="Zoë", folder="zoë #1")
    grid = report(by_hand(old), by_hand(student("2", name="ada"))).select_one(".grid")
    links = [unquote(a["href"]) for a in grid.select("th a")]
    assert links == ["feedback/2.html", "feedback/zoë #1.html"]
    header = [words(each) for each in grid.select("thead th")]
    ada, zoe = (dict(zip(header, row, strict=True)) for row in rows(grid))
    assert (ada["mend/ 10"], zoe["mend/ 10"]) == ("✓ 10", "")
    assert (ada["live_pieces/ 5 or 15"], zoe["live_pieces/ 5 or 15"]) == ("✓ 5", "✓ 15")


def test_students_with_one_problem_share_its_step_and_its_command(report):
    missing = NotebookResult(LIVE, file_notes=[NOT_HANDED_IN])
    everyone = [student(id, missing) for id in ("ada", "O'Brien")]
    everyone += [student("alex", missing, notes=[TWO]), student("cy")]
    held, late = report(*map(by_hand, everyone)).select(".flag")
    assert "it may be Bo's too: alex" in words(held)
    assert words(late).count(NOT_HANDED_IN.instructor) == 1
    # Clearing the common flag must not clear alex's other one by accident.
    assert [words(each) for each in late.select(".clear code")] == [
        '--reviewed ada --reviewed "O\'Brien"',
        "--reviewed alex",
    ]


@pytest.mark.parametrize(
    "marked",
    [
        by_hand(student(notes=[Note("from the first release", "needs_review")])),
        by_hand(student(), replay=Manual(comment="a", stale=True)),
        mark(student(), {TaskPlace("1", LIVE, "live_pieces"): Manual(12)}),
    ],
)
def test_every_kind_of_flag_has_both_steps_and_a_way_to_clear_it(feedback, report, marked):
    (problem,) = report(marked).select(".flag")
    assert words(problem.select_one(".clear code")) == "--reviewed ada"
    assert (marked.notes[0].instructor or LOOK)[:20] in words(problem.select_one(".step"))
    assert len(feedback(marked).select(".flag .step")) == 1


@pytest.mark.parametrize("id", ["4101", "O'Brien", "प्रिया", "a  b", "a&b", "-x", "~", "*", SCRIPT])
def test_an_ordinary_id_is_quoted_alike_for_every_shell(id):
    assert shlex.split(argument_on("linux", id)) == [id]
    assert (
        argument_on("win32", id) == argument_on("linux", id) == (id if id == "4101" else f'"{id}"')
    )


@pytest.mark.parametrize("id", ["$(date)", "`date`", 'a" & "b', "%A B%", "a!", "a\\", "a”b"])
def test_an_id_never_becomes_a_command(id):
    assert (argument_on("linux", id), argument_on("win32", id)) == (f"'{id}'", "")


def test_the_report_names_all_that_was_left_out_and_what_went_back(report):
    returned = Returned(
        *("Canvas", "Workshop (7)", 12.5, "lms/a b.csv", "lms/feedback.zip", 1),
        absent=["Quill, Bo (7)"],
        if_absent="Wait.",
        unmatched={"ada": "no row has this id"},
        steps=["Choose **Import**."],
        warnings={
            "One mark was replaced.": [],
            "By name": (many := [f"Bo ({n})" for n in range(30)]),
        },
    )
    strays = [f"stray-{n}.txt" for n in range(30)]
    page = report(by_hand(student()), strays=strays, orphans=["gone"], returned=returned)
    said = ["1 row filled in, under Workshop (7), scaled to 12.5", "Quill, Bo", "Choose Import."]
    said += ["ada: no row has this id", "One mark was replaced.", "gone", *strays, *many]
    assert [each for each in said if each not in words(page)] == []
    assert [a["href"] for a in page.select("a[href^=lms]")] == ["lms/a%20b.csv", "lms/feedback.zip"]


def test_a_review_that_would_replace_a_mark_in_the_lms_is_offered_apart(report):
    marks = [by_hand(student(id, notes=[HUNG])) for id in ("ada", "bo")]
    held = {"flagged": {"ada": [HUNG.text], "bo": [HUNG.text]}, "blocked": {"bo": ["Bo (7) has 3"]}}
    flag, doubted, blocked = report(
        *marks, returned=Returned("Canvas", "A", 30, "", "", 0, **held)
    ).select(".flag")
    assert [words(each) for each in flag.select(".clear code")] == [
        "--reviewed ada",
        "--reviewed bo",
    ]
    assert "ada (our mark: 30): the code hung." in words(doubted)
    assert "bo (our mark: 30): Bo (7) has 3." in words(blocked)
    assert [words(each.select_one(".clear code")) for each in (doubted, blocked)] == [
        "--reviewed ada",
        "--reviewed bo",
    ]


def test_a_list_is_cut_short_only_if_it_says_where_the_rest_is():
    assert listed("gfedcbaa") == "a, a, b, c, d, e, f, g"
    assert listed("gfedcbaa", rest_in="the report") == "a, a, b, c, d and 3 more in the report"
    notes = first_few(map(Note, "gfedcba"))
    assert [note.text for note in notes] == [*"abcd", "e (and 2 more in the upload)"]


def test_a_class_with_nobody_in_it_has_a_report(report):
    assert "0 students." in words(report())


@pytest.mark.slow
def test_on_a_phone_no_line_of_code_wraps_and_no_page_is_too_wide(browser, tmp_path):
    code, long = f"{WRONG_REPLAY}        # {'word ' * 30}", "x" * 90
    cut = result(
        CUT, wrong("replay", answer=code), file=long, code_notes=[HUNG], others=[FIRST_TRY]
    )
    marked = by_hand(student(long, cut), replay=Manual(6.5, 1.25, comment=long))
    (tmp_path / "report.html").write_bytes(pages.report([marked], "", [long]))
    (tmp_path / "page.html").write_bytes(pages.feedback(marked))
    page = browser.new_page(viewport={"width": 375, "height": 700})
    for name in ("report.html", "page.html"):
        page.goto((tmp_path / name).as_uri())
        assert page.evaluate("document.documentElement.scrollWidth") == 375
    lines = page.locator("pre").first.evaluate("""pre => {
        const range = document.createRange();
        range.selectNodeContents(pre);
        return new Set([...range.getClientRects()].map(box => box.top)).size;
    }""")
    assert lines == len(code.splitlines())


@pytest.mark.slow
def test_with_large_text_on_a_phone_every_score_is_on_the_screen(browser, tmp_path):
    marked = by_hand(
        student("ada", TWICE, result(LIVE, course="2")), finish_reason=Manual(extra=1.25)
    )
    (tmp_path / "page.html").write_bytes(pages.feedback(marked))
    page = browser.new_page()
    page.goto((tmp_path / "page.html").as_uri())
    for width, percent in itertools.product((320, 360, 480), (100, 150, 200)):
        page.set_viewport_size({"width": width, "height": 700})
        page.add_style_tag(content=f"html {{ font-size: {percent}% }}")
        assert page.evaluate("getComputedStyle(document.body).fontSize") == f"{percent * 0.16:g}px"
        scores = page.locator(".number").evaluate_all(
            "all => all.map(e => e.getBoundingClientRect().right)"
        )
        assert max(scores) <= page.evaluate("document.documentElement.scrollWidth") == width
