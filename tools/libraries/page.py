"""Write docs/libraries.md from the results. Every figure and every listing comes from them."""

from collections.abc import Mapping

from libraries.calls import PAYLOAD
from libraries.listing import shared
from libraries.probe import Result

PAGE = """\
<!-- Written by tools/sweep_libraries.py. Change the words in tools/libraries/page.py. -->
# What popular libraries do

The reply to each call below was `{payload}`, [stopped in many places and ways]\
(testing-your-code.md#the-stops). The table shows what your code would commit, if it saved \
whatever the call returned. A call that raises commits nothing, whatever it yielded before.

| Library | Call | Stops | Wrong | Lucky | Worst value | After |
|---|---|--:|--:|--:|---|---|
{rows}

- **Wrong** counts the stops that gave another value than the whole reply gives, with no \
exception. An empty result after a refusal that ends like any other reply is not counted. \
**Lucky** counts the stops that gave the right value from a reply that \
[did not finish](testing-your-code.md#the-rule).
- **† marks a call whose purpose is to give values early**, for a screen. A partial value from it \
is no fault of the library. The fault is to commit one.
- A stop with closed braces is made up. It stands for a bad ending that leaves valid JSON. It \
is shown only where no other stop gave a wrong value.
- The counts do not rank libraries. The stops depend on the API and on the kind of call, and a \
call that returns text has no schema to refuse it with.

## The safe way to call each

Commit only when the server has said that the reply finished. Each function below returned the \
whole reply when it was whole, and had no wrong or lucky stop. To refuse, it returns `None` or \
raises. They share these lines:

{shared}

{sections}

## Method

```sh
python tools/sweep_libraries.py            # all of them
python tools/sweep_libraries.py litellm    # one; the others keep their rows
```

The script needs `requirements-dev.txt` and a package index. It runs on request, and not in CI. If \
a library cannot be installed or measured, it says why and changes nothing on this page.

- Each library's newest release is installed in an environment of its own, in \
`.libraries_cache/`, beside [the light install](light-install.md).
- The calls are in `tools/libraries/calls/`. They follow each library's docs, and keep its default \
retries. [`stop_report`](testing-your-code.md#stop_report) sweeps them.
- Each worst value is produced again with `tests/testing/plain_server.py`, a server that shares no \
code with the harness. If it is not, the script fails. The counts come from the sweep alone.
- Keys are dummies. Telemetry, tracing and downloads are off. Python's sockets refuse any host but \
loopback, and a library that asks for one fails the script.

The figures hold for these versions, this reply and a local server. A library can be stricter with \
an address or a model that it knows. [Sweep your own code](testing-your-code.md) to be sure of it. \
The [SDK recipes](sdk-recipes.md) cover the plain streams, and google-genai and ollama.
"""
SECTION = """\
### {name}

Safe at all {stops} stops, on {date}, with {versions} and Python {python}.

{listing}"""


def render(results: Mapping[str, Result]) -> str:
    names = sorted(results)
    return PAGE.format(
        payload=PAYLOAD,
        rows="\n".join(line for name in names for line in _rows(name, results[name])),
        shared=_block(shared()),
        sections="\n\n".join(_section(name, results[name]) for name in names),
    )


def _rows(name: str, result: Result) -> list[str]:
    library = f"[{name}](#{name}) {next(iter(result['versions'].values()))}"
    lines = []
    for row in result["rows"]:
        label = row["label"] + " †" * row["partial"]
        worst = row["worst"] and f"`{row['worst']}`"
        cells = (library, label, row["stops"], row["wrong"], row["lucky"], worst, row["after"])
        lines.append(f"| {' | '.join(map(str, cells))} |")
    return lines


def _section(name: str, result: Result) -> str:
    return SECTION.format(
        name=name,
        stops=result["safe_stops"],
        date=result["date"],
        versions=", ".join(" ".join(pair) for pair in result["versions"].items()),
        python=result["python"],
        listing=_block(result["listing"]),
    )


def _block(code: str) -> str:
    return f"<!-- not run: tools/sweep_libraries.py sweeps it -->\n```python\n{code}```"
