"""Write docs/libraries.md from the results. Every figure comes from them."""

from collections.abc import Mapping

from libraries.calls import PAYLOAD
from libraries.environments import module_of
from libraries.probe import Result

PAGE = """\
<!-- Written by tools/sweep_libraries.py. Change the words in tools/libraries/page.py. -->
# What popular libraries do

The reply to each call was `{payload}`, [stopped in many ways]\
(testing-your-code.md#the-stops). The table shows what you would commit if you saved whatever the \
call returned. **Follow a library's link for the safe way to call it:** the function `safe`, which \
had no wrong or lucky stop.

| Library | Call | Stops | Wrong | Lucky | Worst value | After |
|---|---|--:|--:|--:|---|---|
{rows}

**Wrong** counts the stops that gave a wrong value, with no exception. **Lucky** counts those that \
gave the right value from an unfinished reply. † marks a call that is meant to give values early: \
the fault is to commit one. Closed braces are made up, and shown only where no other stop failed. \
The counts do not rank libraries, because the stops depend on the call.

## Method

`python tools/sweep_libraries.py` installs each library's newest release, and sweeps it on \
loopback with its default retries. A server that shares no code with the harness confirms each \
worst value. The figures hold only for these versions, so sweep your own code.
"""


def render(results: Mapping[str, Result]) -> str:
    names = sorted(results)
    return PAGE.format(
        payload=PAYLOAD,
        rows="\n".join(line for name in names for line in _rows(name, results[name])),
    )


def _rows(name: str, result: Result) -> list[str]:
    version = next(iter(result["versions"].values()))
    library = f"[{name}](../tools/libraries/calls/{module_of(name)}.py) {version}"
    lines = []
    for row in result["rows"]:
        label = row["label"] + " †" * row["partial"]
        worst = row["worst"] and f"`{row['worst']}`"
        cells = (library, label, row["stops"], row["wrong"], row["lucky"], worst, row["after"])
        lines.append(f"| {' | '.join(map(str, cells))} |")
    return lines
