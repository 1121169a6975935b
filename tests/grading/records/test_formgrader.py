"""The real nbgrader, and its formgrader in a real browser, on a course that `grade` made."""

import csv
import os
import shutil
import subprocess
import sys
import zipfile
from collections import Counter
from contextlib import contextmanager

import pytest

from harness.grading.uploads import manifest
from tests.grading.notebooks import (
    CUT,
    LIVE,
    SCRIPT,
    WRONG_REPLAY,
    Draft,
    grade,
    gradebook,
    read_grades,
    snapshot,
    solved,
    write_tree,
    zipped,
)
from tests.processes import jupyter_info

pytestmark = [pytest.mark.slow, pytest.mark.shipped_course, pytest.mark.usefixtures("warm")]
TOKEN = "only-for-this-test"
WITHOUT_HARNESS = """
import sys
sys.modules["harness"] = None
sys.modules["rfc3987_syntax"] = None  # It takes two seconds to import.
from nbgrader.apps.nbgraderapp import main
main()
"""
OWN_SETTING = b"c.ExecutePreprocessor.timeout = 77\n"


@pytest.fixture
def course(tmp_path):
    draft = Draft(CUT).write(
        "replay", f"{WRONG_REPLAY}\nprint({SCRIPT!r})\nraise OSError({SCRIPT!r})"
    )
    draft.insert(
        f"</pre>\n\n{SCRIPT}\n\n[link](javascript:alert(1))", after="replay", kind="markdown"
    )
    draft.insert(SCRIPT, after="replay", kind="raw").insert(f"%%html\n{SCRIPT}", after="replay")
    draft.cell("replay")["metadata"]["tags"] = [f'">{SCRIPT}']
    draft.cell("replay")["id"] = f'">{SCRIPT}'
    hand_in = zipped({manifest.NAME: manifest.write(SCRIPT), "a.ipynb": draft.data})
    grade(write_tree(tmp_path / "in", {"a.zip": hand_in}), tmp_path / "out")
    return tmp_path / "out"


@pytest.fixture
def formgrader(browser, course, tmp_path):
    with serving(course, tmp_path) as url:
        yield url


@contextmanager
def serving(course, tmp_path):
    home = tmp_path / "jupyter"
    env = os.environ | {f"JUPYTER_{name}_DIR": str(home) for name in ("RUNTIME", "CONFIG", "DATA")}
    options = [
        "--no-browser",
        "--allow-root",
        "--ip=127.0.0.1",
        f"--IdentityProvider.token={TOKEN}",
    ]
    command = [sys.executable, "-m", "jupyterlab", "--port=0", *options]
    with subprocess.Popen(command, cwd=course, env=env) as server:
        try:
            yield jupyter_info(server, home, 240)["url"] + "formgrader"
        finally:
            server.kill()


def new_page(browser):
    page = browser.new_page()
    page.set_default_timeout(120_000)
    page.route(lambda url: "//127.0.0.1:" not in url, lambda route: route.abort())
    return page


def test_marks_and_comments_made_in_formgrader_reach_the_csv(browser, course, formgrader):
    page = new_page(browser)
    page.goto(f"{formgrader}/gradebook?token={TOKEN}")
    for link in ("workshop", CUT, "Submission #1"):
        page.get_by_role("link", name=link).first.click()
    page.wait_for_function("window.formgrader?.grades?.loaded && formgrader.comments.loaded")
    assert page.locator("#replay_check").get_attribute("placeholder") == "0"
    assert page.inner_text("#notebook").count(SCRIPT) >= 5
    assert page.locator("#notebook script, #notebook img, a[href^=javascript]").count() == 0
    assert page.evaluate("window.attacked") is None
    for field, text in (("#replay_check", "7"), ("#replay-comment", "Mind the last piece.")):
        with page.expect_response(lambda response: response.request.method == "PUT"):
            page.fill(field, text)
            page.locator(field).blur()

    late = ("quillada_4101_90017_", "Zoë O'Brien_7302_assignsubmission_file/", "प्रिया/")
    grade(write_tree(course.with_name("in"), {f"{each}a.ipynb": b"" for each in late}), course)
    page.goto(f"{formgrader}/manage_students")
    page.get_by_role("link", name="quillada").wait_for()
    names = {each.strip(" ,") for each in page.locator("td.name").all_inner_texts()}
    assert names >= {"quillada", "O'Brien, Zoë", "प्रिया"}
    assert "प्रिया" in page.locator("td.id").all_inner_texts()
    assert "None" not in page.inner_text("table")

    row = read_grades(course)[SCRIPT]
    assert row["score"] == "7"
    assert "Mind the last piece." in row["notes"]
    for path in (
        course / "report.html",
        course / read_grades(course, "roster.csv")[SCRIPT]["feedback"],
    ):
        page.unroute_all()
        page.goto(path.as_uri())
        assert SCRIPT in page.inner_text("body")
        assert page.evaluate("window.attacked") is None


def upgraded(root, release, folder, students):
    """A release's results, with an instructor's own setting, after the next `grade`."""
    out = folder / "out"
    with zipfile.ZipFile(root / "tests" / "promises" / release / "graded.zip") as archive:
        archive.extractall(out)
    with (out / "nbgrader_config.py").open("ab") as config:
        config.write(OWN_SETTING)
    with gradebook(out) as book:  # It is left behind if that notebook changes version.
        book.find_grade("live_pieces_check", LIVE, "workshop", "ada").manual_score = 12
        book.db.commit()
    grade(write_tree(folder / "in", students), out)
    return out


@pytest.fixture(scope="module")
def mixed(root, tmp_path_factory):
    """Zoë is on version 1, and bo on the current one. ada has notebooks of both."""
    folder = tmp_path_factory.mktemp("mixed")
    leaves_a_trace = solved(CUT).append("replay", f"open({str(folder / 'ran')!r}, 'w').close()")
    students = {"ada": {"a.ipynb": solved(LIVE).data}, "bo": {"a.ipynb": leaves_a_trace.data}}
    out = upgraded(root, "6447199", folder, students)
    (folder / "ran").unlink(missing_ok=True)  # Where `grade` has no sandbox.
    return out


def nbgrader(folder, typed):
    command = [sys.executable, "-X", "utf8", "-c", WITHOUT_HARNESS, *typed.split()]
    return subprocess.run(command, cwd=folder, capture_output=True, encoding="utf-8")


def table(page, url, *columns):
    page.goto(url)
    page.locator(f"td.{columns[-1]}", has_text="/").first.wait_for()
    texts = (page.locator(f"td.{each}").all_inner_texts() for each in columns)
    return dict(zip(*texts, strict=True))


def test_formgrader_has_true_totals_and_its_buttons_change_nothing(browser, mixed, tmp_path):
    before, page = snapshot(mixed), new_page(browser)
    with serving(mixed, tmp_path) as url:
        totals = table(page, f"{url}/manage_students?token={TOKEN}", "id", "score")
        assert totals == {"ada": "81.5 / 100", "Zoë": "25 / 100", "bo": "10 / 100"}
        assert totals == {
            student: "{score} / {max_score}".format(**row)
            for student, row in read_grades(mixed).items()
        }
        adas = table(page, f"{url}/manage_students/ada", "name", "score")
        assert adas == {"workshop": "66.5 / 85", "workshop-v3": "15 / 15"}
        averages = table(page, f"{url}/gradebook", "name", "score")
        assert averages == {"workshop": "49.46 / 100", "workshop-v3": "21.74 / 100"}
        listed = table(page, f"{url}/manage_submissions/workshop", "student-id", "score")
        assert listed == {"ada": "66.5 / 85", "Zoë": "25 / 100"}

        for where, button in (
            ("manage_submissions/workshop-v3", "autograde"),
            ("manage_submissions/workshop", "generate-feedback"),
            ("manage_assignments", "assign"),
        ):
            page.goto(f"{url}/{where}")
            page.locator(f"td.{button} a").last.click()
            page.locator("#error-modal", has_text="Run `grade` again instead.").wait_for()
        validated = page.request.post(
            url.replace("formgrader", "assignments/validate"),
            params={"token": TOKEN, "path": f"submitted/bo/workshop-v3/{CUT}.ipynb"},
        )
        assert "Run `half-sentence grade` instead." in validated.json()["value"]
    assert snapshot(mixed) == before
    assert not mixed.with_name("ran").exists()


@pytest.mark.parametrize(
    "typed",
    [
        "autograde workshop-v3 --force",
        "generate_feedback work*",
        "generate_assignment ./workshop --force",
        "zip_collect workshop --force",
        pytest.param("collect workshop --update", marks=pytest.mark.posix),
        "validate attempts/*.ipynb",
        "update .",
        "db assignment remove workshop --force",
        "db student remove ada --force",
        "export --to grades.csv",
    ],
)
def test_nbgrader_refuses_to_run_or_change_our_files(mixed, typed):
    before, done = snapshot(mixed), nbgrader(mixed, typed)
    assert done.returncode == 1
    assert "Run `grade` again instead." in done.stderr
    assert snapshot(mixed) == before
    assert not mixed.with_name("ran").exists()


def test_a_mistake_in_the_config_lets_no_code_run(mixed, tmp_path):
    out = shutil.copytree(mixed, tmp_path / "out")
    config = out / "nbgrader_config.py"
    config.write_bytes(config.read_bytes() + b"misspelt\n")
    assert "Run `grade` again instead." in nbgrader(out, "autograde workshop-v3 --force").stderr
    config.write_bytes(config.read_bytes() + b"(\n")
    assert "No such kernel" in nbgrader(out, "autograde workshop-v3 --force --student bo").stderr
    assert not mixed.with_name("ran").exists()
    with pytest.raises(ValueError, match=r"nbgrader_config\.py has a mistake"):
        grade(mixed.with_name("in"), out)


def test_an_instructors_own_setting_and_assignment_still_work(root, tmp_path):
    out = upgraded(root, "ce51206", tmp_path, {"bo": {"a.ipynb": solved(CUT).data}})
    config = (out / "nbgrader_config.py").read_bytes()
    assert config.endswith(OWN_SETTING)
    grade(tmp_path / "in", out)
    assert (out / "nbgrader_config.py").read_bytes() == config
    assert nbgrader(tmp_path, "autograde workshop --force --course-dir out").returncode == 1

    essay = Draft(CUT, "solutions")
    essay.json["cells"] = [essay.write("replay_check", "assert True").cell("replay_check")]
    for step in ("source", "submitted/bo"):
        write_tree(out / step, {"workshop-notes/essay.ipynb": essay.data})
    sheet = (out / "grades.csv").read_bytes()
    for typed in ("generate_assignment workshop-notes", "autograde workshop-notes", "export"):
        done = nbgrader(out, typed)
        assert done.returncode == 0, done.stderr
    assert (out / "grades.csv").read_bytes() == sheet

    scores, maxima = Counter(), Counter()
    with (out / "nbgrader_grades.csv").open(encoding="utf-8") as export:
        for row in csv.DictReader(export):
            scores[row["student_id"]] += float(row["score"])
            maxima[row["student_id"]] += float(row["max_score"])
    ours = {student: float(row["score"]) for student, row in read_grades(out).items()}
    assert scores == ours | {"bo": 10 + 10}
    assert maxima == dict.fromkeys(ours, 100 + 10)
