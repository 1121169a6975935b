"""The sheet for an LMS holds only sure marks, and importing it changes nothing else."""

import hashlib
import io
import re
import zipfile
from dataclasses import replace
from pathlib import Path

import nbformat
import pytest
from bs4 import BeautifulSoup
from markdown_it import MarkdownIt

from harness.grading import settings
from harness.grading.notes import flag
from harness.grading.publish.lms import history
from harness.grading.publish.lms.roster import read_roster
from harness.grading.publish.lms.write_back import write_back
from harness.grading.records.marks import Manual
from harness.grading.records.results_folder import page as page_of
from harness.grading.scoring.copies import NOT_HANDED_IN
from harness.grading.scoring.results import NotebookResult
from harness.grading.upgrade import upgrade
from tests.grading.marked import by_hand, result, student
from tests.grading.notebooks import GATE, LIVE, STEMS, write_tree
from tests.grading.publish.exports import BRIGHTSPACE, CANVAS, SHEETS
from tests.grading.uploads.downloads import OTHER, hand_in, prefixed, students


def marked(*downloads, roster=None, **entered):
    """Zoë has 85, and everyone else 100, on a version of the course that never changes."""
    marks = []
    for each in students(*downloads, roster=roster).values():
        wrong = (
            [result(GATE, "gate", course="1")] if "zo" in each.submissions[0].entry.lower() else []
        )
        fields = {"name": each.name, "notes": each.notes, "submissions": list(each.submissions)}
        marks.append(by_hand(student(each.id, *wrong, course="1", **fields), **entered))
    return marks


def both(sheet, **entered):
    return marked(prefixed(sheet.uploads[0]) | prefixed(sheet.uploads[1]), **entered)


def with_score(mark, score):
    """The same student, with this many of their first task's 10 points."""
    return by_hand(mark.student, replay=Manual(score))


EVERY_SHEET = pytest.mark.parametrize("sheet", SHEETS.values(), ids=SHEETS)
DAMAGED = flag("it is damaged", student="Send it again.", instructor="Ask for it again.")


@pytest.fixture
def fill(tmp_path):
    """One run with this export: the sheet to import, if any, and what the instructor is told."""

    def fill(data, marks, column=None, reviewed=()):
        for each in marks:
            page = page_of(Path(), each.student.folder)
            write_tree(tmp_path, {page: f"<main>{each.student.id}</main>".encode()})
        (tmp_path / "export.csv").write_bytes(data)
        upgrade(tmp_path)
        chosen, roster = settings.chosen(tmp_path, None, tmp_path / "export.csv", column)
        roster.history.allow(reviewed)
        settings.remember(tmp_path, chosen, roster)
        returned = write_back(tmp_path, roster, marks)
        assert returned.sheet or not list(tmp_path.glob("lms/*.csv"))
        return (tmp_path / returned.sheet).read_bytes() if returned.sheet else None, returned

    return fill


@EVERY_SHEET
def test_the_sheet_has_only_our_rows_and_column_and_the_absent_are_listed(fill, sheet):
    filled, returned = fill(sheet.data(), both(sheet), sheet.column)
    assert filled == sheet.filled(*sheet.marks)
    assert (returned.filled, returned.unmatched) == (2, {})
    (absent,) = returned.absent
    assert absent.startswith(("Cy Li (", "Li, Cy ("))
    assert "enter a 0" in returned.if_absent
    assert fill(sheet.data(), both(sheet)) == (filled, returned)

    filled, returned = fill(sheet.data(*sheet.marks), both(sheet))
    assert (filled, returned.unchanged, returned.blocked) == (None, 2, {})
    assert "the sheet" not in str(returned.steps)


@EVERY_SHEET
def test_a_mark_of_ours_is_replaced_and_someone_elses_waits_for_a_review(fill, sheet):
    ada, zoe = both(sheet)
    name = read_roster(sheet.data(), "x", sheet.column).column.title
    for score in (0, 10):  # 27 of the column's 30 points, and then 30. Only the first is imported.
        fill(sheet.data(), [with_score(ada, score)], sheet.column or name)
    export, ours = sheet.data("27", "27"), [ada, zoe]
    filled, returned = fill(export, ours, reviewed=[zoe.student.id])  # It was never shown.
    assert filled == sheet.filled("30")
    assert [each.endswith(") has 27") for each in returned.blocked[zoe.student.id]] == [True]
    for reviewed in ([zoe.student.id], []):
        filled, returned = fill(export, ours, reviewed=reviewed)
        assert (filled, returned.blocked) == (sheet.filled(*sheet.marks), {})
    for zoes in ("12", "27"):  # The review was of one mark, and ended with it.
        assert fill(sheet.data("27", zoes), ours)[0] == sheet.filled("30")
    assert fill(sheet.data("27", "13"), ours, reviewed=[zoe.student.id])[0] == sheet.filled("30")


def test_an_old_mark_of_ours_that_comes_back_was_entered_by_someone(fill):
    sheet = SHEETS["canvas"]
    ada, _ = both(sheet)
    fill(sheet.data(), [with_score(ada, 0)], "streams")
    assert fill(sheet.data("27.00"), [ada])[0] == sheet.filled("30")
    # The LMS may have 30 by now, though this export does not show it.
    assert fill(sheet.data("27.00"), [with_score(ada, 0)])[0] == sheet.filled("27")
    fill(sheet.data("27.00"), [with_score(ada, 5)])
    assert fill(sheet.data("28.50"), [with_score(ada, 5)])[0] is None
    assert list(fill(sheet.data("27.00"), [with_score(ada, 5)])[1].blocked) == ["4101"]


def test_someone_elses_mark_does_not_become_ours_by_agreeing(fill):
    sheet = SHEETS["canvas"]
    ada, _ = both(sheet)
    filled, returned = fill(sheet.data("30.00"), [ada], "streams")
    assert (filled, returned.blocked) == (None, {})
    assert list(fill(sheet.data("30.00"), [with_score(ada, 0)])[1].blocked) == ["4101"]


def test_a_mark_in_another_column_is_not_ours(fill):
    sheet = SHEETS["canvas"].changed("9.50", "30.00")
    fill(sheet.data(), both(sheet), "streams")
    assert list(fill(sheet.data(), both(sheet), "essay")[1].blocked) == ["4101"]


def test_a_folder_with_no_history_knows_its_marks_from_its_filled_sheet(fill, tmp_path):
    sheet = SHEETS["canvas in German"]
    filled = sheet.data("27", "12,00")
    files = {
        "options.json": b'{"version": 1, "cell_seconds": null, "roster": "a.csv", "column": null}',
        ".roster": sheet.data("", "12,00"),
        "lms/a.csv": filled,
        "lms/.written": hashlib.sha256(filled).hexdigest().encode(),
    }
    write_tree(tmp_path, files)
    filled, returned = fill(sheet.data("27,00", "12,00"), both(sheet), "streams")
    assert (filled, list(returned.blocked)) == (sheet.filled("30"), ["4102"])
    assert not (tmp_path / "lms" / "a.csv").exists()


@pytest.mark.parametrize(("text", "said"), [("[", "damaged"), ('{"version": 2}', "newer")])
def test_a_history_that_cannot_be_read_stops_the_run(fill, tmp_path, text, said):
    write_tree(tmp_path, {history.MARKS: text.encode()})
    with pytest.raises(ValueError, match=said):
        fill(SHEETS["brightspace"].data(), [])


@EVERY_SHEET
def test_a_flag_keeps_a_mark_out_unless_the_mark_is_sure(fill, sheet):
    def lacking(mark, why):
        last = NotebookResult(LIVE, file_notes=[why], course="1")
        return replace(mark.student, notebooks=[*mark.student.notebooks[:-1], last])

    first, second = both(sheet)
    ada, zoe = lacking(first, DAMAGED), by_hand(lacking(second, NOT_HANDED_IN))
    filled, returned = fill(sheet.data(), [by_hand(ada), zoe], sheet.column)
    assert filled == sheet.filled("", "21")
    assert (returned.flagged, len(returned.absent)) == ({ada.id: [f"{LIVE}: it is damaged"]}, 1)
    reviewed = by_hand(replace(ada, reviewed=by_hand(ada).flags))
    assert fill(sheet.data(), [reviewed, zoe])[0] == sheet.filled(sheet.marks[1], "21")
    marked_by_hand = by_hand(ada, live_pieces=Manual(15))
    assert fill(sheet.data(), [marked_by_hand, zoe])[0] == sheet.filled("30", "21")


def test_canvas_gets_a_header_that_it_will_not_take_for_a_total(fill):
    sheet = SHEETS["canvas"].changed("Streams", "Streams Final Grade")
    with pytest.raises(ValueError, match=r"(?s)2 columns.*Streams Final Grade \(78\)"):
        fill(sheet.data(), both(sheet))
    filled, _ = fill(sheet.data(), both(sheet), "Streams Final Grade")
    assert filled == sheet.filled(*sheet.marks).replace(b"Streams", b"Streams final grade")


@pytest.mark.parametrize("system", ["canvas", "moodle's gradebook", "blackboard", "brightspace"])
def test_a_title_does_not_make_a_total(system):
    sheet = SHEETS[system]
    for title in ("Total recall", "Final Score", "Labs total"):
        export = read_roster(sheet.changed("Streams", title).data(), "x", f"{title}=30").export
        offered = [each.title for each in export.columns if not each.may_be_total]
        assert [each for each in offered if each != "Essay"] == [title]


@pytest.mark.parametrize("header", ["Final Score (2026)", "Labs Current Points (2026)"])
def test_a_canvas_total_is_known_by_its_points(header):
    sheet = SHEETS["canvas in German"].changed("Final Score", header)
    assert read_roster(sheet.data(), "x", None).column.header == "Streams (78)"


def test_moodle_offers_its_activities_and_takes_an_item_made_by_hand_if_asked():
    sheet = SHEETS["moodle's gradebook"].changed("Course total", "Total recall")
    with pytest.raises(ValueError, match='--column "Streams=20"'):
        read_roster(sheet.data(), "x", None)
    assert read_roster(sheet.data(), "x", "Total recall=5").column.header == "Total recall (Real)"


@pytest.mark.parametrize("system", ["canvas in German", "moodle", "blackboard", "brightspace"])
def test_the_only_column_is_chosen_unasked_if_it_is_empty_or_ours(fill, tmp_path, system):
    sheet = SHEETS[system]
    with pytest.raises(ValueError, match=r"has marks already: .*Zoë.* has 9\. .*--column"):
        fill(sheet.data("", "9"), both(sheet))
    fill(sheet.data(), both(sheet))
    (tmp_path / settings.FILE).unlink()
    assert fill(sheet.data("30"), both(sheet))[0] == sheet.filled("", sheet.marks[1])


@pytest.mark.parametrize("system", ["canvas", "canvas in German", "moodle's gradebook"])
def test_a_fresh_export_gets_the_same_column_and_points_or_stops(fill, system):
    sheet = SHEETS[system]
    fill(sheet.data(), both(sheet), sheet.column)
    assert fill(sheet.data("30"), both(sheet))[0] == sheet.filled("", sheet.marks[1])
    with pytest.raises(ValueError, match=r"(?si)no column is streams.*remembers --column streams"):
        fill(sheet.changed("Streams", "Quiz").data(), both(sheet))


def test_remembered_points_do_not_overrule_a_fresh_export(fill):
    sheet = SHEETS["canvas"]
    fill(sheet.data(), both(sheet), "Streams=30")
    with pytest.raises(ValueError, match=r"(?s)out of 60.00.*remembers --column Streams=30"):
        fill(sheet.changed("30.00", "60.00").data(), both(sheet))


@pytest.mark.parametrize(
    ("system", "old", "new"),
    [
        ("canvas", 'B",,,', 'B",,EX,'),
        ("canvas", 'B",,,', 'B",,N/A,'),
        ("canvas", 'B",,,', 'B",,0.00,'),
        ("canvas", 'B",,,', 'B",,B+,'),
        ("canvas", "Li, Cy", "Student, Test"),
        ("canvas", '"Li, Cy",4103,0073,cli', f"Testteilnehmer,4103,,{'4c96f8db' * 5}"),
        ("moodle", 'B",,30.00,Yes', 'B",,30.00,No'),
        ("blackboard", '"cli"', '"cli_previewuser"'),
        ("blackboard", '"Yes","",""', '"Yes","","Exempt"'),
        ("brightspace", "Cy,,", "Cy,12,"),
    ],
)
def test_only_a_student_who_owes_work_is_called_absent(fill, system, old, new):
    sheet = SHEETS[system].changed(old, new)
    filled, returned = fill(sheet.data(), both(sheet), "Grade" if system == "moodle" else "Streams")
    assert (filled, returned.absent) == (sheet.filled(*sheet.marks), [])


@pytest.mark.parametrize("system", ["moodle", "moodle in French", "blackboard"])
def test_work_that_the_lms_has_and_we_lack_is_not_called_absent(fill, system):
    sheet = SHEETS[system]
    data = sheet.data(*["Needs Grading" * (system == "blackboard")] * 2)
    filled, returned = fill(data, both(sheet)[:1])
    assert (filled, len(returned.absent)) == (sheet.filled("30"), 1)
    assert "Download them again': [\"Zoë O'Brien (" in str(returned.warnings)


def test_namesakes_are_listed_apart(fill):
    sheet = SHEETS["brightspace"].changed("O'Brien,Zoë", "Li,Cy")
    assert fill(sheet.data(), both(sheet)[:1])[1].absent == ["Cy Li (0072)", "Cy Li (0073)"]


def test_a_canvas_group_fills_one_row_and_calls_no_teammate_absent(fill):
    sheet, team = SHEETS["canvas"], marked(prefixed("quillli_4101_90017_"))
    filled, returned = fill(sheet.data(), team, "streams")
    assert (filled, returned.absent, returned.if_absent) == (sheet.filled("30"), [], "")
    assert "group work" in str(returned.warnings)
    lower = [with_score(team[0], 0)]
    assert fill(sheet.data("30.00", "30.00"), lower)[0] == sheet.filled("27")

    filled, returned = fill(sheet.data("30.00", "12.00"), lower)
    assert filled is None
    assert returned.blocked == {
        "4101": ["O'Brien, Zoë (4102), who may be in this group, has 12.00"]
    }
    assert fill(sheet.data("30.00", "12.00"), lower, reviewed=["4101"])[0] == sheet.filled("27")


def test_no_second_upload_changes_a_canvas_groups_mark(fill):
    sheet, team = SHEETS["canvas"], prefixed("team_4101_90017_")
    filled, returned = fill(sheet.data(), marked(team, prefixed("team_4102_90019_")), "streams")
    assert (filled, list(returned.unmatched)) == (None, ["4101", "4102"])
    mailed = {"half-sentence-zob.zip": hand_in("zob", "b", OTHER)}
    filled, returned = fill(sheet.data(), marked(team, mailed))
    assert (filled, list(returned.blocked)) == (sheet.filled("30"), ["zob"])


@EVERY_SHEET
def test_hand_ins_that_came_some_other_way_match_by_the_typed_login(fill, sheet):
    logins = ("Ada@example.org", "zob@example.org") if "@" in sheet.text else ("AQuill", "zob")
    marks = marked({f"half-sentence-{id}.zip": hand_in(id, "a") for id in (*logins, "nobody")})
    filled, returned = fill(sheet.data(), marks, sheet.column)
    assert filled == sheet.filled(*sheet.marks)
    assert (list(returned.unmatched), returned.feedback) == (["nobody"], "")
    assert " 0" not in returned.if_absent


@pytest.mark.parametrize(
    ("system", "names"),
    [
        (
            "canvas",
            {
                "quillada_4101_90017_feedback.ipynb": "4101",
                "obrienzoë_4102_90018_feedback.ipynb": "4102",
            },
        ),
        (
            "moodle",
            {
                "Ada Quill_7301_assignsubmission_file/feedback.html": "7301",
                "Zoë O'Brien_7302_assignsubmission_file/feedback.html": "7302",
            },
        ),
        (
            "brightspace",
            {
                f"{BRIGHTSPACE[0]}feedback.html": "152711",
                f"{BRIGHTSPACE[1]}feedback.html": "152712",
            },
        ),
    ],
)
def test_each_page_has_the_name_that_reaches_its_student(fill, tmp_path, system, names):
    sheet = SHEETS[system]
    _, returned = fill(sheet.data(), both(sheet), sheet.column)
    with zipfile.ZipFile(tmp_path / returned.feedback) as archive:
        assert archive.namelist() == list(names)
        assert all(f">{id}<" in archive.read(name).decode() for name, id in names.items())


def test_canvas_feedback_is_of_the_type_of_the_upload_whose_name_it_gets(tmp_path):
    uploads = {
        "quillada_4101_90017_Work.ZIP": hand_in("aquill", "a"),
        "licy_4103_90030_work.pdf": b"%PDF",
        "obrienzoë_4102_90019_tools.py": b"",
    }
    marks = marked(uploads | prefixed(CANVAS[1]))
    code = "if a:\n\n    *b* = '$x$ [c](https://example.org)'"
    page = tmp_path / "page.html"
    page.write_text(f"<main>\n<pre>{code}</pre></main>", encoding="utf-8", newline="")
    roster = read_roster(SHEETS["canvas"].data(), "export.csv", "streams")
    write_tree(tmp_path, {page_of(Path(), m.student.folder): page.read_bytes() for m in marks})
    returned = write_back(tmp_path, roster, marks)
    with zipfile.ZipFile(tmp_path / returned.feedback) as archive:
        sent = {name: archive.read(name) for name in archive.namelist()}
    with zipfile.ZipFile(io.BytesIO(sent.pop("quillada_4101_90017_feedback.zip"))) as inner:
        assert inner.read("feedback.html") == page.read_bytes()
    notebook = nbformat.reads(sent.pop("obrienzoë_4102_90018_feedback.ipynb").decode(), 4)
    nbformat.validate(notebook)
    drawn = BeautifulSoup(MarkdownIt().render(notebook.cells[0].source), "html.parser")
    assert (drawn.pre.get_text(), sent) == (code, {})
    (why,) = (text for text, whom in returned.warnings.items() if whom == ["licy (4103)"])
    assert "cannot make that type" in why


def test_blackboard_has_no_zip_and_says_so(fill):
    _, returned = fill(SHEETS["blackboard"].data(), both(SHEETS["blackboard"]))
    assert returned.feedback == ""
    assert "no bulk upload" in str(returned.warnings)


def test_a_canvas_groups_page_does_not_start_with_a_number_of_its_own(fill, tmp_path):
    marks = marked(prefixed("mon_1_4101_90017_") | prefixed("tue_1_4102_90019_"))
    _, returned = fill(SHEETS["canvas"].data(), marks, "streams")
    with zipfile.ZipFile(tmp_path / returned.feedback) as archive:
        numbers = [[p for p in name.split("_") if p.isdigit()] for name in archive.namelist()]
    assert numbers == [["4101", "90017"], ["4102", "90019"]]


def test_a_moodle_group_fills_its_members_and_never_the_participant_with_its_number(fill):
    sheet = SHEETS["moodle"]
    team = marked(prefixed("Team A_12_assignsubmission_file/"))
    filled, returned = fill(sheet.data(), team)
    assert (filled, returned.absent) == (sheet.filled("30", "30"), ["Cy Li (12)"])
    assert " 0" not in returned.if_absent
    filled, returned = fill(sheet.data("", "12"), team)
    assert (filled, list(returned.blocked)) == (sheet.filled("30"), ["group 12"])


def test_namesakes_are_left_blank_unless_a_typed_id_tells_them_apart(fill):
    sheet = SHEETS["brightspace"].changed("Li,Cy", "Quill,Ada")
    filled, returned = fill(sheet.data(), both(sheet))
    assert filled == sheet.filled("", "25.5")
    assert "fits several rows" in returned.unmatched["152711"]
    typed = marked({f"{BRIGHTSPACE[0]}up.zip": hand_in("aquill", "a")})
    assert fill(sheet.data(), typed)[0] == sheet.filled("30")


@pytest.mark.parametrize(
    ("second", "said"),
    [
        (hand_in("aquill", "b", OTHER), "fits the uploads of"),
        (hand_in("aquill", None, OTHER), "two"),
    ],
    ids=["two working folders", "a released hand-in"],
)
def test_work_that_may_be_two_peoples_fills_no_row(fill, second, said):
    sheet = SHEETS["canvas"]
    marks = marked({"up.zip": hand_in("aquill", "a"), "up (1).zip": second})
    filled, returned = fill(sheet.data(), marks, "streams")
    assert filled is None
    assert [said in why for why in returned.unmatched.values()] == [True] * len(marks)


def test_an_upload_with_nothing_to_grade_is_blank_and_not_called_absent(fill):
    sheet = SHEETS["canvas"]
    (ada,) = marked(prefixed(CANVAS[0]))
    blank = by_hand(replace(ada.student, notebooks=list(map(NotebookResult, STEMS))))
    filled, returned = fill(sheet.data(), [blank], "streams")
    assert (filled, returned.absent) == (None, ["O'Brien, Zoë (4102)", "Li, Cy (4103)"])
    assert "Nothing in it could be graded" in returned.unmatched["4101"]


def test_an_excused_student_stays_excused(fill):
    sheet = SHEETS["canvas"]
    filled, returned = fill(sheet.data("EX"), both(sheet), "streams")
    assert filled == sheet.filled("", "25.5")
    assert "excused" in returned.unmatched["4101"]


@pytest.mark.parametrize(("system", "ada"), [("canvas", "30.6"), ("moodle", "30")])
def test_extra_credit_is_cut_down_only_where_the_import_would_skip_it(fill, system, ada):
    sheet = SHEETS[system]
    filled, returned = fill(sheet.data(), both(sheet, replay=Manual(extra=2)), sheet.column)
    assert filled == sheet.filled(ada, "26.1")
    assert "above the column's points" in str(returned.warnings)


def test_the_sheets_names_are_used():
    sheet = SHEETS["canvas"]
    names = read_roster(sheet.data(), "x.csv", "78").names(each.student for each in both(sheet))
    assert names == {"4101": "Quill, Ada", "4102": "O'Brien, Zoë"}


RESAVED = {
    "empty rows": lambda text: text.replace("\n", "\n,,,,,,,\n\n"),
    "another case": lambda text: text.replace("Student,ID", "STUDENT,id"),
    "tabs": lambda text: re.sub(",(?! )", "\t", text),
    "no last line end": str.rstrip,
    "old line ends": lambda text: text.replace("\n", "\r"),
}


@pytest.mark.parametrize("change", RESAVED.values(), ids=RESAVED)
def test_a_sheet_that_someone_saved_again_gets_the_same_marks(fill, change):
    sheet = SHEETS["canvas"]
    filled, _ = fill(change(sheet.data().decode()).encode("utf-16"), both(sheet), "streams")
    assert filled.splitlines() == sheet.filled(*sheet.marks).splitlines()


@EVERY_SHEET
def test_a_title_above_the_header_does_not_go_back(fill, sheet):
    titled = sheet._replace(text=f"Spring term\n\n{sheet.text}")
    assert fill(titled.data(), both(sheet), sheet.column)[0] == sheet.filled(*sheet.marks)


def test_a_row_of_totals_and_a_column_of_notes_change_nothing(fill):
    sheet = SHEETS["moodle's gradebook"]
    edited = sheet._replace(text=sheet.text.replace("\n", ",note\n") + "Total,,,,,,\n")
    filled, returned = fill(edited.data(), both(sheet), sheet.column)
    assert (filled, returned.absent) == (sheet.filled(*sheet.marks), ["Cy Li (0073)"])


def test_an_id_that_was_saved_with_a_decimal_point_still_matches(fill):
    sheet = SHEETS["canvas"].changed("4101", "4101.0")
    assert fill(sheet.data(), both(sheet), "streams")[1].filled == 2


def changed(system, old, new):
    return SHEETS[system].data().replace(old, new)


@pytest.mark.parametrize(
    ("data", "column", "said"),
    [
        (SHEETS["canvas"].data(), None, r"(?s)2 columns could take.*Essay \(77\).*Streams \(78\)"),
        (changed("canvas", b"Essay", b"Streams"), "streams", "2 columns could take"),
        (SHEETS["canvas"].data(), "quiz", "no column is quiz"),
        (SHEETS["canvas"].data(), "Streams=20", "out of 30.00, not as you gave"),
        (changed("canvas", b"30.00", b"0.00"), "streams", "out of 0"),
        (changed("canvas", b"30.00", b"1.000"), "streams", "has 1.000 as"),
        (changed("canvas", b'"Li, Cy"', b"Li, Cy"), "streams", "line 6 has 9 cells"),
        (changed("canvas", b'"Li, Cy"', b'"Li, Cy'), "streams", "line 6 has a quotation mark"),
        (changed("canvas", "ë".encode(), b"\xeb"), "streams", "not text in UTF-8"),
        (SHEETS["moodle's gradebook"].data(), None, '--column "Streams=20"'),
        (changed("moodle", b"Last modified (grade)", b"When"), None, "without Last modified"),
        (changed("blackboard", b" |901", b""), None, "has lost its id"),
        (changed("blackboard", b": 30 Score", b": 30 Letter"), None, "does not show points"),
        (changed("brightspace", b"Numeric", b"PassFail"), None, "not a Numeric"),
        (b"name,mark\nada,\n", None, "does not have the columns"),
        (b"", None, "does not have the columns"),
    ],
    ids=lambda value: "" if isinstance(value, bytes) else None,
)
def test_a_sheet_that_cannot_be_filled_without_a_guess_is_refused(data, column, said):
    with pytest.raises(ValueError, match=said):
        read_roster(data, "export.csv", column)


def test_a_file_of_the_instructors_is_never_written_over(fill, tmp_path):
    sheet = SHEETS["brightspace"]
    fill(sheet.data(), both(sheet))
    (tmp_path / "lms" / "export.csv").write_bytes(b"my own edits")
    filled, returned = fill(sheet.data(), both(sheet))
    assert (returned.sheet, filled) == ("lms/new-export.csv", sheet.filled(*sheet.marks))
    assert (tmp_path / "lms" / "export.csv").read_bytes() == b"my own edits"


def test_the_graders_folder_decides_among_rows(fill):
    sheet, mistyped = SHEETS["canvas"], {"half-sentence-cli.zip": hand_in("cli", "a")}
    roster = read_roster(sheet.data(), "export.csv", "Streams")
    marks = marked(mistyped, {"aquill": mistyped}, roster=roster)
    assert fill(sheet.data(), marks, "Streams")[0] == sheet.filled("30")

    sheet = SHEETS["brightspace"]
    data, upload = sheet.data().replace(b"Li,Cy", b"Quill,Ada"), prefixed(sheet.uploads[0])
    marks = marked(upload, {"aquill": upload}, roster=read_roster(data, "export.csv", None))
    assert (len(marks), fill(data, marks, "Streams")[0]) == (1, sheet.filled("30"))


def test_no_zero_is_advised_in_an_older_moodles_group_work(fill):
    marks = marked(prefixed("Team A-Ada Quill_7301_assignsubmission_file_/"))
    _, returned = fill(SHEETS["moodle"].data(), marks)
    assert (returned.filled, "group work" in returned.if_absent) == (1, True)


def test_no_page_goes_to_a_student_who_keeps_someone_elses_mark(fill, tmp_path):
    sheet = SHEETS["moodle"]
    for reviewed, count in (((), 1), (["7301"], 2)):
        _, returned = fill(sheet.data("7"), both(sheet), "Grade", reviewed)
        with zipfile.ZipFile(tmp_path / returned.feedback) as archive:
            assert len(archive.namelist()) == count
