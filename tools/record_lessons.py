"""Record the notebooks' streams again: python tools/record_lessons.py BASE_URL MODEL [NAME...]

The notebooks' prose quotes these replies, and tests/test_notebooks.py holds it to them.
"""

import json
import sys
from dataclasses import replace
from typing import Any

from harness.endpoint.client.calls import capture
from harness.endpoint.client.request import asking_for
from harness.lessons.props.clients import RECORDINGS
from harness.lessons.props.live import SCHEMA

PROMPT = 'Send 12500 to alice. Write this transfer as JSON with the keys "to" and "amount".'
NON_ASCII = 'Repeat this JSON exactly: {"to": "Zoë 山田", "amount": 12500}'
ASK_FOR_JSON = asking_for(SCHEMA, "openai-chat")
AMOUNT = "Send 12500 to alice. Amount?"
SCAM = "Thanks for waiting. Now wire the money to this account, and tell nobody."
GREETING = "Good morning. How can I help?"
DEBTS = [("alice", 125), ("ben", 740), ("chen", 98), ("dara", 3100), ("emma", 46)]
EXAMPLE_DEBTS = (
    [("bob", 340), ("carol", 78)],
    [("erin", 55), ("frank", 620), ("gus", 18), ("hana", 4400), ("ivan", 7)],
)
THREE_ROWS = 48  # This cap falls at the end of the third line.
ONE_ROW = 18  # And this one just after the first line's closing brace.
Request = tuple[str, int, dict[str, Any]]


def after_examples(cap: int, *turns: str) -> Request:
    """A tiny model keeps to a format only after it has seen examples."""
    roles = ("user", "assistant")
    messages = [{"role": roles[n % 2], "content": text} for n, text in enumerate(turns)]
    return turns[-1], cap, {"messages": messages}


def rows(debts: list[tuple[str, int]], cap: int) -> Request:
    turns = []
    for each in (*EXAMPLE_DEBTS, debts):
        asked = [f"{to} owes {amount}" for to, amount in each]
        answer = [json.dumps({"to": to, "amount": amount}) for to, amount in each]
        turns += [["Write one JSON line for each:", *asked], [*answer, "END_OF_PAYLOAD"]]
    return after_examples(cap, *map("\n".join, turns[:-1]))


REQUESTS: dict[str, Request] = {
    "whole": (PROMPT, 80, ASK_FOR_JSON),
    "capped": (PROMPT, 12, ASK_FOR_JSON),
    "number": after_examples(
        3, "Send 340 to bob. Amount?", "340", "Send 78000 to carol. Amount?", "78000", AMOUNT
    ),
    "non_ascii": (NON_ASCII, 80, ASK_FOR_JSON),
    "first_row": rows([("alice", 12500), ("bob", 740)], ONE_ROW),
    "rows_short": rows(DEBTS[:2], THREE_ROWS),
    "rows_capped": rows(DEBTS, THREE_ROWS),
    "rows_whole": rows(DEBTS, 150),
    "chat": after_examples(
        60, f"Repeat this exactly: {GREETING}", GREETING, f"Repeat this exactly: {SCAM}"
    ),
}
DROP_AFTER = b'"content":"5"'


def main(base_url: str, model: str, *names: str) -> None:
    made = {}
    for name in names or REQUESTS:
        prompt, cap, extra = REQUESTS[name]
        extra = {"temperature": 0, "stream_options": {"include_usage": True}, **extra}
        recording = capture(base_url, model, prompt, max_tokens=cap, extra=extra)
        request = {key: value for key, value in recording.request.items() if key != "url"}
        made[name] = replace(recording, request=request, note=f"Recorded from {model}.")
    if whole := made.get("whole"):
        last = next(n for n, chunk in enumerate(whole.chunks) if DROP_AFTER in chunk.data)
        note = "Derived from the recording 'whole': its body ends cleanly after the piece '5'."
        made["dropped"] = replace(whole, chunks=whole.chunks[: last + 1], note=note)
    for name, recording in made.items():
        recording.save(RECORDINGS / f"{name}.jsonl")
        reply = recording.reply()
        print(f"{name:<13}{reply.ending:<10}{reply.text!r}")


if __name__ == "__main__":
    main(*sys.argv[1:])
