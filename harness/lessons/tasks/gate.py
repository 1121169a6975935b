import json
from collections.abc import Iterator
from json import JSONDecodeError
from random import Random
from typing import Any

from harness.lessons.cases import Case, Lesson, feeding, raises, returned, says
from harness.lessons.props.payloads import document, text_of
from harness.replay import PAYLOAD, replay

NOT_AN_OBJECT = raises(TypeError, "not iterable")


def _is_pair(got: Any) -> bool:
    return isinstance(got, tuple) and len(got) == 2 and isinstance(got[0], str)


def _case(required: list[str], text: str, ok: bool, size: int = 99, **tells: Any) -> Case:
    pieces = list(replay(text, len(text), size))
    common = {
        "not_a_pair": lambda got: returned(got) and got is not None and not _is_pair(got),
        "wrong_status": lambda got: got[0] not in ("ok", "partial"),
        "raises_on_cut": raises(JSONDecodeError),
        "returns_text": ("ok", text),
        "any.hard_coded": ("ok", json.loads(PAYLOAD)),
        "counts_bytes": lambda got: not ok and got == ("partial", len(text.encode())),
        "shared_buffer": lambda got: len(pieces) < 2 and got[0] == "partial" and got[1] > len(text),
        "joins_with_separator": lambda got: (
            len(pieces) > 1 and got == ("partial", len(" ".join(pieces)))
        ),
        "wrong_count": lambda got: not ok and got[0] == "partial",
    }
    expected = ("ok", json.loads(text)) if ok else ("partial", len(text))
    return Case(feeding("StreamGate", required, pieces) + "gate.finish()", expected, common | tells)


def commits_a_whole_value(rng: Random) -> Iterator[Case]:
    """one whole JSON value gives `("ok", doc)`, however it was split into pieces."""
    refused = says("partial")
    yield _case(["a"], '{"a": 1}', True, keeps_nothing=("partial", 0), refuses_whole=refused)
    yield _case(["a"], '{"a": 1}', True, 4, last_piece_only=("partial", 4))
    yield _case(["a"], '{"a": 1}\n', True, whitespace=refused)
    yield _case(["a"], ' {"a": 1}', True, whitespace=refused)
    yield _case(["a"], '{"a": " "}', True, 1, strips_pieces=("ok", {"a": ""}))
    yield _case(["a"], '{"a": "}"}', True, counts_braces=refused)
    yield _case(["a"], '{"a": true}', True, not_json_parser=refused)
    yield _case(["a"], '{"a": null}', True, falsy=refused)
    yield _case(["a"], '{"a": 1, "b": 2}', True, extra_keys=returned)
    yield _case([], "[1]", True, objects_only=refused)
    for text in ("[]", "{}", "null", "false"):
        yield _case([], text, True, falsy=refused, not_an_object=NOT_AN_OBJECT)
    yield from (_case([], text, True, objects_only=refused) for text in ('"a"', "12"))
    for doc in (document(rng) for _ in range(5)):
        yield _case(list(doc), text_of(doc, indent=rng.choice([None, 1])), True, rng.randint(1, 9))


def refuses_every_cut(rng: Random) -> Iterator[Case]:
    """a cut document gives `("partial", characters_fed)`."""
    doc = document(rng)
    for required, payload in ((["a"], '{"a": 12}'), ([], '["é", {}]'), (list(doc), text_of(doc))):
        for cut in range(len(payload)):
            yield _case(required, payload[:cut], False, 5, lenient=says("ok"))


def demands_the_keys(rng: Random) -> Iterator[Case]:
    """when keys are required, only an object that has them all is ok."""
    crash = raises()
    yield _case(["a"], "{}", False, ignores_keys=says("ok"), missing_key_raises=crash)
    yield _case(["a", "b"], '{"a": 1}', False, any_key=says("ok"))
    yield _case(["a"], '{"b": "a"}', False, searches_text=says("ok"))
    for text in ('["a"]', '"a"', "123", "null"):
        yield _case(["a"], text, False, list_has_key=says("ok"), not_an_object=crash)
    doc = document(rng)
    for key in doc:
        yield _case(list(doc), text_of({k: v for k, v in doc.items() if k != key}), False)


def refuses_anything_after(rng: Random) -> Iterator[Case]:
    """nothing but whitespace may follow the value."""
    for text in ("{}{", "{}\n{}", text_of(document(rng)) + " Hope this helps!"):
        yield from (_case([], text, False, size, ignores_rest=says("ok")) for size in (99, 2))


def keeps_gates_apart(rng: Random) -> Iterator[Case]:
    """each gate has a buffer of its own."""
    docs: tuple[Any, ...] = ([], document(rng))
    for doc in docs:
        call = f"a = StreamGate([]); b = StreamGate([]); a.feed('['); b.feed({text_of(doc)!r})"
        yield Case(f"{call}; b.finish()", ("ok", doc), {"shared_buffer": says("partial")})


LESSON = Lesson(
    (
        commits_a_whole_value,
        refuses_every_cut,
        demands_the_keys,
        refuses_anything_after,
        keeps_gates_apart,
    ),
    off_limits=("harness.gate.", "harness.document.", "harness.lessons.props.gates."),
    leftovers="gate.shared_buffer",
)
