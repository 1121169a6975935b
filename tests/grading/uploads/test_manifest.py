"""What a hand-in says of itself. A student can edit it, so no field is trusted."""

import json

import pytest

from harness.grading.uploads import manifest
from harness.grading.uploads.manifest import HandIn


def edited(**fields):
    return json.dumps({"version": 1, "student": "ada"} | fields).encode()


def test_a_hand_in_shows_its_working_folder_and_a_released_kit_still_reads_it():
    data = manifest.write("ada", working_folder="3fa2c1")
    assert manifest.hand_in(data).working_folder == "3fa2c1"
    assert json.loads(data)["version"] == 1


def test_a_working_folder_that_could_not_be_read_back_is_refused():
    with pytest.raises(ValueError, match="working folder"):
        manifest.write("ada", working_folder="two words")


def test_the_time_is_in_utc():
    data = edited(made="2026-03-02T01:05:09.5+02:00")
    assert manifest.hand_in(data) == HandIn("ada", "2026-03-01T23:05:09")


@pytest.mark.parametrize("bad", [None, 7, [], "<b>", "x" * 65, "0001-01-01T00:00+09:00", "\ud800"])
def test_a_bad_field_is_left_empty(bad):
    assert manifest.hand_in(edited(made=bad, working_folder=bad)) == HandIn("ada")


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b'{"version": 2}', "newer"),
        (b"[]", "damaged"),
        (b'{"\xff"}', "damaged"),
        (edited(student=7), "damaged"),
        (edited(student="a\nb"), "printable"),
    ],
)
def test_a_bad_manifest_is_named(data, cause):
    with pytest.raises(ValueError, match=cause):
        manifest.hand_in(data)


@pytest.mark.parametrize("field", [None, 7, ["a.py"], {"a.py": ""}, {"a.py": "\ud800"}])
def test_a_bad_list_of_files_that_were_left_out_is_passed_over(field):
    data = json.dumps({"version": 1, "student": "ada", "left_out": field}).encode()
    assert manifest.left_out(data) == {}
