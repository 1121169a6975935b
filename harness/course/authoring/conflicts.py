"""Find what a merge left unresolved. This imports none of the files that it looks at."""

import re
from pathlib import Path

REGION = re.compile(r"(?s)<!-- release: ([^\n]*?) -->(.*?)<!-- /release -->")
MARKER = re.compile(r"(?m)^(<{7}|>{7})( |$)")
READ = {
    ".": ("*.toml", "*.md", "requirements.txt"),
    "docs": ("**/*.md",),
    "slides": ("*.md", "*.css", "**/*.svg"),
    "solutions": ("**/*",),
    "notebooks": ("**/*.ipynb",),
    "harness": ("**/*",),
}


def refuse_conflicts(root: Path = Path(__file__).parents[3]) -> None:
    """A conflict inside one of our tables is passed over, since `release` writes those afresh."""
    if not (root / "course.toml").is_file():  # An installed package is nobody's clone.
        return
    paths = (path for top in READ for each in READ[top] for path in (root / top).glob(each))
    found = [
        f"  {path.relative_to(root).as_posix()}"
        for path in sorted(filter(Path.is_file, paths))
        if not {"__pycache__", ".ipynb_checkpoints"}.intersection(path.parts)
        and MARKER.search(REGION.sub("", path.read_text("utf-8-sig", "replace")))
    ]
    if found:
        lines = (
            "These files have a merge conflict, between <<<<<<< and >>>>>>>:",
            *found,
            'Nothing was written. To keep your course, follow "Pull a newer kit" in docs/tasks.md.',
            "`git merge --abort` undoes the merge.",
        )
        raise ValueError("\n".join(lines))
