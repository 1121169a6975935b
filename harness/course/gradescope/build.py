"""`gradescope`: pack this kit, with its course as last released, as a Gradescope autograder."""

import sys
from collections.abc import Iterator
from importlib.metadata import packages_distributions, version
from pathlib import Path

from harness.lessons.loading import imported, library_name
from harness.notebook.ipynb import read_file
from harness.notebook.names import parsed
from harness.notebook.outline import GRADED, PACKAGE, VERSION, file_of, material
from harness.system.files import write_whole, zipped

# What scoring imports, and then what the tasks offer to a student's answer.
LIBRARIES = (
    *("ipykernel", "jinja2", "markdown-it-py", "psutil", "pyyaml", "rich"),
    *("httpx2", "ipywidgets", "jiter", "jsonschema", "openai", "pydantic"),
)
SCRIPTS = ("setup.sh", "run_autograder")


def build_autograder(out: Path) -> int:
    if out.suffix.lower() != ".zip" or out.is_dir():
        raise ValueError(f"{out} cannot be the autograder. Name a file, such as autograder.zip.")
    files = dict(_package())
    for name in SCRIPTS:  # An editor on Windows may have changed their line ends.
        files[name] = Path(__file__).with_name(name).read_bytes().replace(b"\r\n", b"\n")
    files["python-version"] = "{}.{}\n".format(*sys.version_info).encode("ascii")
    files["pins.txt"] = pins = material("requirements.txt").read_bytes()
    libraries = sorted({*LIBRARIES, *_imported(pins.decode("utf-8"))})
    files["libraries.txt"] = "".join(f"{each}\n" for each in libraries).encode("utf-8")
    write_whole(out, zipped(sorted(files.items()), programs=SCRIPTS))
    points = sum(notebook.points for notebook in GRADED)
    print(f"Wrote {out}, for version {VERSION} of the course.")
    print(f"Upload it to a programming assignment with {points} autograder points.")
    return 0


def _package() -> Iterator[tuple[str, bytes]]:
    """The package's files, laid out as in a wheel."""
    folders = {f"harness/material/{name}": material(name) for name in ("notebooks", "solutions")}
    for place, folder in {"harness": PACKAGE, **folders}.items():
        for path in filter(Path.is_file, folder.rglob("*")):
            parts = path.relative_to(folder).parts
            if not any(part.startswith(".") or part == "__pycache__" for part in parts):
                yield "/".join((place, *parts)), path.read_bytes()


def _imported(pins: str) -> Iterator[str]:
    """The libraries that the tasks import. One that the kit does not pin is as installed here."""
    code = [path.read_text("utf-8") for path in (PACKAGE / "lessons" / "tasks").rglob("*.py")]
    for notebook in GRADED:
        code += read_file(file_of(notebook, "solutions")).code.values()
    providers = packages_distributions()
    modules = {name for tree in map(parsed, code) if tree for name in imported(tree)}
    for module in modules - {"harness", *sys.stdlib_module_names}:
        for library in providers.get(module, ()):
            name = library_name(library)
            yield name if f"\n{name}==" in pins else f"{name}=={version(library)}"
