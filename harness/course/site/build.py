"""`site`: the workshop as static files, with Python running in the student's browser."""

import json
import sys
from importlib.metadata import PackageNotFoundError, distribution
from pathlib import Path
from tempfile import TemporaryDirectory

from harness.course.invocation import plain_python
from harness.course.site import python
from harness.course.workspace import fill
from harness.lessons.progress import JOURNALS
from harness.notebook.outline import GRADED, NOTEBOOKS, versions
from harness.system.files import write_whole, writing
from harness.system.text import digest, quoted

MANIFEST = "half-sentence-site.json"  # It marks a folder as ours, and lists what we put there.
VERSION = 1
START = "START_HERE.md"
PYODIDE = "static/pyodide"
KERNEL = "@jupyterlite/pyodide-kernel-extension"
EXTENSIONS = {  # The others that are installed, such as nbgrader's, need a server.
    "jupyterlite-pyodide-kernel": KERNEL,
    "jupyterlab-widgets": "@jupyter-widgets/jupyterlab-manager",
}


def build_site(out: Path) -> int:
    """Build into `out`, which must be new, empty, or an earlier build."""
    earlier = _earlier_files(out)
    with TemporaryDirectory(prefix="half-sentence-site-", ignore_cleanup_errors=True) as scratch:
        with writing(scratch):
            built = _build(Path(scratch))
        with writing(out):
            size = _publish(built, out, earlier)
    print(f"Built {len(NOTEBOOKS)} notebooks into {out} ({size / 1e6:.0f} MB).")
    print("Put that folder on any static host. To try it here, run")
    print(f"  {plain_python()} -m http.server --bind 127.0.0.1 --directory {quoted(out)} 8000")
    print("and open http://127.0.0.1:8000/")
    return 0


def _build(source: Path) -> Path:
    extensions = [_extension(package, name) for package, name in EXTENSIONS.items()]
    extensions.append(_own_extension(source / "extension"))
    cache = python.cache_folder()
    runtime, wheels = python.runtime(cache), python.wheels(cache)
    print("Building the site", flush=True)
    packages = python.assemble(source / PYODIDE, runtime, wheels)
    fill(source / "files")
    (source / "files" / START).write_text(_start_page(), encoding="utf-8")

    # A browser may have cached an earlier build's list of packages, which names wheels now gone.
    lock = f"{PYODIDE}/{python.LOCK}"
    options = {"packages": packages, "lockFileURL": f"./{lock}?{python.sha256(source / lock)[:12]}"}
    kernel = {"disablePyPIFallback": True, "loadPyodideOptions": options}
    start = f"markdownviewer-widget:{START}"
    settings = {
        "jupyter_lite_config.json": {
            "LiteBuildConfig": {
                "output_dir": "built",
                "apps": ["lab"],
                "no_sourcemaps": True,
                "ignore_sys_prefix": True,
                "federated_extensions": extensions,
            }
        },
        "jupyter-lite.json": {
            "jupyter-lite-schema-version": 0,
            "jupyter-config-data": {
                "appName": "The Half-Sentence Workshop",
                "litePluginSettings": {f"{KERNEL}:kernel": kernel},
            },
        },
        "overrides.json": {
            "@jupyterlab/docmanager-extension:plugin": {
                "defaultViewers": {"markdown": "Markdown Preview"},
            },
            "@jupyterlab/notebook-extension:tracker": {
                # The notebooks ask for the kernel `python3`, and here it is named `python`.
                "autoStartDefaultKernel": True,
                # A kernel that outlived its notebook would go on looping, or serve the next file
                # of that name with this one's answers.
                "kernelShutdown": True,
            },
        },
        "workspaces/default.jupyterlab-workspace": {
            "metadata": {"id": "default"},
            "data": {
                "layout-restorer:data": {
                    "main": {"dock": {"type": "tab-area", "currentIndex": 0, "widgets": [start]}},
                    "left": {"collapsed": False, "current": "filebrowser"},
                    "relativeSizes": [0.2, 0.8, 0],
                },
                start: {"data": {"path": START, "factory": "Markdown Preview"}},
            },
        },
    }
    for name, value in settings.items():
        write_whole(source / name, json.dumps(value).encode("utf-8"))
    try:
        python.run([sys.executable, "-m", "jupyterlite_core", "build"], source)
    except OSError as error:
        raise OSError(f"JupyterLite could not build the site: {error}") from None
    (source / "built" / ".nojekyll").touch()  # Or GitHub Pages drops some of the files.
    return source / "built"


def _extension(package: str, name: str) -> str:
    try:
        files = distribution(package).files or []
    except PackageNotFoundError:
        files = []
    for file in files:
        if file.as_posix().endswith(f"labextensions/{name}/package.json"):
            return str(Path(file.locate()).resolve().parent)
    raise ValueError(f"{package} is not installed. Install the kit with its dependencies.")


def _own_extension(folder: Path) -> str:
    course = [
        {
            "path": each.path.as_posix(),
            "journal": f"{JOURNALS}/{each.stem}.json",
            "versions": [
                {"course": name, "tasks": {task.id: task.points for task in kept[each.stem].tasks}}
                for name, kept in versions().items()
                if each.stem in kept
            ],
        }
        for each in NOTEBOOKS
    ]
    scripts = {
        path.name: path.read_bytes().replace(b"[/* notebooks */]", json.dumps(course).encode())
        for path in sorted(Path(__file__).parent.glob("*.js"))
    }
    # The hash is in the path, so that no cache serves older ones.
    static = f"static/{digest(b''.join(scripts.values()), 12)}"
    package = {
        "name": "half-sentence",
        "version": "0.0.0",
        "jupyterlab": {"_build": {"load": f"{static}/extension.js", "extension": "./extension"}},
    }
    for name, script in scripts.items():
        write_whole(folder / static / name, script)
    write_whole(folder / "package.json", json.dumps(package).encode("utf-8"))
    return str(folder)


def _start_page() -> str:
    """extension.js writes the student's progress into the last two columns."""
    rows = ["| Notebook | Minutes | Points | Tasks |", "|:--|--:|--:|:--|"]
    for notebook in NOTEBOOKS:
        points = notebook.points if notebook in GRADED else "not graded"
        link = f"[{notebook.title}]({notebook.path.as_posix()})"
        rows.append(f"| {link} | {notebook.minutes} | {points} | |")
    rows.append(f"| **Course** | | **{sum(each.points for each in GRADED)}** | |")
    page = Path(__file__).with_name("start.md").read_text(encoding="utf-8")
    return page.replace("{notebooks}", "\n".join(rows))


def _earlier_files(out: Path) -> set[str]:
    """What an earlier build put in `out`. Nothing else there is ours to delete."""
    if not out.exists() or (out.is_dir() and not any(out.iterdir())):
        return set()
    try:
        manifest = json.loads((out / MANIFEST).read_bytes())
        newer = manifest["version"] > VERSION
        names = set() if newer else set(manifest["files"])
        ours = all((out / name).resolve().is_relative_to(out.resolve()) for name in names)
    except (OSError, ValueError, KeyError, TypeError):
        newer = ours = False
    if newer:
        raise ValueError(f"A newer half-sentence built {out}. Upgrade, or choose another --out.")
    if not ours:
        raise ValueError(
            f"{out} is neither an empty folder nor a site that this command built, "
            "so it was left alone. Choose another folder with --out."
        )
    return names


def _publish(built: Path, out: Path, earlier: set[str]) -> int:
    """Replace our files in `out`, keep any others (a CNAME, a .git), and return our size."""
    names = {path.relative_to(built).as_posix() for path in built.rglob("*") if path.is_file()}

    def record(files: set[str]) -> None:
        manifest = {"version": VERSION, "files": sorted(files)}
        write_whole(out / MANIFEST, json.dumps(manifest, indent=0).encode("utf-8"))

    record(earlier | names)  # First, so that an interrupted copy can be run again.
    for name in names:
        write_whole(out / name, (built / name).read_bytes())
    for name in earlier - names:
        (out / name).unlink(missing_ok=True)
    record(names)
    return sum((out / name).stat().st_size for name in names)
