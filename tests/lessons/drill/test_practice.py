"""What is dealt, what is kept, and what the learner is shown before and after they know."""

import json
from collections import Counter
from dataclasses import replace
from itertools import pairwise
from random import Random
from types import SimpleNamespace

import pytest

from harness.classroom import drill
from harness.course.workspace import fill, fresh
from harness.lessons import progress
from harness.lessons.drill import practice
from harness.lessons.drill.handlers import FAULTS, PAIRS, deal, service_for
from harness.lessons.drill.practice import GAP, Practice, Round, good_days, next_round
from harness.views.drill import MOVED_ON

FAULTY = Round("tool_call", "any_reason", 7, is_safe=False)
SAFE = replace(FAULTY, is_safe=True)
HANDLER = deal(FAULTY.skeleton, FAULTY.fault, FAULTY.seed)
FOUND = {"stage": "done", "streams": 1}
MISSED = {"stage": "done", "streams": 1, "said_safe": True}


@pytest.fixture(autouse=True)
def journal(tmp_path, monkeypatch):
    (tmp_path / "extras").mkdir()
    (tmp_path / "extras" / "drill.ipynb").touch()
    monkeypatch.chdir(tmp_path / "extras")
    monkeypatch.delenv("JPY_SESSION_NAME", raising=False)
    monkeypatch.setattr(progress, "_unwritten", {})
    return tmp_path / ".progress" / "drill-rounds.json"


def dealt(*rounds):
    journal = Practice().journal
    for number, each in enumerate(rounds, 1):
        journal.note(str(number), each)


def restarted():
    progress._unwritten.clear()
    return drill()


def play(count, outcome, done=(), day="day 1", seed=0):
    rng, done = Random(seed), list(done)
    for _ in range(count):
        each = next_round(done, day, rng)
        done.append(replace(each, day=day, **outcome(each)))
    return done


def faults(rounds):
    return [each.fault for each in rounds if not each.is_safe]


def test_one_in_four_is_safe_whatever_came_before_and_every_pair_is_dealt():
    rounds = [r for seed in range(250) for r in play(60, lambda r: FOUND, seed=seed)]
    assert {(each.skeleton, each.fault) for each in rounds if not each.is_safe} == set(PAIRS)
    for before in [(True,), (False,), (False, False, False)]:
        after = [
            each.is_safe
            for at, each in enumerate(rounds)
            if tuple(r.is_safe for r in rounds[max(at - len(before), 0) : at]) == before
        ]
        assert 0.225 < sum(after) / len(after) < 0.275


def test_the_kinds_come_evenly_but_in_no_order_that_can_be_counted():
    orders = [faults(play(120, lambda r: FOUND, seed=seed)) for seed in range(20)]
    assert all(set(order) == FAULTS.keys() for order in orders)
    assert sum(set(order[: len(FAULTS)]) == FAULTS.keys() for order in orders) < 5


def test_a_services_names_do_not_come_twice_running():
    rounds = play(200, lambda r: FOUND)
    assert all(service_for(a.seed) != service_for(b.seed) for a, b in pairwise(rounds))


@pytest.mark.parametrize("seed", range(20))
def test_a_missed_fault_comes_back_soon_in_other_code_and_again_another_day(seed):
    missed = replace(FAULTY, day="day 1", **MISSED)
    first_day = play(16, lambda r: FOUND, [missed], seed=seed)
    again = [each for each in first_day[1:] if not each.is_safe]
    at = faults(again).index(missed.fault)
    assert GAP <= at <= GAP + 1
    assert again[at].skeleton != missed.skeleton
    second_day = play(20, lambda r: FOUND, first_day, "day 2", seed)[len(first_day) :]
    assert missed.fault in faults(second_day)[: GAP + 2]


def test_a_learner_who_misses_everything_still_meets_every_fault():
    seen = Counter(faults(play(200, lambda r: MISSED)))
    assert seen.keys() == FAULTS.keys()


def test_fluent_needs_eight_of_ten_within_each_day():
    def day(name, *right):
        return [replace(FAULTY, day=name, **(FOUND if each else MISSED)) for each in right]

    eight = (0, 0, *[1] * 8)
    assert good_days(day("1", *eight) + day("2", 1)) == 1
    assert good_days(day("1", *[1] * 9) + day("2", 0, *eight[:-1])) == 0
    assert good_days(day("1", *eight) + day("2", 0, *eight, 0)) == 2
    dealt(*day("1", *eight), *day("2", *eight))
    assert "You are fluent. Now test your own code" in str(drill())


def test_a_round_goes_on_after_a_restart_at_every_stage(journal):
    dealt(FAULTY)
    assert HANDLER.faulty in str(restarted())
    restarted().judge("unsafe")
    restarted().send((HANDLER.reply, "ok"))
    assert "Stream 1 did not break it: it saved a reply that finished" in str(restarted())
    restarted().send(*HANDLER.witness)
    assert "✓ You broke it. It saved a reply that did not finish." in str(restarted())
    assert "✗ Not repaired yet" in str(restarted().repair(HANDLER.faulty + "  # mine"))
    assert Practice().round.draft.endswith("# mine")
    assert "✓ Repaired" in str(restarted().repair(HANDLER.safe))
    said = str(restarted())
    assert said.startswith("Handler 2:")
    assert f"{HANDLER.fault.name} · 1 ·" in " ".join(said.split())
    assert json.loads(journal.read_bytes())["version"] == 1


def test_the_report_and_the_faults_name_come_only_after_the_repair():
    dealt(FAULTY)
    view = drill()
    for step in (str, lambda v: v.judge("unsafe"), lambda v: v.give_up()):
        step(view)
        shown = str(view) + view.html
        assert "take-home" not in shown
        assert "not safe to stop" not in shown
        assert HANDLER.fault.name not in shown
    assert "Here is a stream that breaks it" in str(view)
    said = str(view.repair(HANDLER.safe))
    assert f"✗ {HANDLER.words['name']}: not safe to stop" in said
    assert f"{HANDLER.fault.name} · · 1" in " ".join(said.split())


def test_only_the_code_differs_until_a_stream_breaks_it():
    def seen(each, source):
        dealt(each)
        view = drill()
        texts = [str(view), str(view.judge("unsafe")), str(view.send(("", "cut")))]
        return [text.replace(source, "").partition("  Raised")[0] for text in texts]

    assert seen(SAFE, HANDLER.safe) == seen(FAULTY, HANDLER.faulty)


@pytest.mark.parametrize(
    ("first", "steps", "words", "result"),
    [
        (SAFE, ["safe"], "✓ Right: it is safe", "first try"),
        (SAFE, ["unsafe", "give up"], "✗ A false alarm", "missed"),
        (FAULTY, ["unsafe", "witness", "repair"], "✓ Repaired", "first try"),
        (FAULTY, ["safe", "witness", "repair"], "✗ You said safe, and it is not", "missed"),
        (FAULTY, ["unsafe", "witness", "give up"], "One repair", "missed"),
    ],
)
def test_each_way_through_a_round_is_counted(first, steps, words, result):
    dealt(first)
    view = drill()
    actions = {
        "witness": lambda: view.send(*HANDLER.witness),
        "repair": lambda: view.repair(HANDLER.safe),
        "give up": view.give_up,
    }
    for step in steps:
        actions[step]() if step in actions else view.judge(step)
    assert words in str(view)
    assert ("safe at every stop" in str(view)) == first.is_safe
    assert [each.result for each in Practice().done] == [result]


def test_a_dropped_reply_that_was_whole_breaks_nothing_and_costs_no_try():
    """The take-home test passes that stop, and the two must not disagree."""
    dealt(first := Round("async_view", "no_reason", 7, is_safe=False))
    handler, view = deal(first.skeleton, first.fault, first.seed), drill().judge("unsafe")
    assert "whole by luck" in str(view.send((handler.reply, "cut")))
    assert "You broke it" in str(view.send((handler.reply[:-1], "cut")))
    assert Practice().round.result == "first try"


def test_a_step_out_of_turn_or_from_an_old_tab_changes_nothing():
    dealt(FAULTY)
    old = drill()
    assert "not this round's next step" in str(drill().repair(HANDLER.safe))
    drill().judge("unsafe")
    assert MOVED_ON in str(old.judge("safe"))
    assert not Practice().round.said_safe


def test_what_the_learner_types_stays_text():
    dealt(FAULTY)
    assert "<img" not in drill().judge("unsafe").send(("<img src=x>", "cut")).html


@pytest.mark.parametrize(
    "text",
    [
        '{"version": 2, "entries": {}}',
        '{"version": 1, "entr',
        json.dumps({"version": 1, "entries": {"1": vars(FAULTY) | {"seed": "7"}}}),
        json.dumps({"version": 1, "entries": {"1": vars(FAULTY) | {"stage": "new"}}}),
    ],
)
def test_a_newer_or_damaged_record_is_left_alone_and_the_drill_says_so(text, journal):
    journal.parent.mkdir()
    journal.write_text(text, encoding="utf-8")
    assert "progress is not being saved" in str(drill().judge("unsafe"))
    assert "You said not safe" in str(drill())
    assert journal.read_text(encoding="utf-8") == text


def test_a_browser_that_keeps_no_files_says_so(tmp_path, monkeypatch):
    monkeypatch.setattr(practice, "sys", SimpleNamespace(platform="emscripten"))
    assert "not being saved" not in str(drill())
    monkeypatch.setattr(practice, "notebook_folder", lambda: tmp_path / "memory")
    assert "not being saved" in str(drill().judge("unsafe"))


def test_a_round_whose_skeleton_has_gone_is_dealt_anew():
    dealt(
        replace(FAULTY, skeleton="gone", fault="gone", **MISSED), replace(FAULTY, skeleton="gone")
    )
    assert str(restarted()).startswith("Handler 2:")


@pytest.mark.shipped_course
def test_a_fresh_notebook_keeps_the_record(tmp_path):
    dealt(replace(FAULTY, **FOUND))
    fill(tmp_path)
    fresh("drill", tmp_path)
    assert len(Practice().done) == 1
