"""Sweep popular libraries, and write docs/libraries.md: python tools/sweep_libraries.py [NAME...]

With no name it sweeps them all. A library that is not named keeps its last result.
"""

import json
import sys

from libraries.environments import LIBRARIES, ROOT, Failed, install, run_probe
from libraries.page import render

from harness.system.files import write_whole

PAGE = ROOT / "docs" / "libraries.md"
RESULTS = ROOT / "tools" / "libraries" / "results.json"


def main(names: list[str]) -> None:
    if not set(names) <= set(LIBRARIES):
        sys.exit(f"{__doc__}The names are {', '.join(LIBRARIES)}.")
    results = {}
    if names:
        try:
            results = json.loads(RESULTS.read_text("utf-8"))
        except (OSError, ValueError) as error:
            sys.exit(f"{RESULTS} cannot be read: {error}\nRestore it, or name no library.")
    for name in dict.fromkeys(names or LIBRARIES):
        print(f"Sweeping {name}", flush=True)
        try:
            results[name] = run_probe(name, install(name))
        except Failed as why:
            sys.exit(f"{why}\nNothing was written.")
    page = render(results)
    write_whole(RESULTS, f"{json.dumps(results, indent=2)}\n".encode())
    write_whole(PAGE, page.encode())
    print(f"Wrote {PAGE}")


if __name__ == "__main__":
    main(sys.argv[1:])
