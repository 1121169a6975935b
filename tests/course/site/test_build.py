import hashlib
import json
import re
import subprocess
import sys
import zipfile

import pytest

from harness.course.site import build as site
from harness.course.site import python
from harness.notebook.outline import NOTEBOOKS, file_of, versions


@pytest.fixture
def build(monkeypatch):
    """build_site, with JupyterLite's part replaced by the named files."""

    def build(out, *names):
        def fake(source):
            for name in names:
                (source / name).parent.mkdir(exist_ok=True)
                (source / name).write_bytes(b"new")
            return source

        monkeypatch.setattr(site, "_build", fake)
        return site.build_site(out)

    return build


def test_a_rebuild_replaces_our_files_and_keeps_all_others(build, tmp_path):
    assert build(tmp_path, "index.html", "lab/old.js") == 0
    (tmp_path / "lab" / "mine.txt").write_bytes(b"mine")
    (tmp_path / "index.html").write_bytes(b"stale")
    build(tmp_path, "index.html", "lab/new.js")
    assert sorted(path.name for path in (tmp_path / "lab").iterdir()) == ["mine.txt", "new.js"]
    assert (tmp_path / "index.html").read_bytes() == b"new"


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("index.html", "mine", "left alone"),
        (site.MANIFEST, "{", "left alone"),
        (site.MANIFEST, '{"version": 1, "files": ["../beside"]}', "left alone"),
        (site.MANIFEST, '{"version": 2}', "newer half-sentence"),
    ],
)
def test_a_folder_that_is_not_ours_is_left_alone(build, tmp_path, name, content, message):
    (tmp_path / name).write_text(content, encoding="utf-8")
    for out, said in ((tmp_path, message), (tmp_path / name, "left alone")):
        with pytest.raises(ValueError, match=said):
            build(out, "index.html")
    assert [path.read_text(encoding="utf-8") for path in tmp_path.iterdir()] == [content]


@pytest.fixture
def registry(monkeypatch, tmp_path):
    """A runtime and one wheel on disk, in place of the registries."""
    folder = tmp_path / "registry"
    folder.mkdir()
    (folder / "runtime").write_bytes(b"runtime")
    wheel = folder / "tiny-1-py3-none-any.whl"
    with zipfile.ZipFile(wheel, "w") as archive:
        archive.writestr(
            "tiny-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: tiny\nVersion: 1"
        )
        archive.writestr("tiny-1.dist-info/WHEEL", "Wheel-Version: 1.0")
    pin = f"tiny==1 --hash=sha256:{python.sha256(wheel)}"
    (folder / "pins.txt").write_text(pin, encoding="utf-8")
    monkeypatch.setattr(python, "PINS", folder / "pins.txt")
    monkeypatch.setattr(python, "RUNTIME_URL", (folder / "runtime").as_uri())
    monkeypatch.setattr(python, "RUNTIME_SHA256", hashlib.sha256(b"runtime").hexdigest())
    monkeypatch.setattr(python.shutil, "which", lambda _: None)
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("PIP_FIND_LINKS", folder.as_uri())
    monkeypatch.setenv("HALF_SENTENCE_CACHE", str(tmp_path / "cache"))
    return folder


def test_the_runtime_needs_no_npm_and_is_cached_and_checked(registry):
    cache = python.cache_folder()
    python.runtime(cache).write_bytes(b"damaged")
    assert python.runtime(cache).read_bytes() == b"runtime"
    (registry / "runtime").unlink()
    python.runtime(cache).unlink()
    with pytest.raises(OSError, match="Could not download Pyodide"):
        python.runtime(cache)
    (registry / "runtime").write_bytes(b"other")
    with pytest.raises(ValueError, match="pinned hash"):
        python.runtime(cache)
    assert list(cache.iterdir()) == []


@pytest.mark.slow
def test_wheels_are_cached_and_checked(registry):
    cache = python.cache_folder()
    (wheel,) = python.wheels(cache)
    with zipfile.ZipFile(registry / wheel.name, "a") as archive:
        archive.writestr("changed.py", "")
    assert python.wheels(cache) == [wheel]
    wheel.write_bytes(b"damaged")
    with pytest.raises(OSError, match=r"(?s)Could not download the wheels.*DO NOT MATCH"):
        python.wheels(cache)


def test_the_runtime_is_the_one_that_the_kernel_expects():
    constants = pytest.importorskip("jupyterlite_pyodide_kernel.constants")
    assert python.PYODIDE == constants.PYODIDE_VERSION
    assert f"--python-version={constants.PYODIDE_PYTHON_VERSION}" in python.TARGET


def test_the_browser_gets_the_lessons_and_their_data_but_no_server():
    files = python.harness_files()
    assert all(path.is_file() for path in files.values())
    assert {"harness/classroom.py", "harness/views/views.css"} <= files.keys()
    assert sum("/material/solutions/" in name for name in files) == len(NOTEBOOKS)
    assert "harness/material/notebooks/glossary.md" in files
    earlier = (each for course in list(versions())[1:] for each in versions()[course].values())
    assert {file_of(each, "notebooks") for each in earlier} <= set(files.values())
    assert not [name for name in files if re.search(r"/board/|/kernels/|\.pyc", name)]


SCHEMA_SCRIPT = """
import json, sys
if sys.argv[1] == "stand-in":
    from harness.course.site import rpds_stand_in
    sys.modules["rpds"] = rpds_stand_in
import jsonschema, referencing
from referencing.jsonschema import DRAFT202012

tree = {
    "$id": "urn:tree", "$dynamicAnchor": "node", "type": "object",
    "properties": {"n": {"$ref": "#whole"}, "kids": {"items": {"$dynamicRef": "#node"}}},
    "$defs": {"whole": {"$anchor": "whole", "type": "integer"}},
}
strict = {"$id": "urn:strict", "$dynamicAnchor": "node", "$ref": "urn:tree", "required": ["n"]}
empty = referencing.Registry()
full = [DRAFT202012.create_resource(schema) for schema in (tree, strict)] @ empty
validator = jsonschema.Draft202012Validator({"$ref": "urn:strict"}, registry=full)
docs = [{"n": 1, "kids": [{"n": 2}]}, {"n": "1"}, {"n": 1, "kids": [{}]}]
print(json.dumps([
    [validator.is_valid(doc) for doc in docs],
    [type(validator)(validator.META_SCHEMA).is_valid(s) for s in (tree, {"type": 1})],
    [len(empty), list(full.crawl().remove("urn:tree")), len(full)],
]))
"""


@pytest.mark.parametrize("rpds", ["real", "stand-in"])
@pytest.mark.slow
def test_jsonschema_answers_the_same_with_the_stand_in_for_rpds(root, rpds):
    output = subprocess.check_output([sys.executable, "-c", SCHEMA_SCRIPT, rpds], cwd=root)
    assert json.loads(output) == [[True, False, False], [True, False], [0, ["urn:strict"], 2]]
