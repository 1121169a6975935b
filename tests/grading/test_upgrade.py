"""Older results folders. tests/promises/ grades into those that each release stored."""

import json
import zipfile
from dataclasses import replace

import pytest

from harness.grading.notes import Note
from harness.grading.records import results_folder
from harness.grading.scoring.results import ShownCell
from harness.grading.upgrade import upgrade, withhold_misread
from harness.grading.uploads.assign import assign
from harness.grading.uploads.manifest import HandIn
from harness.grading.uploads.submissions import STAND_IN, Identity, StoredFile, Submission
from tests.grading.marked import result, student
from tests.grading.notebooks import CUT, snapshot, write_tree


def stand_in(id, *paths, **fields):
    files = tuple(StoredFile.of(path, b"made again") for path in paths)
    return Submission(Identity(id, STAND_IN), id, files=files, **fields)


@pytest.mark.parametrize("release", ["6447199", "ce51206"])
def test_a_released_folder_is_upgraded_once(root, tmp_path, release):
    with zipfile.ZipFile(root / "tests/promises" / release / "graded.zip") as archive:
        archive.extractall(tmp_path)
    upgrade(tmp_path)
    before = snapshot(tmp_path)
    for each in results_folder.saved(tmp_path):
        assert all(submission.uploads(tmp_path) for submission in each.submissions)
        assert each.submissions
    upgrade(tmp_path)
    assert snapshot(tmp_path) == before


def test_a_record_of_format_4_keeps_all_that_it_held(tmp_path):
    notes = {"code_notes": [Note("in it")], "file_notes": [Note("on its file")]}
    first = result(CUT, "replay", cells=[ShownCell("replay", "code", "x = 1")], **notes)
    kept = stand_in("ada", "ada/a.ipynb", notes=((CUT, Note("mended")),))
    ada = student("ada", replace(first, others=[first]), submissions=[kept], reviewed=["a flag"])
    results_folder.save(tmp_path, ada)
    fields = json.loads(results_folder.record(tmp_path, "ada").read_bytes())
    fields["submissions"][0]["carried"] = fields["submissions"][0].pop("notes")
    text = json.dumps(fields | {"version": 4})
    for new, old in {
        "submissions": "parcels",
        "code_notes": "notes",
        "file_notes": "remarks",
        "reference_id": "official",
        STAND_IN: "earlier",
    }.items():
        text = text.replace(f'"{new}"', f'"{old}"')
    upgrade(write_tree(tmp_path, {"records/ada.json": text.encode()}))
    assert results_folder.load(tmp_path, "ada") == ada


MOVED = Submission(
    Identity("bo", "folder"), "bo", "", (HandIn("al"),), (StoredFile("bo/al.zip/a.ipynb", "0"),)
)


@pytest.mark.parametrize(
    ("submissions", "said"),
    [
        ([stand_in("al", "al/a.ipynb")], ""),
        ([stand_in("al", "al.zip/a.ipynb", hand_ins=(HandIn("al"),))], ""),
        ([stand_in("al", "al.zip/a.ipynb", hand_ins=(HandIn("al"),)), MOVED], "belonging to bo"),
        ([stand_in("al", "bo_4102_90017_a.ipynb")], "belonging to 4102"),
        ([stand_in("al", "al.zip/a.ipynb", "al (1).zip/b.ipynb")], "possibly two people"),
    ],
)
def test_a_result_that_may_hold_someone_elses_code_is_withheld(submissions, said):
    first, *_ = withhold_misread(assign(submissions))
    assert [said in note.text for note in first.notes if note.withholds] == [True] * bool(said)
