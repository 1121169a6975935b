from collections.abc import Iterator
from itertools import accumulate
from random import Random
from types import SimpleNamespace
from typing import Any

from harness.lessons.cases import Case, Lesson, Like, anything, matches, raises, returned
from harness.lessons.evidence import Suspect, bounded_list, lacks, raised_in, result_of
from harness.lessons.props.clients import (
    live_pieces,
    load_recording,
    pieces_of,
    recorded_client,
    scripted_client,
    scripting,
)
from harness.lessons.props.transfers import text_of, transfer
from harness.replay import replay

ACCIDENTS = (NameError, AttributeError, LookupError, TypeError)
# Any exception raised on purpose keeps half a reply from the commit, so any will do.
ON_PURPOSE = Like(
    "raises RuntimeError",
    lambda got: isinstance(got.error, Exception) and not isinstance(got.error, ACCIDENTS),
)
CLIENTS_ERROR = Like("raises APIError, from the client", ON_PURPOSE)
OWN_ERROR = raises(RuntimeError)
HOLDS = """sent = iter(['a', 'b', 'c'])
first = next(iter(live_pieces(scripted_client(sent, 'stop'), 'hi')))
first, list(sent)"""


class _Chunk(SimpleNamespace):
    def __getitem__(self, name: str) -> None:
        raise TypeError(name)


def _takes_chunks_for_dicts(answer: Any) -> bool:
    chunk = _Chunk(choices=[_Chunk(delta=_Chunk(content="a"), finish_reason="stop")])
    completions = SimpleNamespace(create=lambda **request: [chunk])
    client = SimpleNamespace(chat=SimpleNamespace(completions=completions))
    got = result_of(lambda: bounded_list(answer(client, "hi")))
    return matches(raised_in(_Chunk.__getitem__, name=lambda name: isinstance(name, str)), got)


def _needs_a_choice(answer: Any) -> bool:
    plain, odd = (scripted_client(["a"], "stop", quirk=quirk) for quirk in (None, "no choices"))
    bounded_list(answer(plain, "hi"))
    return matches(raises(IndexError), result_of(lambda: bounded_list(answer(odd, "hi"))))


def _returns_a_piece(answer: Any) -> bool:
    return bool(answer(scripted_client(["ab", "c"], "stop"), "hi") == "ab")


def _call(client: str, prompt: str = "hi") -> str:
    return f"list(live_pieces({client}, {prompt!r}))"


def _finished(client: str, pieces: list[str], prompt: str = "hi", **tells: Any) -> Case:
    common = {
        # A loop over a reply that was not streamed gives its fields, as pairs.
        "not_streaming": lambda got: got.error.obj[0] == "id",
        "yields_none": lambda got: None in got,
        "yields_chunks": lambda got: not all(isinstance(piece, str) for piece in got),
        "not_delta": lacks("message"),
        "empty_choices": Suspect(raises(IndexError), _needs_a_choice),
        "reason_on_chunk": lacks("finish_reason"),
        "not_dicts": Suspect(raises(TypeError), _takes_chunks_for_dicts),
        "one_lump": lambda got: "".join(got) == "".join(pieces),
        "growing": list(accumulate(pieces)),
        "return_for_yield": Suspect(list(pieces[0]), _returns_a_piece),
        "ignores_client": lambda got: got == pieces_of(load_recording("whole")),
    }
    # An empty piece does a gate no harm.
    expected = Like(repr(pieces), lambda got: [piece for piece in got if piece != ""] == pieces)
    return Case(_call(client, prompt), expected, common | tells)


def _pieces(rng: Random) -> list[str]:
    text = text_of(transfer(rng))
    return list(replay(text, len(text), rng.randint(8, 12)))


def yields_the_text(rng: Random) -> Iterator[Case]:
    """a finished stream yields each piece of its text as it arrives, and nothing else."""
    yield _finished("scripted_client(['ab', 'c'], 'stop')", ["ab", "c"], too_early=OWN_ERROR)
    yield _finished(
        "scripted_client(['a', ' '], 'stop')", ["a", " "], strips=lambda got: "".join(got) == "a"
    )
    prompt = text_of(transfer(rng))
    yield _finished("scripted_client(None, 'stop')", [prompt], prompt, ignores_prompt=returned)
    pieces = _pieces(rng)
    yield _finished(scripting(pieces, "stop"), pieces)
    for name in ("whole", "non_ascii"):
        yield _finished(f"recorded_client({name!r})", pieces_of(load_recording(name)))
    expected = Like(
        "('a', ['b', 'c']): 'a' is yielded before 'b' is read", lambda got: got == ("a", ["b", "c"])
    )
    yield Case(HOLDS, expected, {"holds_pieces": lambda got: got[0] == "a" and len(got[1]) < 2})


def raises_on_a_dropped_stream(rng: Random) -> Iterator[Case]:
    """a stream that ends with no finish reason raises."""
    pieces = _pieces(rng)
    clients = [scripting(pieces[:cut], None) for cut in range(len(pieces) + 1)]
    for client in (*clients, "recorded_client('dropped')"):
        yield Case(
            _call(client),
            ON_PURPOSE,
            {"reason_unset": raises(UnboundLocalError), "trusts_the_loop": returned},
        )


def raises_on_any_other_reason(rng: Random) -> Iterator[Case]:
    """every finish reason but "stop" raises, even when the text parses."""
    capped = [scripting(pieces, "length") for pieces in (["1"], _pieces(rng))]
    capped += [f"recorded_client({name!r})" for name in ("capped", "number")]
    yield from (Case(_call(client), ON_PURPOSE, {"any_reason": returned}) for client in capped)
    for reason in ("content_filter", "tool_calls", f"new_reason_{rng.randrange(100)}"):
        for pieces in (["1"], _pieces(rng)):
            yield Case(
                _call(scripting(pieces, reason)), ON_PURPOSE, {"lists_bad_reasons": returned}
            )


def copes_with_real_servers(rng: Random) -> Iterator[Case]:
    """odd chunks are read, and an error from the client is not caught."""
    for pieces in (["a", "b"], _pieces(rng)):
        yield _finished(scripting(pieces, "stop", "no choices"), pieces, stops_at_empty=OWN_ERROR)
        yield _finished(scripting(pieces, "stop", "text with reason"), pieces, either_or=anything)
        yield _finished(
            scripting(pieces, "stop", "chunk after reason"), pieces, forgets_reason=OWN_ERROR
        )
        yield Case(
            _call(scripting(pieces, "stop", "error")), CLIENTS_ERROR, {"misses_error": returned}
        )


LESSON = Lesson(
    (
        yields_the_text,
        raises_on_a_dropped_stream,
        raises_on_any_other_reason,
        copes_with_real_servers,
    ),
    props={"scripted_client": scripted_client, "recorded_client": recorded_client},
    supplies={"MODEL": "recorded"},
    off_limits=("harness.lessons.props.clients.live_pieces",),
    ours=live_pieces,
)
