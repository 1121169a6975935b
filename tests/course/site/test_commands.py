"""The Workshop menu's Python, given files in each form in which a browser stores them."""

import base64
import io
import json
import zipfile

import pytest

from harness.course.site.commands import run
from harness.grading.uploads import manifest
from harness.notebook.outline import NOTEBOOKS, VERSION, file_of
from tests.grading.notebooks import CUT, GATE, STEMS, WRONG_REPLAY, Draft, answer, solved

pytestmark = pytest.mark.shipped_course
FIRST, SECOND = f"{CUT}.ipynb", f"{GATE}.ipynb"


def saved(draft):
    return {"type": "notebook", "format": "json", "content": draft.json}


def uploaded(data):
    return {"type": "notebook", "format": "base64", "content": base64.b64encode(data).decode()}


def text(content):
    return {"type": "file", "format": "text", "content": content}


def do(command, argument, files):
    """Run a command, and store its changes in `files`, as the page does."""
    result = json.loads(run(json.dumps({"command": command, "argument": argument, "files": files})))
    for path, file in result["changes"]:
        files.update({path: file}) if file else files.pop(path)
    return result


def zip_of(result):
    return zipfile.ZipFile(io.BytesIO(base64.b64decode(result["download"]["data"])))


def test_fresh_keeps_every_old_copy_and_stores_it_before_it_replaces_the_notebook():
    first, second = solved(CUT), Draft(CUT).write("replay", "# é and half an emoji \ud83d")
    files = {FIRST: saved(first), f".progress/{CUT}.json": text("{}")}
    result = do("fresh", FIRST, files)
    order = [path for path, _ in result["changes"]]
    assert order == ["old", f"old/{CUT}-1.ipynb", FIRST, f".progress/{CUT}.json"]
    assert files[FIRST]["content"] == Draft(CUT).json
    assert result["said"][0].startswith(f"Your old copy is now old/{CUT}-1.ipynb.")
    assert result["said"][1:] == [f"{FIRST} is a fresh copy."]
    assert do("fresh", FIRST, files)["changes"] == []
    files[FIRST] = saved(second)
    do("fresh", FIRST, files)
    assert [files[f"old/{CUT}-{n}.ipynb"]["content"] for n in (1, 2)] == [first.json, second.json]


def test_update_takes_an_uploaded_notebook_and_gives_advice_that_fits_the_page():
    files = {FIRST: uploaded(solved(CUT, "2").data), SECOND: uploaded(b"{")}
    assert do("reminder", "", files)["isBehind"]
    result = do("update", "", files)
    assert result["failed"]
    assert files[FIRST]["content"]["metadata"]["half_sentence"]["course"] == VERSION
    assert files[SECOND] == uploaded(b"{")
    updated, left = sorted(result["said"])
    assert updated.endswith(f"The old file is old/{CUT}-1.ipynb.")
    assert left.endswith("Workshop > Start a Notebook Again starts it again, and keeps your copy.")
    do("fresh", SECOND, files)
    assert base64.b64decode(files[f"old/{GATE}-1.ipynb"]["content"]) == b"{"
    assert not do("reminder", "", files)["isBehind"]
    (said,) = do("update", "", files)["said"]
    assert said.startswith("Your work is already on")


def test_the_zip_has_every_attempt_and_the_files_that_they_use_and_no_others():
    files = {
        FIRST: saved(Draft(CUT).write("replay", WRONG_REPLAY)),
        f"{CUT} (copy 1).ipynb": saved(Draft(CUT).write("replay", "from mine import replay")),
        "mine.py": text(answer("replay")),
        f"{GATE}_old.ipynb": saved(solved(GATE)),
        "extras/bug_hunt.ipynb": uploaded(file_of(NOTEBOOKS[6], "solutions").read_bytes()),
    }
    others = {"notes.txt": text("private"), f"old/{CUT}-1.ipynb": saved(solved(CUT))}
    wanted = {manifest.NAME, *files, *(f"{stem}.ipynb" for stem in STEMS[2:])}
    files |= others
    first, again = do("hand-in", " Zoë ", files), do("hand-in", "Zoë", files)
    assert first["download"]["name"] == "half-sentence-Zoë.zip"
    assert set(zip_of(first).namelist()) == wanted
    assert sum("written nothing" in line for line in first["said"]) == len(STEMS[2:])
    one, two = (manifest.hand_in(zip_of(each).read(manifest.NAME)) for each in (first, again))
    assert one.working_folder == two.working_folder != ""


@pytest.mark.parametrize("student", ["YOUR_ID", " "])
def test_no_zip_is_made_without_an_id(student):
    result = do("hand-in", student, {})
    assert (result["failed"], result["changes"], "download" in result) == (True, [], False)
    assert "student id" in result["said"][0]
