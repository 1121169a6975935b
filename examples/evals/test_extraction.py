"""Offline evals for one prompt. Run them with `pytest examples/evals`.

The recordings are real replies from SmolLM2-135M-Instruct on a local Ollama server. After a
change to the prompt or the model, record them again with `half-sentence record`.
"""

import json
from pathlib import Path

import pytest

from harness.guards import evaluate, run_evals
from harness.wire import Reply

RECORDINGS = Path(__file__).with_name("recordings")
KNOWN_WRONG = pytest.mark.xfail(strict=True, reason="finished, valid and wrong: it says Adele")


def has_a_customer(reply: Reply) -> bool:
    return bool(json.loads(reply.text)["customer"])


def amount_is_in_whole_cents(reply: Reply) -> bool:
    return type(json.loads(reply.text)["amount"]) is int


def test_every_reply_is_finished_and_has_the_right_shape() -> None:
    report = run_evals(RECORDINGS, [has_a_customer, amount_is_in_whole_cents])
    print(report)
    assert report, str(report)


@pytest.mark.parametrize(
    ("name", "row"),
    [
        ("bao", {"customer": "Bao", "amount": 740}),
        ("farah", {"customer": "Farah", "amount": 98}),
        pytest.param("ada", {"customer": "Ada", "amount": 12500}, marks=KNOWN_WRONG),
    ],
)
def test_the_row_is_right(name: str, row: dict[str, object]) -> None:
    def is_the_right_row(reply: Reply) -> bool:
        return bool(json.loads(reply.text) == row)

    result = evaluate(RECORDINGS / f"{name}.jsonl", [is_the_right_row])
    assert result, str(result)
