"""A learner who does a round of the drill in a browser, from the keyboard alone."""

import json

from harness.lessons.drill.handlers import deal
from harness.lessons.drill.practice import Round
from tests.course.lab_student import expect

ROUND = Round("retry_loop", "kept_reason", 3, is_safe=False)
HANDLER = deal(ROUND.skeleton, ROUND.fault, ROUND.seed)
RECORD = json.dumps({"version": 1, "entries": {"1": vars(ROUND)}})
DRAFT = "# begun:"


class Learner:
    def __init__(self, page):
        self.page, self.view = page, page.locator(".hs-drill:visible")

    def presses(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)

    def is_at(self, words):
        expect(self.view.locator(":focus")).to_contain_text(words)

    def sees(self, words):
        expect(self.view).to_contain_text(words, use_inner_text=True)

    def breaks_it_and_begins_a_repair(self):
        cells = self.page.locator(".jp-Cell").count()
        self.sees("Handler 1")
        self.view.get_by_role("button", name="Safe", exact=True).focus()
        self.presses("Tab", "Enter")
        self.is_at("You said not safe")
        self.presses("Tab", "Tab", "End", "Tab", "End", "Backspace", "Shift+Enter")
        self.sees("Stream 1 did not break it")
        self.presses(
            "Shift+Tab", "Shift+Tab", "Shift+Tab", "d"
        )  # To JupyterLab, d begins a delete.
        expect(self.view.get_by_role("combobox", name="Ending").nth(1)).to_be_focused()
        self.presses("Shift+Enter")
        self.is_at("You broke it")
        self.sees(f"['{HANDLER.reply[:-1]}']")
        self.presses("Tab", "Shift+Enter")
        self.sees("Not repaired yet")
        self.presses("Shift+Tab", "ControlOrMeta+End", "Enter")
        self.page.keyboard.type(DRAFT)  # It is kept, though the field is never left.
        assert "take-home" not in self.view.inner_text()
        assert self.page.locator(".jp-Cell").count() == cells

    def finishes_it(self):
        editor = self.view.get_by_role("textbox", name="Your repair")
        expect(editor).to_have_value(f"{HANDLER.faulty}\n{' ' * 8}{DRAFT}")
        editor.focus()
        self.presses("ControlOrMeta+a")
        self.page.keyboard.insert_text(HANDLER.safe)
        self.presses("Tab", "Enter")
        self.is_at(HANDLER.fault.name)
        self.sees("not safe to stop")
        self.presses("Tab", "Enter")
        self.is_at("Handler 2")
        expect(self.view.locator(".hs-record")).to_contain_text(HANDLER.fault.name)
