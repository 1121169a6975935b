"""The board and the Help bar in Chromium, each through a restart of its server."""

import pytest

from harness.room.records import HELP, Record
from tests.course.lab_server import start
from tests.course.lab_student import Student, expect, sees
from tests.room.rooms import Sender, running_room

pytestmark = [pytest.mark.slow, pytest.mark.shipped_course]


def test_the_instructor_runs_a_class_through_a_restart(browser, tmp_path):
    laptop = browser.new_context(viewport={"width": 1280, "height": 720})
    board, stranger = laptop.new_page(), browser.new_page()
    with running_room(tmp_path) as room:
        board.goto(room.board)
        with laptop.expect_page() as opened:
            board.get_by_role("link", name="Projector view").click()
        screen, ada = opened.value, Sender(room.join, "<img src=x onerror=alert(1)>")
        stranger.goto(room.screen)
        ada.send({"vote-cut": Record(done_at=1.0, result="B")})
        board.locator("#everyone").get_by_text(ada.name).wait_for()
        assert board.locator("img").count() == 0

        screen.get_by_text("1 of 1 have voted").wait_for()
        assert screen.locator("#votes .track").count() == 0
        assert stranger.locator("button:visible").count() == 0
        screen.get_by_role("button", name="Reveal the votes").click()
        stranger.get_by_text("✓ Right").wait_for()
        board.get_by_role("button", name="Start the clock").click()
        screen.get_by_text("Minute 0 of 90.").wait_for()
        board.get_by_text("Correct the clock").click()
        board.get_by_label("It is minute").fill("14")
        board.get_by_role("button", name="Set", exact=True).click()
        board.get_by_text("Make commit_once homework.").wait_for()
        assert screen.evaluate("document.documentElement.scrollHeight") <= 720

        room.kill()
        screen.get_by_text("this page is out of date").wait_for()
    with running_room(tmp_path):
        ada.send({"task-replay": Record(done_at=2.0, result="passed")})
        screen.get_by_text("✓ Ready to move on").wait_for()
        assert screen.get_by_role("alert").is_hidden()


def test_a_double_tap_acts_once_and_new_class_reaches_the_projector(browser, tmp_path):
    def taps_twice(button):
        """The second comes once the room has acted, and the page could have been drawn again."""
        button.scroll_into_view_if_needed()
        button.evaluate("""async (button) => {
            const { x, y } = button.getBoundingClientRect();
            const tap = () => document.elementFromPoint(x + 9, y + 9).click();
            const then = performance.now();
            performance.now = () => then + 500;  // However busy this machine is.
            tap();
            performance.now = () => then + 1000;
            await new Promise((done) => setTimeout(done, 700));
            tap();
            delete performance.now;
        }""")

    board, screen = browser.new_page(viewport={"width": 375, "height": 700}), browser.new_page()
    with running_room(tmp_path) as room:
        for name in ("Ada", "Bo"):
            Sender(room.join, name).send({HELP: Record(result="asked")})
        room.press("start")
        board.goto(room.board)
        screen.goto(room.screen)
        taps_twice(board.get_by_role("button", name="Helped").first)
        taps_twice(board.get_by_role("button", name="gate ›"))
        board.get_by_role("button", name="save ›").wait_for()
        board.get_by_text("Asked for help: 1").wait_for()
        assert screen.locator("#share .figure code").inner_text() != "save"

        screen.get_by_text("0 of 2 have passed").wait_for()
        board.get_by_text("New class").click()
        board.get_by_role("button", name="End this class").click()
        screen.get_by_text("0 of 0 have passed").wait_for()
        board.get_by_role("button", name="Start the clock").wait_for()
        assert board.evaluate("document.documentElement.scrollWidth") <= 375


def test_a_call_that_another_helper_takes_keeps_its_place_for_a_moment(browser, tmp_path):
    board = browser.new_page()
    with running_room(tmp_path) as room:
        for name in ("Ada", "Bo"):
            Sender(room.join, name).send({HELP: Record(result="asked")})
        room.shows("Asked for help: 2")
        board.goto(room.board)
        board.evaluate("void (performance.now = () => 1e6)")  # The moment lasts until we end it.
        room.press(room.button("helped"))
        board.locator("#waiting li:first-child", has_text="Ada").locator(":disabled").wait_for()
        board.evaluate("void (performance.now = () => 2e6)")
        board.locator("#waiting li:first-child", has_text="Bo").locator(":enabled").wait_for()


def test_the_help_bar_shows_only_while_it_works(browser, tmp_path):
    arguments = (tmp_path / "work", "--no-browser", "--port", "0")
    with running_room(tmp_path) as room:
        with start(*arguments) as lab:
            ada = Student(browser, lab)
            ada.run_all()
            ada.page.get_by_label("Join link").fill(room.join)
            ada.page.get_by_label("Your name").fill("Ada")
            ada.page.get_by_role("button", name="Join", exact=True).click()
            ada.prediction.locator(".hs-choice button").first.click()
            sees(ada.prediction, "You chose A")
            ada.run(ada.last_check)
            sees(ada.last_check, "You are in the room as Ada.")
            ada.saves("hs-above-widgets")
            ada.page.close()

        with start(*arguments) as lab:
            ada = Student(browser, lab)
            sees(ada.last_check, "replay: not attempted")
            expect(ada.last_check.get_by_text("Error displaying widget")).to_have_count(1)
            assert "widget" not in ada.last_check.inner_text()
            ada.run(ada.last_check)
            ada.last_check.get_by_role("button", name="Help").click()
            room.shows("Ada waiting", "waiting")
            room.press(room.button("helped"))
            sees(ada.last_check, "A helper has taken your call.")

            room.press(room.button("new"))
            ada.run_all()
            ada.page.get_by_text("That class has ended.").first.wait_for()
            ada.page.get_by_role("button", name="Join", exact=True).click()
            room.shows("Everyone: 1")
