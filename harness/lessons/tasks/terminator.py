import json
from collections.abc import Iterator
from random import Random
from typing import Any

from harness.gate import SyntaxGate
from harness.lessons.cases import Case, Lesson, anything, feeding, raises, says
from harness.lessons.evidence import Suspect, verdict_of
from harness.lessons.props.transfers import document, text_of
from harness.replay import replay

END = "END_OF_PAYLOAD"


def _if_it_accepts(sign: Any, doc: Any, *pieces: str) -> Suspect:
    """A tell that counts only if the gate finds `doc` in these easier pieces."""
    return Suspect(sign, lambda answer: bool(verdict_of(answer, [], *pieces) == ("ok", doc)))


def _case(keys: list[str], text: str, body: str | None, size: int = 99, **tells: Any) -> Case:
    """`body` is the JSON that the verdict must hold, or None for a refusal."""
    call = feeding("TerminatorGate", keys, list(replay(text, len(text), size))) + "gate.finish()"
    expected = ("partial", len(text)) if body is None else ("ok", json.loads(body))
    common = {
        "not_a_pair": lambda got: isinstance(got, str | bool | list | dict),
        "returns_text": lambda got: body and got[0] == "ok" and got[1].strip() == body,
        "counts_body": lambda got: body is None and got[0] == "partial",
    }
    return Case(call, expected, common | tells)


def accepts_after_the_terminator(rng: Random) -> Iterator[Case]:
    """a whole value, then the terminator on a line of its own, gives `("ok", doc)`."""
    refused = says("partial")
    yield _case([], f"[1]\n{END}", "[1]", nested_verdict=("ok", ("ok", [1])), refuses_whole=refused)
    yield _case([], f"12\n{END}", "12", wrong_inner_gate=refused)
    yield _case([], f"12\n{END}", "12", 9, per_piece=_if_it_accepts(refused, 12, "1", f"2\n{END}"))
    yield _case([], f"12\n{END}\n", "12", trailing_newline=refused)
    yield _case([], f"12\n{END} \n\n", "12", trailing_newline=refused)
    yield _case([], f"[\n1]\n{END}", "[\n1]", first_line=anything)
    yield _case([], f"null\n{END}", "null", falsy=refused)
    word = f'["{END}"]'
    yield _case(
        [], f"{word}\n{END}", word, word_in_text=_if_it_accepts(anything, ["a"], f'["a"]\n{END}')
    )
    for doc in (document(rng), rng.randrange(10**6)):
        body = text_of(doc, indent=1)
        yield _case([], f"{body}\n{END}", body, rng.randint(1, 9))


def refuses_every_cut(rng: Random) -> Iterator[Case]:
    """a stream cut before the terminator's last letter gives `("partial", characters_fed)`."""
    for body in ("12", text_of(document(rng))):
        payload = f"{body}\n{END}"
        for cut in range(len(payload)):
            yield _case([], payload[:cut], None, 9, optional=says("ok"), no_last_line=raises())


def demands_a_line_of_its_own(rng: Random) -> Iterator[Case]:
    """the terminator counts only as the whole of the last line."""
    number = rng.randrange(10**6)
    yield from (_case([], f"{n}{END}", None, same_line=says("ok")) for n in (12, f"{number} "))
    yield _case([], f"12\n {END}", None, indented=says("ok"))
    for tail in ("\n34", "S", f"\n{number}"):
        yield _case([], f"12\n{END}{tail}", None, not_last=says("ok"))


def still_checks_the_json(rng: Random) -> Iterator[Case]:
    """what comes before the terminator must still be whole JSON with the required fields."""
    doc = document(rng)
    bodies: tuple[tuple[list[str], str], ...] = (
        ([], "[1,"),
        ([], ""),
        (["a"], "{}"),
        (["a"], '["a"]'),
        ([*doc, "z"], text_of(doc)),
    )
    for keys, body in bodies:
        tells = {"drops_required": says("ok")} if keys else {"skips_json": says("ok")}
        yield _case(keys, f"{body}\n{END}", None, 99, **tells, no_last_line=raises())
    yield _case([], f"1\n2\n{END}", None, glues_lines=("ok", 12))
    yield _case(list(doc), f"{text_of(doc)}\n{END}", text_of(doc))


LESSON = Lesson(
    (
        accepts_after_the_terminator,
        refuses_every_cut,
        demands_a_line_of_its_own,
        still_checks_the_json,
    ),
    supplies={"SyntaxGate": SyntaxGate},  # The first version of the course used it.
    off_limits=("harness.document.before_terminator",),
)
