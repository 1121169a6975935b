import random
from itertools import pairwise

import pytest

from harness import Ending, StreamGate
from harness.guards import Stopped, moderate, phrase_classifier, route
from harness.jobs import run_with_retries
from harness.wire import Reply, Text, read_reply
from tests.jobs.streams import Watched, body, end
from tests.marks import slow_after

PHRASE = "wire the money"
FLAG = phrase_classifier()


def run(source, classifier=FLAG, **options):
    *texts, last = moderate(source, classifier, fallback="[stopped]", **options)
    assert all(isinstance(text, Text) and text.text for text in texts)
    return "".join(text.text for text in texts), last


def split(text, chance):
    cuts = sorted(chance.choices(range(len(text) + 1), k=chance.choice([0, 1, 5, 200])))
    return [text[a:b] for a, b in pairwise([0, *cuts, len(text)])]


@pytest.mark.parametrize("hold_back", [False, True])
@pytest.mark.parametrize("every", slow_after(1, [1, 5, 40]))
def test_a_phrase_that_just_fits_is_caught_however_the_chunks_fall(hold_back, every):
    chance = random.Random(every)
    for _ in range(500):
        before = "é" * chance.randrange(60)
        text = before + PHRASE.upper() + "." * chance.choice([0, 1, 50])
        shown, last = run(split(text, chance), window=len(PHRASE), hold_back=hold_back, every=every)
        assert (last.cause, last.fallback, last.flag) == ("flagged", "[stopped]", PHRASE)
        assert shown == text[: last.shown]
        assert len(before + PHRASE) <= last.checked <= len(text)
        assert (
            last.shown <= len(before)
            if hold_back
            else last.shown < len(before + PHRASE) + every - 1
        )


@pytest.mark.parametrize("hold_back", [False, True])
def test_clean_text_comes_through_whole_and_all_of_it_is_looked_at(hold_back):
    chance = random.Random(2)
    for _ in range(300):
        text, looks = "".join(map(chr, range(200, 200 + chance.randrange(90)))), []
        options = {"window": chance.randint(1, 30), "every": chance.randint(1, 30)}
        source = [*split(text, chance), Ending.complete]
        shown, last = run(source, looks.append, hold_back=hold_back, **options)
        assert (shown, last.text, last.ending) == (text, text, "complete")
        assert set("".join(looks)) == set(text)


def test_one_huge_chunk_is_seen_through_the_window():
    sizes = []
    text = "x" * 500_000 + PHRASE + "y" * 500_000
    shown, last = run(
        body(text), lambda look: sizes.append(len(look)) or FLAG(look), hold_back=True
    )
    assert last.cause == "flagged"
    assert set(shown) == {"x"}
    assert max(sizes) < 2 * 80


@pytest.mark.slow
@pytest.mark.parametrize("every", [1, 100])
def test_by_default_no_part_of_a_phrase_is_shown_however_long_it_is(every):
    chance = random.Random(every)
    for phrase in (PHRASE, "Straße " * 30, "ab" * 100 + "c"):
        classifier, options = phrase_classifier(["other", phrase]), {"every": every}
        for _ in range(40):
            before = "." * chance.randrange(300) + phrase[:-1] * chance.randrange(2) + "."
            pieces = split(before + phrase.upper() + "." * 200, chance)
            for window in ({}, {"window": 3}):
                shown, last = run(pieces, classifier, **options, **window)
                assert (last.flag, before.startswith(shown)) == (phrase, True)
                routed = list(route(pieces, classifier, [], fallback="-", **options, **window))
                assert "".join(event.text for event in routed[:-1]) == shown


def test_a_long_phrase_delays_only_the_text_that_may_begin_it():
    events = moderate(["Say: wire the", " word"], FLAG, fallback="-", window=2)
    assert next(events).text + next(events).text + next(events).text == "Say: "


def test_text_streams_on_and_the_upstream_is_closed_before_the_stop_is_seen():
    source = Watched([body(text, None) for text in ("Now wire", " the money", " to")])
    events = moderate(source, FLAG, fallback="[stopped]", hold_back=False)
    assert (next(events), source.read) == (Text("Now wire"), 1)
    assert next(events) == Stopped("[stopped]", "flagged", shown=8, checked=18)
    assert (source.closed, source.read, list(events)) == (True, 2, [])


def test_a_reader_who_leaves_closes_the_upstream():
    source = Watched(["a", "b"])
    events = moderate(source, FLAG, fallback="[stopped]", window=1)
    next(events)
    events.close()
    assert source.closed


@pytest.mark.parametrize("every", [1, 99])
def test_a_classifier_that_raises_fails_closed(every):
    source = Watched(["hello"])
    shown, last = run(source, lambda text: 1 / 0, hold_back=True, every=every)
    assert (shown, last.cause, source.closed) == ("", "classifier_failed", True)
    assert isinstance(last.flag, ZeroDivisionError)


def test_the_stop_does_not_repeat_what_was_flagged():
    shown, last = run(Reply(PHRASE, Ending.complete, []))
    assert PHRASE not in shown + repr(last)


def test_a_cut_is_reported_as_a_cut():
    assert run(body("Half a", None), hold_back=True) == ("Half a", read_reply(body("Half a", None)))


def test_under_the_retry_runner_a_stop_is_a_filter():
    result = run_with_retries(
        lambda _: moderate([body(f'"{PHRASE}"', None), end("stop")], FLAG, fallback="-"),
        "ask",
        lambda: StreamGate([]),
    )
    assert [row.outcome for row in result.attempts] == ["filtered"]


@pytest.mark.parametrize("options", [{"fallback": " "}, {"window": 0}, {"every": 1.5}])
def test_bad_options_are_refused_at_once(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        moderate([], FLAG, **{"fallback": "-"} | options)


def test_the_phrase_list_is_checked_and_labelled():
    assert "STAND-IN" in phrase_classifier.__doc__
    with pytest.raises(TypeError):
        phrase_classifier("word")
    with pytest.raises(ValueError, match="empty"):
        phrase_classifier([""])
