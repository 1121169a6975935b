"""A student's first ten minutes, in Chromium, from the README's command."""

import pytest

from tests.course.lab_server import workshop

pytestmark = pytest.mark.slow

SIGNATURE = "def replay(payload, cut_at, size=5):\n"
WRONG = SIGNATURE + "    return [payload[i:i + size] for i in range(0, cut_at, size)]"
RIGHT = SIGNATURE + "    return [payload[i:min(i + size, cut_at)] for i in range(0, cut_at, size)]"


def run_all(page):
    page.get_by_role("menuitem", name="Run", exact=True).click()
    page.locator(".lm-Menu [data-command='runmenu:run-all']").click()


def answer(page, source):
    page.locator(".jp-CodeCell .cm-content", has_text="def replay").click()
    page.keyboard.press("ControlOrMeta+a")
    page.keyboard.insert_text(source)
    run_all(page)


def test_a_wrong_answer_is_explained_and_a_right_one_passes(browser):
    from playwright.sync_api import expect

    with workshop() as lab:
        # Tall enough for the whole notebook, since JupyterLab draws only the cells in view.
        page = browser.new_page(viewport={"width": 1280, "height": 4200})
        page.set_default_timeout(90_000)
        expect.set_options(timeout=90_000)
        page.goto(lab.url)
        expect(page.locator(".jp-StatusBar-Widget, #jp-main-statusbar")).to_contain_text("Idle")
        report = page.locator(".jp-OutputArea [role=status]", has_text="replay:")

        run_all(page)
        expect(report).to_contain_text("replay: not attempted")

        answer(page, WRONG)
        expect(report).to_contain_text("Overshooting the cut")
        expect(report).to_contain_text("list(replay('abcde', 1, size=2))")
        expect(page.locator(".jp-Notebook")).not_to_contain_text("Traceback")

        answer(page, RIGHT)
        expect(report).to_contain_text("✓ replay")
        slider = page.locator(".jp-Notebook").get_by_role("slider")
        picture = page.locator(".jp-OutputArea", has=page.get_by_role("slider"))
        expect(picture).to_contain_text("Cut 27")
        slider.focus()
        for cut in (28, 29):
            page.keyboard.press("ArrowRight")
            expect(picture).to_contain_text(f"Cut {cut}")
        expect(picture).to_contain_text("('alice', 125)")
