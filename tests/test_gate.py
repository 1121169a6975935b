import json
import subprocess
import sys
import tracemalloc

import pytest

from harness import PAYLOAD, Ending, StreamGate, SyntaxGate

ABORTED = ("aborted", 0)


def fed(*pieces, **options):
    gate = StreamGate([], **options)
    for piece in pieces:
        gate.feed(piece)
    return gate


def test_importing_the_core_loads_no_room_and_no_library(root):
    code = "import sys, harness; print(*sys.modules)"
    loaded = subprocess.check_output(
        [sys.executable, "-S", "-c", code], cwd=root, text=True
    ).split()
    ours = {name for name in loaded if name.partition(".")[0] not in sys.stdlib_module_names}
    core = {f"harness.{name}" for name in ("verdict", "document", "gate", "replay", "sweep")}
    assert ours == {"__main__", "harness", *core}


def test_the_amount_is_characters_for_text_and_bytes_for_bytes():
    assert fed('["é', "山").finish() == ("partial", 4)
    assert fed('["é'.encode(), bytearray("山".encode())).finish() == ("partial", 7)
    assert fed().finish() == ("partial", 0)


def test_after_ok():
    gate = fed("[]")
    verdict = gate.finish()
    assert verdict.cause == "ok"
    assert gate.abort() is verdict
    with pytest.raises(RuntimeError, match=r"^feed after commit$"):
        gate.feed("")
    with pytest.raises(RuntimeError, match=r"^finish after commit$"):
        gate.finish()


def test_a_refusal_is_final():
    gate = fed("[]")
    verdict = gate.finish("length")
    assert gate.finish("complete") is verdict
    with pytest.raises(RuntimeError, match="take a new gate"):
        gate.feed("]")
    assert gate.abort() == gate.finish() == ABORTED


def test_after_abort():
    gate = fed("[]")
    assert gate.abort() == ABORTED
    gate.feed("late")
    assert gate.finish() == gate.finish("complete") == gate.abort() == ABORTED
    assert gate.finish().cause == "aborted"


def test_an_abort_while_the_gate_is_deciding_wins():
    gate = fed("[]", rules=[lambda doc: gate.abort() == ABORTED])
    assert gate.finish() == ABORTED


@pytest.mark.parametrize("ending", [*Ending, *map(str, Ending), None])
def test_only_a_complete_ending_commits(ending):
    verdict = fed("[]").finish(ending)
    assert verdict.cause == ("ok" if ending == "complete" else ending or "cut")
    assert verdict.ok or f"'{ending or 'cut'}'" in verdict.why


@pytest.mark.parametrize("ending", list(Ending))
def test_a_terminator_vouches_for_an_unknown_ending_and_no_other(ending):
    assert fed("1\nEND", terminator="END").finish(ending).ok == (ending in ("complete", "unknown"))


def test_a_complete_ending_proves_a_number_but_excuses_nothing():
    assert fed("12").finish("complete") == ("ok", 12)
    assert fed("[1").finish("complete").cause == "not_json"
    assert fed("12", terminator="END").finish("complete").cause == "no_terminator"


@pytest.mark.parametrize("ending", ["stop", "", "COMPLETE", 0, True, []])
def test_a_bad_ending_raises_and_loses_nothing(ending):
    gate = fed("[]")
    with pytest.raises(ValueError, match="is not an ending: use one of complete, length"):
        gate.finish(ending)
    assert gate.finish().ok


def test_rules():
    def has_two(doc):
        return len(doc) == 2

    class Never:
        def __call__(self, doc):
            return False

    assert fed("[1, 2]", rules=iter([bool, has_two])).finish().ok
    failed = fed("[1]", rules=[bool, has_two]).finish()
    assert (failed.cause, failed.why) == ("rule_failed", "The rule has_two does not hold.")
    assert "Never" in fed("[]", rules=[Never()]).finish().why
    raised = fed("null", rules=[has_two]).finish()
    assert (raised, raised.cause) == (("partial", 4), "rule_raised")
    assert "has_two raised TypeError" in raised.why


def test_an_async_rule_cannot_pass_by_never_running():
    async def never(doc):
        return False

    with pytest.raises(TypeError, match="async"):
        StreamGate([], rules=[never])


@pytest.mark.parametrize("pieces", [['"é"'], ['"', "é", '"'], ['"é"'.encode()]])
def test_the_limit_is_in_bytes(pieces):
    assert fed(*pieces, max_bytes=4).finish() == ("ok", "é")
    verdict = fed(*pieces, max_bytes=3).finish("complete")
    assert (verdict, verdict.cause) == (("partial", sum(map(len, pieces))), "too_large")
    assert "3 bytes" in verdict.why


def test_the_smallest_limit():
    assert fed("7", max_bytes=1).finish("complete") == ("ok", 7)


def test_the_default_limit_is_16_mib():
    whole = json.dumps("x" * (2**24 - 2))
    assert fed(whole).finish().ok
    assert fed(whole, " ").finish().cause == "too_large"


def test_past_the_limit_nothing_is_kept():
    gate, piece = fed(max_bytes=200_000), "x" * 150_000
    tracemalloc.start()
    try:
        for _ in range(51):
            gate.feed(piece)
        kept, _ = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert kept < len(piece)
    assert gate.finish() == ("partial", 51 * len(piece))


@pytest.mark.parametrize(
    ("misuse", "error", "message"),
    [
        (lambda: StreamGate("title"), TypeError, r"write \['title'\]"),
        (lambda: SyntaxGate("title"), TypeError, r"write \['title'\]"),
        (lambda: StreamGate([1]), TypeError, "must be strings"),
        (lambda: StreamGate([], terminator=b"END"), TypeError, "must be a str, not bytes"),
        (lambda: StreamGate([], terminator=""), ValueError, "one line of text"),
        (lambda: StreamGate([], terminator="\nEND"), ValueError, "one line of text"),
        (lambda: StreamGate([], terminator="A\nB"), ValueError, "one line of text"),
        (lambda: StreamGate([], rules=[True]), TypeError, "each rule"),
        (lambda: StreamGate([], max_bytes=0), ValueError, "at least 1, not 0"),
        (lambda: fed(None), TypeError, "str or bytes, not NoneType"),
        (lambda: fed(1), TypeError, "str or bytes, not int"),
        (lambda: fed("[", b"]"), TypeError, "not both"),
        (lambda: fed(b"[", "]"), TypeError, "not both"),
    ],
)
def test_misuse_raises(misuse, error, message):
    with pytest.raises(error, match=message):
        misuse()


def test_an_empty_piece_is_of_neither_kind():
    assert fed("", b"[", "", b"]").finish() == ("ok", [])


@pytest.mark.parametrize(
    ("required", "pieces", "expected", "cause"),
    [
        ([], ["1", "2"], ("ok", 12), "ok"),
        ([], [b'"\xc3', b'\xa9"'], ("ok", "é"), "ok"),
        (["title"], [PAYLOAD], ("ok", json.loads(PAYLOAD)), "ok"),
        ([], [], ("partial", 0), "not_json"),
        ([], [b'"\xc3'], ("partial", 2), "not_json"),
        ([], ["[" * 200_000], ("partial", 200_000), "not_json"),
        (["a"], ['["a"]'], ("partial", 5), "not_an_object"),
        (["a"], ["{}"], ("partial", 2), "missing_keys"),
    ],
)
def test_syntax_gate_trusts_whatever_parses(required, pieces, expected, cause):
    gate = SyntaxGate(required)
    for piece in pieces:
        gate.feed(piece)
    assert gate.finish() == expected
    assert gate.finish().cause == cause
