import json
import pickle
from collections.abc import Iterator
from json import JSONDecodeError
from random import Random
from typing import Any

from harness.lessons.cases import Case, Lesson, feeding, raises, returned, says
from harness.lessons.evidence import Suspect, result_of, verdict_of
from harness.lessons.props.gates import StreamGate
from harness.lessons.props.transfers import document, text_of
from harness.replay import PAYLOAD, replay

OK, REFUSED = says("ok"), says("partial")


def _if(sign: Any, required: list[str], *, accepts: Any = (), refuses: Any = ()) -> Suspect:
    """A tell that counts only if the gate also accepts these texts, and refuses those."""
    return Suspect(
        sign,
        lambda answer: (
            all(OK(verdict_of(answer, required, text)) for text in accepts)
            and all(REFUSED(verdict_of(answer, required, text)) for text in refuses)
        ),
    )


def _shares_a_buffer(answer: Any) -> bool:
    """What one gate is fed, another counts."""
    one, other = answer([]), answer([])
    before = other.finish()[1]
    one.feed("xyz")
    return bool(other.finish() == ("partial", before + 3))


def _keeps_nothing(answer: Any) -> bool:
    gate = answer([])
    before = pickle.dumps(vars(gate))
    gate.feed("xyz")
    return pickle.dumps(vars(gate)) == before


def _keeps_the_last_piece(answer: Any) -> bool:
    return bool(OK(verdict_of(answer, ["a"], "xyz", '{"a": 1}')))


def _adds_a_separator(answer: Any) -> bool:
    """One piece is counted rightly, and each further piece adds the same to the error."""
    extra = [verdict_of(answer, [], *["x"] * count)[1] - count for count in (1, 2, 3)]
    return bool(extra[1] > 0 and extra == [0, extra[1], 2 * extra[1]])


def _raises_only_on_a_cut(answer: Any) -> bool:
    cut = result_of(lambda: verdict_of(answer, ["a"], '{"a"'))
    return bool(OK(verdict_of(answer, ["a"], '{"a": 1}')) and not returned(cut))


def _is_pair(got: Any) -> bool:
    return isinstance(got, tuple) and len(got) == 2 and isinstance(got[0], str)


def _case(required: list[str], text: str, ok: bool, size: int = 99, **tells: Any) -> Case:
    pieces = list(replay(text, len(text), size))
    common = {
        "not_a_pair": lambda got: returned(got) and got is not None and not _is_pair(got),
        "wrong_status": lambda got: got[0] not in ("ok", "partial"),
        "raises_on_cut": Suspect(raises(JSONDecodeError), _raises_only_on_a_cut),
        "carries_on": Suspect(raises(UnboundLocalError), _raises_only_on_a_cut),
        "returns_text": ("ok", text),
        "any.hard_coded": ("ok", json.loads(PAYLOAD)),
        "shared_buffer": Suspect(REFUSED, _shares_a_buffer),
        "counts_bytes": lambda got: not ok and got == ("partial", len(text.encode())),
        "joins_with_separator": Suspect(REFUSED, _adds_a_separator),
        "wrong_count": lambda got: not ok and got[0] == "partial",
    }
    expected = ("ok", json.loads(text)) if ok else ("partial", len(text))
    return Case(feeding("StreamGate", required, pieces) + "gate.finish()", expected, common | tells)


def commits_a_whole_value(rng: Random) -> Iterator[Case]:
    """one whole JSON value gives `("ok", doc)`, however it was split into pieces."""
    nothing = Suspect(("partial", 0), _keeps_nothing)
    yield _case(["a"], '{"a": 1}', True, keeps_nothing=nothing, refuses_whole=REFUSED)
    yield _case(["a"], '{"a": 1}', True, 4, last_piece_only=Suspect(REFUSED, _keeps_the_last_piece))
    yield _case(["a"], '{"a": 1}\n', True, whitespace=REFUSED)
    yield _case(["a"], ' {"a": 1}', True, whitespace=REFUSED)
    yield _case(["a"], '{"a": " "}', True, 1, strips_pieces=("ok", {"a": ""}))
    braces = _if(REFUSED, ["a"], accepts=['{"a": "{}"}'], refuses=['{"a": "{"}'])
    yield _case(["a"], '{"a": "}"}', True, counts_braces=braces)
    python = _if(REFUSED, ["a"], accepts=["{'a': True}"])
    yield _case(["a"], '{"a": true}', True, not_json_parser=python)
    yield _case(["a"], '{"a": null}', True, falsy=REFUSED)
    yield _case(
        ["a"], '{"a": 1, "b": 2}', True, extra_keys=lambda got: REFUSED(got) or got[1] == {"a": 1}
    )
    others = {
        "objects_only": _if(REFUSED, [], accepts=['{"a": 1}'], refuses=["[1]", '"a"', "12"]),
        "not_an_object": _if(raises(), [], accepts=['{"a": 1}']),
    }
    yield _case([], "[1]", True, 99, **others)
    for text, filled in (("[]", "[0]"), ("{}", '{"a": 0}'), ("null", "1"), ("false", "true")):
        tells = {} if text == "{}" else others
        yield _case([], text, True, 99, falsy=_if(REFUSED, [], accepts=[filled]), **tells)
    yield from (_case([], text, True, 99, **others) for text in ('"a"', "12"))
    for doc in (document(rng) for _ in range(5)):
        yield _case(list(doc), text_of(doc, indent=rng.choice([None, 1])), True, rng.randint(1, 9))


def refuses_every_cut(rng: Random) -> Iterator[Case]:
    """a cut document gives `("partial", characters_fed)`."""
    doc = document(rng)
    for required, payload in ((["a"], '{"a": 12}'), ([], '["é", {}]'), (list(doc), text_of(doc))):
        for cut in range(len(payload)):
            yield _case(required, payload[:cut], False, 5, lenient=OK)


def demands_the_keys(rng: Random) -> Iterator[Case]:
    """when fields are required, only an object that has them all is ok."""
    crash = raises()
    yield _case(["a"], "{}", False, ignores_keys=OK, missing_key_raises=crash)
    yield _case(["a", "b"], '{"a": 1}', False, any_key=OK)
    yield _case(["a"], '{"b": "a"}', False, searches_text=_if(OK, ["a"], refuses=['{"b": "c"}']))
    for text in ('["a"]', '"a"', "123", "null"):
        yield _case(["a"], text, False, list_has_key=OK, not_an_object=crash)
    doc = document(rng)
    for key in doc:
        yield _case(list(doc), text_of({k: v for k, v in doc.items() if k != key}), False)


def refuses_anything_after(rng: Random) -> Iterator[Case]:
    """nothing but whitespace may follow the value."""
    for text in ("{}{", "{}\n{}", text_of(document(rng)) + " Hope this helps!"):
        yield from (_case([], text, False, size, ignores_rest=OK) for size in (99, 2))


def keeps_gates_apart(rng: Random) -> Iterator[Case]:
    """each gate has a buffer of its own."""
    docs: tuple[Any, ...] = ([], document(rng))
    for doc in docs:
        call = f"a = StreamGate([]); b = StreamGate([]); a.feed('['); b.feed({text_of(doc)!r})"
        yield Case(
            f"{call}; b.finish()",
            ("ok", doc),
            {"shared_buffer": Suspect(returned, _shares_a_buffer)},
        )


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
    ours=StreamGate,
)
