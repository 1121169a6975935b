"""The whole workshop in Chromium, from the README's command, with a stop in the middle."""

import subprocess

import pytest

from harness.notebook.outline import GRADED
from harness.views.picture import NOT_LIVE
from tests.course.lab_server import BARE_PYTHON, at_home, checkout, workshop
from tests.course.lab_student import Student, expect, sees, unfolds_help
from tests.processes import send, wait_for

pytestmark = [pytest.mark.slow, pytest.mark.shipped_course]

WRONG = (
    "def replay(payload, cut_at, size=5):\n"
    "    return [payload[i:i + size] for i in range(0, cut_at, size)]"
)


def before_the_break(ada):
    report, picture = ada.cell("replay_check"), ada.cell("01-map")
    ada.run_all()
    sees(report, "replay: not attempted", "0 of 100 points")
    ada.write("replay", WRONG)
    ada.run_all()
    sees(report, "Overshooting the cut", "list(replay('abcde', 1, size=2))", "○ replay")
    expect(ada.panel).not_to_contain_text("Traceback")
    unfolds_help(ada.page, report, "min(i + size")
    wait_for(lambda: ada.page.keyboard.press("ControlOrMeta+s") or "Overshoot" in str(ada.saved()))
    ada.page.reload()
    ada.arrives_at(GRADED[0])
    report, picture = ada.cell("replay_check"), ada.cell("01-map")
    report.scroll_into_view_if_needed()
    unfolds_help(ada.page, report, "min(i + size")

    ada.solves(10)
    sees(picture, "Cut 27")
    for cut in (28, 29):
        picture.get_by_role("slider").press("ArrowRight")
        sees(picture, f"Cut {cut}")
    ada.saves("Cut 29: ")
    assert ada.pictures(live=True) == 3

    ada.follows_the_link()
    ada.solves(35)
    ada.saves()


def after_the_break(ada):
    report, picture = ada.cell("replay_check"), ada.cell("01-map")
    assert ada.pictures(live=False) == 3
    sees(ada.prediction, "You chose A", "✓ Right")
    sees(picture, "Cut 29", "('alice', 125)")

    ada.run(report)  # Before any other cell.
    sees(report, "replay: not defined", "Run the cell that defines it")
    sees(report, "35 of 100 points", "1: ✓ replay 2: ✓ gate ✓ save 3: ○ sweep")
    ada.run(picture)
    sees(picture, "This cell needs", "Run All Above")
    expect(ada.panel).not_to_contain_text("Traceback")
    ada.run_all()
    expect(picture.get_by_role("slider")).to_be_visible()
    sees(ada.prediction, "You chose A")
    expect(ada.prediction).not_to_contain_text(NOT_LIVE)
    ada.saves("checks pass")

    ada.page.locator(".jp-DirListing-item", has_text=GRADED[1].path.name).dblclick()
    ada.arrives_at(GRADED[1])
    assert ada.pictures(live=False) >= 2
    for points in (60, 85, 100):
        ada.follows_the_link()
        ada.solves(points)
        ada.saves()
        assert ada.pictures(live=True) >= 1
        sees(ada.cell("setup"), "Using your StreamGate")
    sees(ada.cell("setup"), "Using your sweep")
    sees(ada.cell("live"), "your code saved it once")
    sees(ada.last_check, "10 of 10 done", "hand them in")


def test_the_whole_workshop_with_a_restart_in_the_middle(browser, tmp_path):
    env = at_home(tmp_path)  # Where Jupyter notes which notebooks it trusts.
    for part in (before_the_break, after_the_break):
        with workshop(env=env, keep_work=part is after_the_break) as lab:
            ada = Student(browser, lab)
            part(ada)
            ada.page.close()
            send(lab.process, "SIGINT")
            assert lab.process.wait(120) == 0

    def journal():
        files = (path for path in (lab.folder / ".progress").rglob("*") if path.is_file())
        return {file.name: file.read_bytes() for file in files}

    before = journal()
    command = [BARE_PYTHON, "workshop.py", "hand-in", "--student", "ada"]
    said = subprocess.check_output(command, cwd=checkout(), encoding="utf-8", timeout=600)
    assert "Score: 100 / 100" in said
    assert "Packed 5 of 5" in said
    after = journal()
    assert after.pop("folder-id")
    assert after == before
