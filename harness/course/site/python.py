"""The Python that runs in the browser: Pyodide, the pinned wheels, and this harness."""

import json
import shutil
import tarfile
import zipfile
from pathlib import Path

from harness.course.site.downloads import sha256
from harness.course.workspace import files_under
from harness.notebook.outline import NOTEBOOKS, PACKAGE, material
from harness.system.files import move

LOCK = "pyodide-lock.json"
RUNTIME_FILES = ("pyodide.mjs", "pyodide.asm.mjs", "pyodide.asm.wasm", "python_stdlib.zip", LOCK)
NO_USE_HERE = {"authoring", "board", "gradescope", "kernels", "output", "cli.py", "__main__.py"}
LEFT_OUT = {*NO_USE_HERE, "material", "__pycache__"}
HERE = Path(__file__).parent
# IPython extensions
AT_START = ["output_limits", "harness.views.guidance", "harness.room.student.in_browser"]


def assemble(folder: Path, runtime: Path, wheels: list[Path]) -> list[str]:
    """Lay out a Pyodide distribution in `folder`, and return its packages' names."""
    folder.mkdir(parents=True)
    with tarfile.open(runtime) as archive:
        for name in RUNTIME_FILES:
            member = archive.extractfile(f"package/{name}")
            assert member is not None
            (folder / name).write_bytes(member.read())
    for wheel in wheels:
        shutil.copyfile(wheel, folder / wheel.name)
    files = {**harness_files(), "output_limits.py": HERE / "output_limits.py"}
    ours = {inside: path.read_bytes() for inside, path in files.items()}
    config = json.dumps({"InteractiveShellApp": {"extensions": AT_START}})
    ours["half_sentence-0.data/data/etc/ipython/ipython_config.json"] = config.encode("utf-8")
    _write_wheel(folder, "half_sentence", ours)
    _write_wheel(folder, "rpds_py", {"rpds.py": (HERE / "rpds_stand_in.py").read_bytes()})

    # Pyodide's own list names hundreds of packages on a CDN. Ours names only what is here.
    lock = json.loads((folder / LOCK).read_bytes())
    entries = [_entry(wheel) for wheel in sorted(folder.glob("*.whl"))]
    lock["packages"] = {entry["name"]: entry for entry in entries}
    (folder / LOCK).write_text(json.dumps(lock, indent=1), encoding="utf-8")
    return list(lock["packages"])


def harness_files() -> dict[str, Path]:
    """What the notebooks and the Workshop menu use, with every version of the course."""
    files = {
        path.relative_to(PACKAGE.parent).as_posix(): path
        for path in sorted(PACKAGE.rglob("*"))
        if path.is_file()
        and not LEFT_OUT.intersection(parts := path.relative_to(PACKAGE).parts)
        and not any(part.startswith(".") for part in parts)
    }
    solved = [notebook.path for notebook in NOTEBOOKS]
    for kind, names in (("notebooks", files_under(material("notebooks"))), ("solutions", solved)):
        files |= {f"harness/material/{kind}/{n.as_posix()}": material(kind) / n for n in names}
    return files


def _write_wheel(folder: Path, name: str, files: dict[str, bytes]) -> None:
    draft = folder / "draft.zip"
    with zipfile.ZipFile(draft, "w") as wheel:
        metadata = f"Metadata-Version: 2.1\nName: {name}\nVersion: 0\n"
        contents = {**files, f"{name}-0.dist-info/METADATA": metadata.encode("utf-8")}
        for inside, data in contents.items():  # A bare ZipInfo has a fixed date.
            wheel.writestr(zipfile.ZipInfo(inside), data, zipfile.ZIP_DEFLATED)
    # The hash is in the name, so that no browser or proxy serves an older build from its cache.
    move(draft, folder / f"{name}-0-0{sha256(draft)[:12]}-py3-none-any.whl")


def _entry(wheel: Path) -> dict[str, object]:
    name, version, *_ = wheel.name.split("-")
    return {
        "name": name.lower().replace("_", "-"),
        "version": version,
        "file_name": wheel.name,
        "sha256": sha256(wheel),
        "install_dir": "site",
        "package_type": "package",
        "depends": [],  # Every package is loaded as the kernel starts.
        "imports": [],
    }
