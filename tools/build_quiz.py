"""Write the transfer quiz's two forms and its key: python tools/build_quiz.py"""

import tomllib
from pathlib import Path

from jinja2 import Environment
from markupsafe import Markup

from harness.views.picture import prose

HERE = Path(__file__).resolve().parent
SLIDES = HERE.parent / "slides"
FORMS = tomllib.loads((SLIDES / "quiz.toml").read_text(encoding="utf-8"))


def pages() -> dict[Path, str]:
    environment = Environment(autoescape=True, trim_blocks=True)
    environment.filters |= {"prose": lambda text: Markup(prose(text)), "python": repr}
    page = environment.from_string((HERE / "quiz.html").read_text(encoding="utf-8"))
    totals = {sum(3 if "lines" in item else 1 for item in form) for form in FORMS.values()}
    if len(totals) != 1:
        raise ValueError("The forms must have the same number of points, to be compared.")
    page.globals["points"] = totals.pop()
    return {
        SLIDES / f"quiz-{name.lower()}.html": page.render(title=f"Quiz, form {name}", items=form)
        for name, form in FORMS.items()
    } | {SLIDES / "quiz-key.html": page.render(title="Quiz: the key", forms=FORMS)}


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text, encoding="utf-8", newline="\n")
