"""Draws docs/room.png: the projector's and the helpers' views of the simulated class.

Run it with the contributors' tools installed, and Chromium on PATH.
"""

import shutil
from html import escape
from pathlib import Path

from playwright.sync_api import sync_playwright

from harness.room.board.command import play
from harness.room.board.drawing import SCRIPT, Pages
from harness.room.board.file import RoomFile

MINUTE = 33
PRESSES = {11: "task gate", 25: "task save", 27: "reveal newline"}  # by their minutes
OUT = Path(__file__).resolve().parent.parent / "docs" / "room.png"
FRAME = '<iframe style="width:{}px;height:720px;border:1px solid #57606a" srcdoc="{}"></iframe>'


def main() -> None:
    file, start = RoomFile(None), 1e9
    play(file.room, start)
    for minute, button in PRESSES.items():
        file.room.press(button, start + 60 * minute)
    play(file.room, now := start + 60 * MINUTE)
    pages = Pages(file, lambda: now, "http://192.168.1.20:8643/bcdf-2345", simulated=True)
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
