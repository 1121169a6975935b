import pytest

from harness.testing.watch import watcher


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch, request):
    """An empty current folder, with the backups beside it."""
    (folder := tmp_path / "project").mkdir()
    monkeypatch.chdir(folder)
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    if not request.node.get_closest_marker("slow"):  # It looks at every process on the machine.
        monkeypatch.setattr(watcher, "_open_elsewhere", tuple)
    return folder


@pytest.fixture
def picture(project):
    """All that "as it was found" covers."""

    def take():
        return {
            path: (
                path.lstat().st_mode,
                path.lstat().st_mtime_ns,
                path.readlink() if path.is_symlink() else path.is_file() and path.read_bytes(),
            )
            for path in project.rglob("*")
        }

    return take
