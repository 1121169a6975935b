"""A copy of the kit, to change as an instructor would."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

from tests.course.lab_server import ROOT

PARTS = ("harness", "solutions", "notebooks", "slides", "docs")


class Kit:
    def __init__(self, root, *more):
        self.root = root
        for name in (*PARTS, *more):
            shutil.copytree(ROOT / name, root / name)
        for name in (
            "course.toml",
            "syllabus.md",
            "README.md",
            "pyproject.toml",
            "requirements.txt",
        ):
            shutil.copy(ROOT / name, root)

    def text(self, name):
        return (self.root / name).read_text(encoding="utf-8")

    def write(self, name, text):
        (self.root / name).write_text(text, encoding="utf-8", newline="\n")

    def edit(self, name, old, new):
        assert self.text(name).count(old) == 1
        self.write(name, self.text(name).replace(old, new))

    def drop(self, task):
        self.edit("course.toml", f'{{ task = "{task}"', f'# {{ task = "{task}"')

    def cells(self, name):
        cells = json.loads(self.text(name))["cells"]
        return {cell["id"]: cell | {"source": "".join(cell["source"])} for cell in cells}

    @property
    def outline(self):
        return json.loads(self.text("harness/lessons/outline.json"))

    def files(self):
        found = {}
        for folder, inside, names in os.walk(self.root):
            inside[:] = [name for name in inside if name != "__pycache__"]
            prefix = Path(folder).relative_to(self.root).as_posix()
            for name in names:
                with open(os.path.join(folder, name), "rb") as file:
                    found[f"{prefix}/{name}".removeprefix("./")] = file.read()
        return found

    def run(self, *arguments, module="harness", status=0):
        """With this copy of the package, in kernels too."""
        done = subprocess.run(
            [sys.executable, "-X", "utf8", "-m", module, *arguments],
            cwd=self.root,
            env=os.environ | {"PYTHONPATH": str(self.root)},
            capture_output=True,
            encoding="utf-8",
            timeout=600,
        )
        assert done.returncode == status, done.stdout + done.stderr
        return done.stdout + done.stderr * bool(status)
