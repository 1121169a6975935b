"""Every handler that can be dealt is what it is said to be, and only its fault shows which."""

import io
import keyword
import re
import tokenize
from collections import Counter
from itertools import product
from random import Random
from types import SimpleNamespace

import pytest

from harness.lessons.drill.handlers import FAULTS, PAIRS, SKELETONS, WORDS, assemble, deal
from harness.lessons.drill.judging import Program, endings_for, try_repair, try_stream
from harness.testing import stop_report
from harness.testing.results import OLD_REASON


def every_handler(skeleton, fault):
    """Each combination of forms. The names differ by seed."""
    for seed, forms in enumerate(product(*SKELETONS[skeleton].parts)):
        for at in (at for at, form in enumerate(forms) if form.fault == fault):
            yield assemble(SKELETONS[skeleton], forms, at, seed)


def every_safe_handler(skeleton):
    for seed, forms in enumerate(product(*SKELETONS[skeleton].parts)):
        at = next(at for at, form in enumerate(forms) if form.fault)
        yield assemble(SKELETONS[skeleton], forms, at, seed)


def breaks(handler, source, stream):
    trial = try_stream(handler, Program(handler, source), stream)
    assert not trial.is_stuck
    return bool(trial.problem)


each_pair = pytest.mark.parametrize(("skeleton", "fault"), PAIRS)


def test_there_are_enough_skeletons_and_faults():
    assert len(SKELETONS) >= 4
    assert len(FAULTS) >= 9
    assert {fault for _, fault in PAIRS} == FAULTS.keys()
    # So a fault that was missed comes back in other code.
    assert min(Counter(fault for _, fault in PAIRS).values()) >= 2


@each_pair
def test_the_witness_breaks_the_fault_beside_any_other_forms(skeleton, fault):
    for handler in every_handler(skeleton, fault):
        assert breaks(handler, handler.faulty, handler.witness), handler.faulty
        assert len(handler.witness) <= handler.skeleton.attempts
        assert all(ending in endings_for(handler) for _, ending in handler.witness)


@pytest.mark.parametrize("skeleton", SKELETONS)
def test_no_witness_breaks_a_safe_handler_and_each_saves_a_whole_reply(skeleton):
    for handler in every_safe_handler(skeleton):
        for stream in {handler.stream(fault.witness) for fault in FAULTS.values()}:
            assert not breaks(handler, handler.safe, stream), (handler.safe, stream)
        (row,) = Program(handler, handler.safe).on(handler.stream([["whole", "ok"]])).rows
        assert row in (handler.reply, {handler.words["field"]: handler.number})


@pytest.mark.slow
@each_pair
def test_the_take_home_test_fails_every_faulty_handler(skeleton, fault):
    for handler in every_handler(skeleton, fault):
        report = Program(handler, handler.faulty).take_home()
        assert report.groups or "3 times" in str(report.problem), (handler.faulty, report)
        assert not report.raised_by_mistake, report
        causes = [group.cause for group in report.groups]
        assert (OLD_REASON in causes) == (fault == "kept_reason"), report


@pytest.mark.slow
@pytest.mark.parametrize("skeleton", SKELETONS)
def test_every_safe_handler_passes_as_a_repair_and_so_the_take_home_test(skeleton):
    for handler in every_safe_handler(skeleton):
        report = try_repair(handler, handler.safe, handler.witness)
        assert report.headline.startswith("✓"), (handler.safe, report)
        assert not report.raised_by_mistake, report


@pytest.mark.slow
@pytest.mark.parametrize("skeleton", SKELETONS)
def test_no_stream_that_a_learner_can_choose_breaks_a_safe_handler(skeleton):
    rng = Random(0)
    for handler in every_safe_handler(skeleton):
        texts = ["", " ", "{}", "}", "é" * 200, handler.reply[:-2], handler.reply * 2]
        texts += [handler.reply, handler.saying(1)] * 3
        attempts = list(product(texts, endings_for(handler)))
        for stream in (tuple(rng.choices(attempts, k=3)) for _ in range(40)):
            assert not breaks(handler, handler.safe, stream), (handler.safe, stream)


@pytest.mark.slow
@pytest.mark.parametrize("pair", [pair for pair in PAIRS if SKELETONS[pair[0]].is_async], ids=str)
def test_the_real_async_client_on_a_real_loop_gives_the_same_verdicts(pair):
    """The drill stands in for both. Here the task is also cancelled."""
    handler = deal(*pair, 0)

    def is_safe(source):
        scope, rows = Program(handler, source)._scope, []

        async def save(key, row):
            rows.append(row)

        async def consumer(client):
            store = SimpleNamespace(**{handler.words["save"]: save})
            await scope[handler.words["name"]](client, store, "key")

        report = stop_report(consumer, handler.reply, observe=rows.copy, in_process=True)
        assert "cancel" in {outcome.stop.fault.kind for outcome in report.outcomes}
        return bool(report)

    assert (is_safe(handler.safe), is_safe(handler.faulty)) == (True, False)


def surface(source):
    """What a reader sees without following the code."""
    tokens = list(tokenize.generate_tokens(io.StringIO(source).readline))
    names = {
        t.string for t in tokens if t.type == tokenize.NAME and not keyword.iskeyword(t.string)
    }
    comments = [t.string for t in tokens if t.type == tokenize.COMMENT]
    return len(source.splitlines()), source.count("\n\n"), names, comments


@each_pair
def test_twins_have_the_same_length_names_and_comments(skeleton, fault):
    for handler in every_handler(skeleton, fault):
        assert handler.safe != handler.faulty
        assert surface(handler.safe) == surface(handler.faulty)
        assert 10 <= len(handler.safe.splitlines()) <= 25


@each_pair
def test_no_search_for_a_word_or_a_comment_finds_the_fault(skeleton, fault):
    good_reason = re.search(r'"\w+"', SKELETONS[skeleton].about)[0]
    for handler in every_handler(skeleton, fault):
        assert good_reason in handler.faulty
        assert good_reason in handler.safe
    forms = (form for part in SKELETONS[skeleton].parts for form in part if form.fault)
    assert "#" not in str([form.lines for form in forms])


@pytest.mark.parametrize("word", ["or", "and", "not", "elif"])
def test_no_word_of_a_test_is_a_sign_of_one_twin(word):
    """Some faults bring the word in, and some take it away."""

    def has_it(form, mark):
        return any(word in line.split() for line in form.lines if line.startswith(mark))

    forms = [form for each in SKELETONS.values() for part in each.parts for form in part]
    assert {has_it(form, "-") - has_it(form, "+") for form in forms} == {-1, 0, 1}


def test_no_name_hides_another():
    chosen = [name for names in WORDS["variables"].values() for name in names]
    chosen += [each[part] for each in WORDS["services"] for part in ("name", "db", "key")]
    assert len(set(chosen)) == len(chosen)
    for name, skeleton in SKELETONS.items():
        fixed = set(re.findall(r'(?<![$\w."])\w+(?= *[,=])', skeleton.code))
        assert not fixed & set(chosen), name


def test_a_seed_gives_one_handler_and_other_seeds_give_others():
    assert deal(*PAIRS[0], 1) == deal(*PAIRS[0], 1)
    assert len({deal(*PAIRS[0], seed).faulty for seed in range(20)}) > 15
