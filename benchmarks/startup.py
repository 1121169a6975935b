"""Time from a clone to a JupyterLab that answers: cold, warm, and against a bare `jupyter lab`.

    python benchmarks/startup.py

It clones the last commit into a temporary folder. The cold start downloads every library, with
pip's cache off, so it depends on the network. The warm and bare starts take turns, in the same
environment, and each is timed until the server has sent its first page.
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
ROUNDS = 7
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


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        clone = Path(scratch, "clone")
        subprocess.run(["git", "clone", "--quiet", ROOT, clone], check=True)
        workshop = [sys.executable, "workshop.py"]
        jupyter = clone / ".venv" / ("Scripts" if os.name == "nt" else "bin") / "jupyter"
        plain = [str(jupyter), "lab", "--allow-root", "--ip", "127.0.0.1"]
        cold = seconds_to_page(workshop, clone)
        rounds = [
            (seconds_to_page(workshop, clone), seconds_to_page(plain, clone)) for _ in range(ROUNDS)
        ]
    warm, bare = (statistics.median(times) for times in zip(*rounds, strict=True))
    print(f"cold, with the install   {cold:6.1f} s")
    print(f"warm                     {warm:6.2f} s   median of {ROUNDS}")
    print(f"bare `jupyter lab`       {bare:6.2f} s   median of {ROUNDS}")
    print(f"warm / bare              {warm / bare:6.2f}     the target is at most 1.5")


if __name__ == "__main__":
    main()
