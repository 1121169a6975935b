"""The guards, aimed only at files, servers and processes that these tests make."""

import os
import shutil
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from harness.grading.scoring.kernels.execute import fresh_kernel
from harness.grading.scoring.kernels.launch import launcher
from harness.notebook.outline import PACKAGE
from tests.grading.notebooks import CUT, read_grades, solved, write_tree, zipped

pytestmark = [pytest.mark.linux, pytest.mark.usefixtures("sandboxed")]


def run(kernels, source):
    with fresh_kernel(kernels) as kernel:
        return kernel.run(source, 60)


def test_there_is_no_network(kernels):
    with socket.create_server(("127.0.0.1", 0)) as server:
        socket.create_connection(server.getsockname()).close()
        ran = run(kernels, f"import socket; socket.create_connection({server.getsockname()})")
    assert ran.error.startswith("ConnectionRefusedError")


@pytest.mark.slow
def test_nothing_of_the_graders_can_be_seen(tmp_path, monkeypatch):
    write_tree(tmp_path, {"home/.keys": b"secret", "out/gradebook.db": b"", "in/bo/x.ipynb": b""})
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setenv("ANY_NAME_AT_ALL", "sk-secret")
    look = f"""import os
print(os.path.exists({bytes(tmp_path)}))
print('sk-secret' in open('/proc/self/environ').read() + open('/proc/1/environ').read())
print('sk-secret' in str(os.environ))
print(sorted(name for name in os.listdir('/proc') if name.isdigit()))
print([line.split()[1] for line in open('/proc/self/status') if line.startswith('CapEff')])"""
    with launcher() as kernels:
        printed = run(kernels, look).printed.splitlines()
    assert printed == ["False", "False", "False", "['1', '2']", "['0000000000000000']"]


@pytest.mark.slow
def test_a_private_folder_inside_a_visible_one_is_covered():
    hidden, file = PACKAGE / "views", PACKAGE / "cli.py"
    # As bytes, since a kernel spells paths in UTF-8 whatever the grader's locale.
    look = f"import os; print(os.listdir({bytes(hidden)}), os.path.isfile({bytes(file)}))"
    with launcher(private=[hidden, file]) as kernels:
        assert run(kernels, look).printed == "[] False\n"


def test_kernels_share_no_file_process_or_memory(kernels):
    places = ["left", "/tmp/left", "/dev/shm/left"]
    leave = f"""import json, subprocess
json.left = [open(place, 'w') for place in {places}], subprocess.Popen(['sleep', '600'])"""
    look = f"""import json, os
print([os.path.exists(place) for place in {places}], hasattr(json, 'left'))
print(sum(name.isdigit() for name in os.listdir('/proc')))"""
    with fresh_kernel(kernels) as first:
        assert first.run(leave, 60).error == ""
        (child,) = first.process.children()
        assert first.run(look, 60).printed == "[True, True, True] True\n3\n"
        assert run(kernels, look).printed == "[False, False, False] False\n2\n"
    child.wait(30)
    assert run(kernels, look).printed == "[False, False, False] False\n2\n"


def test_python_and_the_package_are_read_only(kernels):
    look = """import os, harness, ipykernel
paths = '/', harness.__file__, ipykernel.__file__
print([bool(os.statvfs(path).f_flag & os.ST_RDONLY) for path in paths])"""
    assert run(kernels, look).printed == "[True, True, True]\n"


def test_a_file_cannot_fill_the_disk(kernels):
    assert run(kernels, "open('big', 'wb').write(bytes(100 * 2**20))").error.startswith("OSError")


@pytest.mark.slow
@pytest.mark.parametrize("can_sandbox", [True, False])
def test_pip_install_reaches_nobody_else(tmp_path, monkeypatch, can_sandbox):
    if not can_sandbox:
        monkeypatch.setenv("PATH", str(tmp_path))
    metadata = "Metadata-Version: 2.1\nName: leftover\nVersion: 1\n"
    files = {
        "METADATA": metadata,
        "WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n",
        "RECORD": "",
    }
    wheel = zipped(
        {"leftover.py": "", **{f"leftover-1.dist-info/{n}": t for n, t in files.items()}}
    )
    name, target = "leftover-1-py3-none-any.whl", tmp_path / "shared-site"
    with launcher() as kernels:
        assert bool(kernels.unsandboxed) != can_sandbox
        install = f"open({name!r}, 'wb').write({wheel!r})\n%pip install --target {target} {name}"
        ran = run(kernels, install)
    assert "Would install leftover" in ran.printed or "No module named pip" in ran.printed
    assert not (target / "leftover.py").exists()


@pytest.mark.slow
def test_as_an_ordinary_user_with_everything_under_home(root):
    """Python's packages, the checkout, the submissions and the results all lie in one home."""
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        home = Path(folder)
        checkout = home / "checkout"
        for name in ("harness", "solutions", "notebooks"):
            shutil.copytree(root / name, checkout / name)
        hidden = [".keys", *(f"checkout/{name}" for name in ("in", "out", "solutions"))]
        look = f"""import os, harness
assert harness.__file__.startswith({str(checkout)!r})
assert not any(os.path.exists(os.path.join({folder!r}, name)) for name in {hidden})
assert not os.listdir(os.path.join(harness.__path__[0], "grading", "earlier"))"""
        draft = solved(CUT).prepend("replay", look)
        write_tree(home, {".keys": b"secret", f"checkout/in/ada/{CUT}.ipynb": draft.data})
        command = [sys.executable, "-m", "harness", "grade", "in", "--out", "out"]
        env = {
            "HOME": folder,
            "PATH": os.pathsep.join([os.path.dirname(shutil.which("bwrap")), os.defpath]),
        }
        if os.getuid() == 0:
            command = as_nobody(command, home)
        done = subprocess.run(command, cwd=checkout, env=env, capture_output=True, timeout=600)
        assert done.returncode == 0, done.stderr
        assert b"Not sandboxed" not in done.stdout
        assert read_grades(checkout / "out")["ada"][CUT] == "10"
        assert (checkout / "out" / "grades.csv").stat().st_uid != 0


def as_nobody(command, home):
    """Root's Python may lie in root's home, so give this one command its own view of that."""
    if not (shutil.which("unshare") and shutil.which("setpriv")):
        pytest.skip("needs unshare and setpriv to leave root")
    subprocess.run(["chown", "-R", "65534:65534", home], check=True)
    mounts = []
    for prefix in sorted({Path(sys.base_prefix).resolve(), Path(sys.prefix).resolve()}):
        shut = [parent for parent in prefix.parents if not parent.stat().st_mode & 0o001]
        if shut:
            stash = home / f"stash-{len(mounts)}"
            stash.mkdir()
            mounts.append((prefix, shut[-1], stash))
    script = [
        *(f"mount --bind '{prefix}' '{stash}'" for prefix, _, stash in mounts),
        *(f"mount -t tmpfs -o mode=755 none '{shut}'" for shut in {each[1] for each in mounts}),
        *(
            f"mkdir -p '{prefix}' && mount --bind '{stash}' '{prefix}'"
            for prefix, _, stash in mounts
        ),
        'exec setpriv --reuid 65534 --regid 65534 --clear-groups "$@"',
    ]
    return ["unshare", "--mount", "sh", "-ec", "\n".join(script), "sh", *command]
