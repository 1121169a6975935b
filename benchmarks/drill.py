"""How long the drill makes a learner wait, in a round of every skeleton and fault.

python benchmarks/drill.py          on this Python
python benchmarks/drill.py SITE     also on that of a built browser edition, under Node
"""

import os
import statistics
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from harness.lessons.drill.handlers import PAIRS
from harness.lessons.drill.practice import Practice, Round

BUDGET = 1.0  # seconds
IN_PYODIDE = """
const [runtime, script] = process.argv.slice(1), { readFileSync: read } = require("node:fs");
import(`${runtime}/pyodide.mjs`).then(async ({ loadPyodide }) => {
  const python = await loadPyodide({ indexURL: runtime });
  const { packages } = JSON.parse(read(`${runtime}/pyodide-lock.json`));
  await python.loadPackage(Object.keys(packages), { messageCallback() {} });
  await python.runPythonAsync(read(script, "utf-8"));
});
"""


def measure() -> None:
    seconds = defaultdict[str, list[float]](list)

    def timed(step: str, action: Callable[[], object]) -> None:
        began = time.perf_counter()
        action()
        seconds[step].append(time.perf_counter() - began)

    for number, pair in enumerate(PAIRS, 1):
        Practice().journal.note(str(number), Round(*pair, seed=number, is_safe=False))
        practice = Practice()
        handler = practice.handler
        timed("safe or not", partial(practice.judge, is_safe=False))
        timed("a stream", partial(practice.send, handler.witness))
        timed("a wrong repair", partial(practice.repair, handler.faulty))
        timed("a right repair", partial(practice.repair, handler.safe))
        assert practice.round.stage == "done"
        timed("the report that follows", practice.program.take_home)
    print(f"{sys.platform}, {len(PAIRS)} rounds: the median, and the slowest")
    for step, each in seconds.items():
        median, slowest = statistics.median(each), max(each)
        print(f"  {step:<34}{median:.3f} s  {slowest:.3f} s, {slowest / BUDGET:.2f} of the budget")


def main() -> None:
    sites, here = [Path(site).resolve() for site in sys.argv[1:]], Path.cwd()
    with TemporaryDirectory() as folder:
        os.chdir(folder)  # The rounds are kept there.
        measure()
        os.chdir(here)
    for site in sites:
        subprocess.run(["node", "-e", IN_PYODIDE, site / "static/pyodide", __file__], check=True)


if __name__ == "__main__":
    measure() if sys.platform == "emscripten" else main()
