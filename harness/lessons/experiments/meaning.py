"""What a payload means, worked out without the gate that is on trial."""

import json
from contextlib import suppress

import jiter

from harness.document import Refusal, parse
from harness.lessons.experiments.runs import as_json


def whole_documents(payload: str | bytes) -> set[str | None] | None:
    """The canonical JSON of what may rightly be committed, or None if we cannot tell.

    The set is empty for a payload that is itself cut short.
    """
    text = payload if isinstance(payload, str) else payload.decode("utf-8", "surrogateescape")
    text = text.removeprefix("\ufeff").strip()
    body, _, last_line = text.rpartition("\n")
    with suppress(Refusal):
        return {as_json(parse(text), sort_keys=True)}
    with suppress(Refusal):
        if lines := [parse(line) for line in text.split("\n") if line.strip()]:
            return {as_json(lines, sort_keys=True)}  # one document on each line
    if not last_line.lstrip().startswith("{"):  # Then it may be a terminator.
        with suppress(Refusal):
            return {as_json(parse(body), sort_keys=True)}
    return set() if _is_cut_short(text) or _is_cut_short(body) else None


def _is_cut_short(text: str) -> bool:
    if text.startswith(("```", "~~~")):
        text = text.partition("\n")[2].rstrip("`~ \r\n")
    try:
        jiter.from_json(text.encode("utf-8", "replace"))
    except ValueError as error:
        return bool(text) and str(error).startswith("EOF")
    return False


def whole_row(payload: str | bytes) -> tuple[object, object]:
    """The one row that a transfer stands for."""
    for canonical in whole_documents(payload) or ():
        doc = json.loads(canonical or "null")
        if isinstance(doc, dict) and {"to", "amount"} <= doc.keys():
            return doc["to"], doc["amount"]
    raise ValueError('the payload must be a whole JSON object with the keys "to" and "amount"')
