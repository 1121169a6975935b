"""Draws docs/cut-map.png: the ticket's handler at every cut of a transfer.

It is not Alice's transfer, whose map would answer the first prediction. Run it with the
contributors' tools installed, and Chromium on PATH.
"""

import shutil
from pathlib import Path

from playwright.sync_api import sync_playwright
from slide_data import run_cells

from harness.views import save_map

TRANSFER = '{"to": "bob", "amount": 750}'
OUT = Path(__file__).resolve().parent.parent / "docs" / "cut-map.png"


def main() -> None:
    picture = save_map(run_cells(1, "01-handler")["ticket_save"], TRANSFER)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 900, "height": 600}, device_scale_factor=1.5)
        page.set_content(f'<body style="font-family:sans-serif">{picture.html}')
        page.locator(".hs-view").screenshot(path=OUT)


if __name__ == "__main__":
    main()
