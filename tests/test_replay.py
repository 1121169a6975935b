import json

import pytest

from harness import PAYLOAD, replay


def test_payload_is_the_designed_document():
    assert json.loads(PAYLOAD) == {"title": "half", "steps": [1, 2, 3], "done": True}
    assert len(PAYLOAD) == 51


@pytest.mark.parametrize("payload", [PAYLOAD, "Zoë 山田".encode(), ""])
@pytest.mark.parametrize("size", [1, 2, 5, 99])
def test_pieces_join_to_exactly_the_prefix(payload, size):
    for cut in range(len(payload) + 1):
        pieces = list(replay(payload, cut, size))
        assert payload[:0].join(pieces) == payload[:cut]
        assert [len(piece) for piece in pieces] == [size] * (cut // size) + [cut % size] * bool(
            cut % size
        )


def test_pieces_are_five_long_by_default():
    assert list(replay("abcdefgh", 7)) == ["abcde", "fg"]


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        (("abc", -1), ValueError, "cut_at must be from 0 to 3, not -1"),
        (("abc", 4), ValueError, "cut_at must be from 0 to 3, not 4"),
        (("abc", 1, 0), ValueError, "size must be at least 1, not 0"),
        (({"a": 1}, 1), TypeError, "payload must be str or bytes, not dict"),
    ],
)
def test_bad_arguments_raise_at_the_call_and_not_at_the_first_piece(arguments, error, message):
    with pytest.raises(error, match=f"^{message}$"):
        replay(*arguments)
