"""A bubblewrap sandbox for each kernel.

bubblewrap starts programs, but a forked kernel is already running. So bubblewrap builds the
sandbox around `cat`, and the kernel joins it, as nsenter would. When `cat` ends, Linux ends
every process inside.

The sandbox starts empty and is shown only the system's programs, Python and this package.
"""

import ctypes
import json
import os
import shutil
import subprocess
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from harness.grading.limits import FILE_BYTES
from harness.notebook.outline import EARLIER, PACKAGE

HOME = "/tmp/student"
SYSTEM = (
    *("/usr", "/bin", "/sbin", "/lib", "/lib64", "/nix/store"),
    *("/etc/alternatives", "/etc/ld.so.cache", "/etc/localtime", "/etc/ssl/certs"),
)
NAMESPACES = ("user", "mnt", "pid", "net", "ipc", "uts")  # The first gives the right to the rest.
PR_CAPBSET_DROP, PR_SET_NO_NEW_PRIVS, CAPABILITY_VERSION_3 = 24, 38, 0x20080522


def tried(private: Iterable[Path], folder: Path, env: dict[str, str]) -> list[str]:
    """The options for a sandbox, once a process has joined one. An OSError says why none can."""
    options = _options(private)
    with enclosure(options, folder) as holder:
        command = [sys.executable, "-m", __name__, str(holder)]
        trial = subprocess.run(command, cwd=folder, env=env, capture_output=True, check=False)
    if trial.returncode:
        cause = trial.stderr.decode("utf-8", "replace").strip().rpartition("\n")[2]
        raise OSError(f"kernels cannot join it: {cause}")
    return options


def _options(private: Iterable[Path]) -> list[str]:
    """The bubblewrap options that all kernels share. Nothing under `private` can be seen."""
    program = shutil.which("bwrap")
    if program is None:
        raise OSError("bubblewrap is not installed")
    usage = subprocess.run([program, "--help"], capture_output=True, check=False).stdout
    size = ["--size", str(FILE_BYTES)] if b"--size" in usage else []  # New in 0.7.
    return [
        *(program, "--unshare-all", "--unshare-user", "--uid", "0", "--gid", "0"),
        *("--cap-drop", "ALL", "--as-pid-1", "--new-session", "--die-with-parent"),
        *("--proc", "/proc", "--dev", "/dev", *size, "--tmpfs", "/dev/shm"),
        *(*size, "--tmpfs", "/tmp", "--dir", HOME),
        *_mounts([Path.home(), PACKAGE / "material" / "solutions", EARLIER, *private]),
    ]


def _mounts(private: list[Path]) -> list[str]:
    """Show what Python needs, and cover whatever private thing lies inside that."""
    prefixes = {sys.prefix, sys.exec_prefix, sys.base_prefix, sys.base_exec_prefix}
    needed = [
        PACKAGE,
        *map(Path, SYSTEM),
        # Not a whole prefix, which can be a home folder or a checkout.
        *(Path(p, part) for p in prefixes for part in ("bin", "lib", "lib64", "pyvenv.cfg")),
        *(Path(entry) for entry in sys.path if entry.endswith(("site-packages", "dist-packages"))),
    ]
    paths = {form for path in needed if path.exists() for form in (path.absolute(), path.resolve())}
    secrets = {path.resolve() for path in private if path.exists()}
    mounts: dict[Path, list[str]] = {}
    for path in sorted(paths):  # A folder sorts before what it holds.
        above = [parent for parent in path.parents if parent in mounts]
        if above and mounts[above[0]][0] != "--tmpfs":
            continue
        mounts[path] = ["--ro-bind", str(path), str(path)]
        for secret in secrets:
            if path.resolve() in secret.parents:
                place = path / secret.relative_to(path.resolve())
                cover = ["--tmpfs"] if secret.is_dir() else ["--ro-bind", os.devnull]
                mounts[place] = [*cover, str(place)]
    covers = [path for path, mount in mounts.items() if mount[0] == "--tmpfs"]
    return [
        *(word for path in sorted(mounts) for word in mounts[path]),
        *(word for path in covers for word in ("--remount-ro", str(path))),
    ]


@contextmanager
def enclosure(shared_options: list[str], sockets: Path) -> Iterator[int]:
    """Hold a new sandbox open, and give the id of its first process."""
    reading, writing = os.pipe()
    options = ["--bind", str(sockets), str(sockets), "--remount-ro", "/dev", "--remount-ro", "/"]
    with open(reading, "rb") as info:
        try:
            holder = subprocess.Popen(
                [*shared_options, *options, "--info-fd", str(writing), "cat"],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                bufsize=0,
                env={"PATH": os.defpath},
                pass_fds=[writing],
                start_new_session=True,
            )
        finally:
            os.close(writing)
        with holder:
            assert holder.stdin
            assert holder.stdout
            described = info.read()
            if described:
                holder.stdin.write(b"\n")  # It comes back once the sandbox is complete.
            if (said := holder.stdout.readline()) != b"\n":
                raise OSError(said.decode("utf-8", "replace").strip() or "bubblewrap failed")
            try:
                yield json.loads(described)["child-pid"]
            finally:
                holder.kill()


def enter(holder: int) -> None:
    """Join the sandbox, and give up all privileges. Only children get its process namespace."""
    libc = ctypes.CDLL(None, use_errno=True)

    def call(name: str, *arguments: object) -> None:
        if getattr(libc, name)(*arguments) != 0:
            raise OSError(f"{name}: {os.strerror(ctypes.get_errno())}")

    last_capability = int(Path("/proc/sys/kernel/cap_last_cap").read_bytes())
    for handle in [os.open(f"/proc/{holder}/ns/{name}", os.O_RDONLY) for name in NAMESPACES]:
        call("setns", handle, 0)
        os.close(handle)
    for capability in range(last_capability + 1):
        call("prctl", PR_CAPBSET_DROP, *map(ctypes.c_ulong, (capability, 0, 0, 0)))
    call("prctl", PR_SET_NO_NEW_PRIVS, *map(ctypes.c_ulong, (1, 0, 0, 0)))
    call("capset", (ctypes.c_uint32 * 2)(CAPABILITY_VERSION_3, 0), (ctypes.c_uint32 * 6)())


if __name__ == "__main__":
    enter(int(sys.argv[1]))
