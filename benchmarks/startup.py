"""Time from a clone to a JupyterLab that answers: cold, warm, and against a bare `jupyter lab`.

    python benchmarks/startup.py [RELEASE]

It clones the last commit into a temporary folder. A cold start downloads every library, with no
cache, so it depends on the network. It takes turns with a cold start of RELEASE, a commit. The
warm and bare starts take turns too, in one environment. Each is timed until the server has sent
its first page.
"""

import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
import urllib.request
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
RELEASE = "ce51206"
COLD_ROUNDS, ROUNDS = 3, 7
LINK = re.compile(r"http://127\.0\.0\.1:\d+/lab\S*\?token=\w+")


def seconds_to_page(command: list[str], folder: Path) -> float:
    home = str(folder.parent / "jupyter")  # Neither server reads or writes the user's own.
    env = {"PIP_NO_CACHE_DIR": "1", "JUPYTER_CONFIG_DIR": home, "JUPYTER_DATA_DIR": home}
    direct = urllib.request.build_opener(
        urllib.request.ProxyHandler({}), urllib.request.HTTPCookieProcessor()
    )
    started = time.perf_counter()
    with subprocess.Popen(
        [*command, "--no-browser", "--port", "0"],
        cwd=folder,
        env=os.environ | env,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
        errors="replace",
    ) as server:
        assert server.stdout
        try:
            said = ""
            while not (link := LINK.search(said)):
                if not (line := server.stdout.readline()):
                    sys.exit(f"The server did not start:\n{said}")
                said += line
            while True:
                try:
                    with direct.open(link[0], timeout=60) as page:
                        assert b"JupyterLab" in page.read()
                    return time.perf_counter() - started
                except OSError:  # Jupyter prints its link just before it listens.
                    if server.poll() is not None or time.perf_counter() - started > 1800:
                        raise
                    time.sleep(0.01)
        finally:
            server.terminate()
            server.communicate()


def cloned(commit: str, folder: Path) -> Path:
    subprocess.run(["git", "clone", "--quiet", ROOT, folder], check=True)
    subprocess.run(["git", "-C", folder, "checkout", "--quiet", commit], check=True)
    return folder


def compare(what: str, other: str, rounds: list[tuple[float, float]]) -> None:
    ours, theirs = (statistics.median(times) for times in zip(*rounds, strict=True))
    print(f"{what} {ours:.1f} s, {other} {theirs:.1f} s: {ours / theirs:.2f} x", end="")
    print(f"   (the median of {len(rounds)})", flush=True)


def main(release: str = RELEASE) -> None:
    workshop, cold = [sys.executable, "workshop.py"], []
    with tempfile.TemporaryDirectory() as scratch:
        for number in range(COLD_ROUNDS):
            clone = cloned("HEAD", Path(scratch, f"new{number}"))
            old = cloned(release, Path(scratch, f"old{number}"))
            cold.append((seconds_to_page(workshop, clone), seconds_to_page(workshop, old)))
        compare("cold", f"at {release}", cold)
        jupyter = clone / ".venv" / ("Scripts" if os.name == "nt" else "bin") / "jupyter"
        plain = [str(jupyter), "lab", "--allow-root", "--ip", "127.0.0.1"]
        warm = [
            (seconds_to_page(workshop, clone), seconds_to_page(plain, clone)) for _ in range(ROUNDS)
        ]
        compare("warm", "a bare `jupyter lab`", warm)


if __name__ == "__main__":
    main(*sys.argv[1:])
