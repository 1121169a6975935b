"""Draws docs/room.png: the projector's and the helpers' views of the simulated class.

Run it with the contributors' tools installed, and Chromium on PATH.
"""

import shutil
from html import escape
from pathlib import Path

from playwright.sync_api import sync_playwright

from harness.room.board.drawing import SCRIPT, Pages
from harness.room.board.simulation import SimulatedClass
from harness.room.board.state import Room

MINUTE = 33
OUT = Path(__file__).resolve().parent.parent / "docs" / "room.png"
FRAME = '<iframe style="width:{}px;height:720px;border:1px solid #57606a" srcdoc="{}"></iframe>'


def main() -> None:
    room, start = Room(), 1e9
    SimulatedClass(room, start).play_until(now := start + 60 * MINUTE)
    room.lesson.revealed.append("newline")
    pages = Pages(room, lambda: now, "http://192.168.1.20:8643/bcdf-2345", simulated=True)
    screen, helpers = (pages.page(name).replace(SCRIPT, "") for name in ("screen", "helpers"))
    helpers = helpers.replace('class="helpers"', 'class="helpers in-control"')  # as its script does
    both = FRAME.format(1180, escape(screen)) + FRAME.format(375, escape(helpers))
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1595, "height": 738})
        page.set_content(f'<body style="display:flex;gap:20px">{both}')
        page.screenshot(path=OUT)


if __name__ == "__main__":
    main()
