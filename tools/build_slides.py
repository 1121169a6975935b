"""Rebuild the pictures, the deck and the printed run sheet: python tools/build_slides.py

Only the deck needs Node.js and a network, and only when what it is made from has changed.
"""

import hashlib
import re
import shutil
import subprocess
import sys
from base64 import b64encode
from pathlib import Path

from markdown_it import MarkdownIt
from slide_pictures import PICTURES

ROOT = Path(__file__).resolve().parent.parent
MARP = "@marp-team/marp-cli@4.5.1"
SOURCES = ("deck.md", "theme.css", "marp.json", "NOTICES.txt")
RUN_SHEET = """<!doctype html>
<!-- Made from docs/teaching.md by tools/build_slides.py. -->
<html lang="en"><meta charset="utf-8"><title>Run sheet</title>
<style>
@page { margin: 12mm; }
body { max-width: 190mm; margin: auto; font: 9.5pt/1.25 Arial, "Liberation Sans", sans-serif; }
h2, p { margin: 5pt 0; }
table { width: 100%; border-collapse: collapse; }
th, td { padding: 2pt 4pt; border-top: 0.5pt solid #aaa; text-align: left; vertical-align: top; }
td:nth-child(-n + 2) { white-space: nowrap; }
tr:has(td:first-child strong) { border-top: 1.5pt solid #000; }
code { font: 9pt Menlo, Consolas, "Liberation Mono", monospace; }
</style>
"""


def generated(root: Path) -> dict[Path, str]:
    """Each file that Python alone can make, and what it should hold."""
    files = {root / f"slides/pictures/{name}.svg": draw() for name, draw in PICTURES.items()}
    guide = (root / "docs/teaching.md").read_text(encoding="utf-8")
    sheet = "## Run sheet\n" + guide.partition("\n## Run sheet\n")[2].partition("\n## ")[0]
    files[root / "slides/run-sheet.html"] = RUN_SHEET + MarkdownIt().enable("table").render(sheet)
    return files


def stamp(slides: Path) -> str:
    """A line for the deck, which changes whenever anything that it is made from does."""
    paths = [slides / name for name in SOURCES] + sorted(slides.glob("pictures/*.svg"))
    texts = [MARP, *(path.read_text(encoding="utf-8") for path in paths)]
    digest = hashlib.sha256("\0".join(texts).encode("utf-8")).hexdigest()
    return f"<!-- Made by tools/build_slides.py from sources with the SHA-256 {digest} -->"


def deck_is_fresh(slides: Path) -> bool:
    deck = slides / "deck.html"
    return deck.is_file() and stamp(slides) in deck.read_text(encoding="utf-8")


def build_deck(slides: Path) -> str:
    """Marp's page, with the pictures and the licence notices inside, so that it is one file."""
    npx = shutil.which("npx")
    if not npx:
        raise OSError("Rebuilding the deck needs Node.js 18 or newer: there is no npx on PATH.")
    command = [npx, "--yes", MARP, "--no-stdin", "--config-file", "marp.json", "deck.md", "-o", "-"]
    marp = subprocess.run(command, cwd=slides, capture_output=True, encoding="utf-8", check=False)
    if marp.returncode:
        raise OSError(f"Marp failed, so the deck is unchanged:\n{marp.stderr}")

    def embed(image: re.Match[str]) -> str:
        svg = (slides / image[1]).read_text(encoding="utf-8")
        alt = svg.partition("<title>")[2].partition("</title>")[0] or image[2]
        data = b64encode(svg.encode("utf-8")).decode("ascii")
        return f'<img src="data:image/svg+xml;base64,{data}" alt="{alt}"'

    page = re.sub(r'<img src="(pictures/[^"]+\.svg)" alt="([^"]*)"', embed, marp.stdout)
    page = re.sub(r"(/\*!! License:) \S+", r"\1 see the end of this file", page)
    notices = (slides / "NOTICES.txt").read_text(encoding="utf-8")
    return f"{page.rstrip()}\n<!--\n{notices}-->\n{stamp(slides)}\n"


def main(root: Path) -> None:
    def write(path: Path, content: str) -> None:
        path.write_text(content, encoding="utf-8", newline="\n")
        print(f"wrote {path.relative_to(root).as_posix()}")

    for path, content in generated(root).items():
        if not path.is_file() or path.read_text(encoding="utf-8") != content:
            write(path, content)
    if not deck_is_fresh(root / "slides"):
        write(root / "slides/deck.html", build_deck(root / "slides"))
    print("slides/ is up to date.")


if __name__ == "__main__":
    try:
        main(ROOT)
    except (ValueError, OSError) as error:
        sys.exit(f"Error: {error}")
