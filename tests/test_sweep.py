"""The property under test: the full length is ok, and every ok cut commits the whole document."""

import json
from random import Random

import pytest

from harness import PAYLOAD, StreamGate, SyntaxGate, replay, sweep

KEYS = ["title", "steps", "done"]
LETTERS = [
    '"',
    "\\",
    "}",
    "]",
    "{",
    ",",
    " ",
    "\n",
    "é",
    "山",
    "😀",
    "\u2028",
    "1",
    "```",
    "\nEND\n",
]


def text(rng):
    return "".join(rng.choices(LETTERS, k=rng.randrange(4)))


def document(rng, depth=2):
    makers = [
        lambda: rng.choice([None, True, False]),
        lambda: rng.randrange(-(10**6), 10**6),
        lambda: rng.uniform(-9, 9) * 10 ** rng.randrange(-20, 20),
        lambda: text(rng),
        lambda: [document(rng, depth - 1) for _ in range(rng.randrange(3))],
        lambda: {text(rng): document(rng, depth - 1) for _ in range(rng.randrange(3))},
    ]
    return rng.choice(makers if depth else makers[:4])()


@pytest.mark.parametrize("as_bytes", [False, True])
@pytest.mark.parametrize("terminator", [None, "END"])
@pytest.mark.parametrize("wrapping", ["{}", " \n{}\r\n ", "```json\n{}\n```"])
def test_no_cut_commits_anything_but_the_whole_document(wrapping, terminator, as_bytes):
    rng = Random(f"{wrapping} {terminator} {as_bytes}")
    for _ in range(80):
        doc, size = document(rng), rng.randint(1, 12)
        body = json.dumps(doc, ensure_ascii=rng.random() < 0.3, indent=rng.choice([None, 1]))
        payload = wrapping.format(body) + (f"\n{terminator}" if terminator else "")
        payload = payload.encode() if as_bytes else payload
        unprovable = type(doc) in (int, float) and not terminator
        for cut in range(len(payload) + 1):
            gate = StreamGate(list(doc) if type(doc) is dict else [], terminator=terminator)
            for piece in replay(payload, cut, size):
                gate.feed(piece)
            whole = not payload[cut:].strip() and not unprovable
            expected = ("ok", doc) if whole else ("partial", cut)
            assert repr(gate.finish()) == repr(expected), (payload, cut, size)


def test_the_designed_examples():
    assert sweep(PAYLOAD, KEYS) == [51]
    assert sweep(PAYLOAD.encode(), KEYS, 1) == [51]
    assert sweep(PAYLOAD + "\n", KEYS) == [51, 52]
    assert sweep("12345", [], gate=SyntaxGate) == [1, 2, 3, 4, 5]
    assert sweep("12345", []) == []


def test_every_cut_gets_a_new_gate_with_the_keys_and_pieces_of_the_size():
    seen = []

    class Spy:
        def __init__(self, required):
            self.pieces = [required.pop()]

        def feed(self, piece):
            self.pieces.append(piece)

        def finish(self):
            seen.append(self.pieces)
            return ("ok", None)

    assert sweep("abc", iter(["k"]), 2, gate=Spy) == [0, 1, 2, 3]
    assert seen == [["k"], ["k", "a"], ["k", "ab"], ["k", "ab", "c"]]
    sweep("abcdef", ["k"], gate=Spy)
    assert seen[-1] == ["k", "abcde", "f"]


def test_bad_arguments():
    with pytest.raises(TypeError, match=r"write \['title'\]"):
        sweep(PAYLOAD, "title")
    with pytest.raises(ValueError, match="size must be at least 1"):
        sweep("", [], 0)
