"""What the board says of a class, on a clock that the test moves."""

import pytest

from harness.lessons.misconceptions import MISCONCEPTIONS
from harness.lessons.outline import TASKS
from harness.room.board.drawing import Pages
from harness.room.board.reading import Reading
from harness.room.board.simulation import SimulatedClass
from harness.room.board.state import Room
from harness.room.board.timings import timings
from harness.room.records import HELP, JOINED, Letter, Record, task_key, vote_key
from tests.room.rooms import OVERSHOOT, words

pytestmark = pytest.mark.shipped_course
START = 1e9
NAMES = ("Ada", "Bo", "Cy", "Di")


class Class:
    """Four students who joined at minute 0, when the clock started."""

    def __init__(self):
        self.room, self.now = Room(), START
        self.room.lesson.set_clock(0, START)
        for name in NAMES:
            self.change(name, JOINED, lambda record: record.done("", START))

    def at(self, minute):
        self.now = START + 60 * minute
        return self

    def change(self, name, key, how):
        self.now += 0.001
        old = self.room.students[name].records if name in self.room.students else {}
        record = Record(**vars(how(old.get(key, Record()))) | {"at": self.now})
        self.room.take(name, Letter(1, "", name, self.now, {key: record}), self.now)
        self.room.follow(self.now)

    def passes(self, task, *names):
        for name in names or NAMES:
            self.change(name, task_key(task), lambda record: record.done("passed", self.now))

    def fails(self, task, name, *mistakes):
        for mistake in mistakes:
            self.change(name, task_key(task), lambda record, why=mistake: record.failed(why))

    def votes(self, question, name, letter):
        self.change(name, vote_key(question), lambda record: record.done(letter, self.now))

    def asks(self, name, result="asked"):
        self.change(name, HELP, lambda _: Record(result=result))

    def page(self, name):
        return Pages(self.room, lambda: self.now, "http://room/bcdf-2345").page(name)

    def says(self, part, page="helpers"):
        return words(self.page(page), part)


@pytest.fixture
def room():
    return Class()


def test_the_mark_is_at_three_in_four(room):
    room.passes("replay", "Ada", "Bo")
    assert room.says("share", "screen").endswith("replay 2 of 4 have passed move on 50%")
    room.passes("replay", "Cy")
    assert room.says("share", "screen").endswith("75% ✓ Ready to move on")


def test_a_pass_stands_when_a_student_breaks_their_answer_again(room):
    room.passes("replay", "Ada")
    room.fails("replay", "Ada", *[OVERSHOOT] * 3)
    assert "1 of 4 have passed" in room.says("share")
    assert "Ada" not in room.says("stuck")


def test_a_student_who_has_gone_does_not_hold_the_share_down(room):
    room.at(29).passes("replay", "Ada", "Bo")
    assert "2 of 4 have passed" in room.says("share")
    assert "2 of 2 have passed" in room.at(31).says("share")


class TestTheCurrentTask:
    def test_it_moves_on_when_most_have_passed_and_begun_the_next(self, room):
        room.passes("replay", "Ada", "Bo", "Cy")
        room.votes("newline", "Ada", "A")
        room.fails("gate", "Bo", "")
        assert room.room.lesson.task == "replay"
        room.passes("gate", "Cy")
        assert room.room.lesson.task == "gate"

    def test_run_all_does_not_begin_the_next_task(self, room):
        room.passes("replay")
        for name in NAMES:
            room.fails("gate", name, "not_attempted")
        assert room.room.lesson.task == "replay"

    def test_it_follows_a_room_that_leaves_a_task_unfinished(self, room):
        for name in NAMES[:3]:
            room.fails("save", name, "")
        assert room.room.lesson.task == "save"

    def test_it_stays_where_the_instructor_put_it_back(self, room):
        room.at(5).passes("replay")
        room.at(15).passes("gate")
        room.room.lesson.go_to("replay", room.at(16).now)
        room.asks("Ada")
        assert room.room.lesson.task == "replay"

    def test_starting_the_clock_forgets_a_trial_run(self, room):
        room.passes("gate")
        room.room.lesson.revealed.append("cut")
        room.room.lesson.set_clock(0, room.at(10).now)
        room.asks("Ada")
        lesson = room.room.lesson
        assert (lesson.task, lesson.finished, lesson.revealed) == ("replay", {}, [])


def test_the_projector_has_no_names_and_no_votes_until_they_are_revealed(room):
    other = Class()
    for name, letter in zip(NAMES, "BBAB", strict=True):
        room.votes("cut", name, letter)
        other.votes("cut", name, "C")
    room.asks("Ada")
    room.fails("replay", "Bo", *[OVERSHOOT] * 3)
    hidden = room.page("screen")
    assert hidden == other.page("screen")
    assert "4 of 4 have voted" in words(hidden)
    assert "✓ Right" not in words(hidden)
    assert "✓ Right 3 C" in room.says("votes")
    room.room.lesson.revealed.append("cut")
    assert "✓ Right 3 C" in room.says("votes", "screen")
    for page in ("screen", "timings", "join"):
        assert not set(NAMES) & set(words(room.page(page)).split()), page
        assert room.room.links.board not in room.page(page), page


@pytest.mark.parametrize(
    ("task", "asks"),
    [
        ("gate", ""),
        ("save", "newline"),
        ("fool", ""),
        ("finish_reason", "cap"),
        ("retry", "collision"),
    ],
)
def test_a_prediction_is_not_shown_before_its_task(room, task, asks):
    room.room.lesson.go_to(task, START)
    assert Reading(room.room, START).prediction == asks


def test_help_is_listed_in_the_order_of_asking(room):
    room.at(1).asks("Cy")
    room.at(2).asks("Ada")
    room.at(3).asks("Bo")
    room.at(4).asks("Cy")
    room.asks("Bo", "withdrawn")
    assert room.at(5.5).says("waiting") == (
        "Asked for help: 2 Cy waiting 4 min No check yet Helped"
        " Ada waiting 3 min No check yet Helped"
    )


def test_stuck_is_the_same_failure_three_times_in_a_row(room):
    room.fails("replay", "Ada", OVERSHOOT, OVERSHOOT, OVERSHOOT)
    room.fails("replay", "Bo", OVERSHOOT, OVERSHOOT, "replay.off_by_one", OVERSHOOT)
    room.fails("replay", "Cy", OVERSHOOT, OVERSHOOT)
    assert "or more: 1 Ada 3 times, 0 hints replay : Overshooting the cut Q" in room.says("stuck")
    room.passes("replay", "Ada")
    assert "or more: nobody Quiet" in room.says("stuck")


def test_quiet_leaves_out_those_who_are_only_waiting(room):
    room.passes("replay", "Ada")
    room.at(3).fails("replay", "Bo", "")
    room.votes("cut", "Cy", "A")
    assert room.at(5.9).says("stuck").endswith("6 minutes or more: nobody")
    assert room.at(6.1).says("stuck").endswith("6 minutes or more: 1 Di 6 min No check yet")


def test_the_commonest_mistake_counts_students_who_make_it_now(room):
    room.fails("replay", "Ada", *["replay.off_by_one"] * 5)
    for name in ("Bo", "Cy"):
        room.fails("replay", name, OVERSHOOT)
    said = room.says("commonest")
    assert "Overshooting the cut 2 students, in replay" in said
    assert said.endswith(MISCONCEPTIONS[OVERSHOOT].reteach)
    room.passes("replay", "Bo", "Cy")
    assert "Off by one 1 student," in room.says("commonest")


def test_two_students_with_one_name_are_told_apart(room):
    room.room.take("another", Letter(1, "", " Ada ", START, {}), START)
    assert "Ada (2)" in room.says("everyone")


@pytest.mark.parametrize(
    ("task", "minute", "verdict", "dropped"),
    [
        ("gate", 22, "On time.", []),
        ("gate", 23, "2 minutes behind.", ["commit_once"]),
        ("finish_reason", 55, "5 minutes behind.", ["commit_once"]),
        ("retry", 80, "10 minutes behind.", []),
        ("mend", 90, "6 minutes behind.", []),
    ],
)
def test_a_late_class_is_told_what_to_drop_of_what_is_ahead(room, task, minute, verdict, dropped):
    room.room.lesson.go_to(task, START)
    assert f"Minute {minute} of 90. {verdict}" in room.at(minute).says("clock", "screen")
    advice = room.says("drops").split()
    assert [w for w in advice if w in TASKS] == dropped
    assert ("left" in advice) == (task in ("retry", "mend"))


def test_a_class_that_finished_a_task_late_is_behind_on_the_next(room):
    room.at(12).passes("replay")
    room.room.lesson.go_to("gate", room.now)
    assert "3 minutes behind" in room.at(13).says("clock")


def test_a_task_is_timed_from_each_students_step_before_it(room):
    room.at(2).votes("cut", "Ada", "B")
    room.fails("replay", "Bo", OVERSHOOT, OVERSHOOT)
    room.change("Di", task_key("replay"), lambda record: record.done("passed", 0.0))
    room.at(5).passes("replay", "Ada")
    room.at(9).passes("replay", "Bo")
    room.at(20).passes("replay", "Ada", "Cy")  # Ada has run her check again.
    replay, gate, *_ = timings(room.room)
    assert replay.minutes == pytest.approx([3, 9, 20], abs=0.01)
    assert (gate.tried, gate.median) == (0, None)
    assert "replay 5 9.0 20.0 9 9 4 4 3 2 0 Overshooting the cut (1) gate 11 – –" in words(
        room.page("timings")
    )


@pytest.mark.parametrize("skew", [-7200, 0, 7200])
def test_a_late_letter_from_a_wrong_clock_gives_the_true_time(room, skew):
    passed, arrives = START + 4 * 60, START + 9 * 60
    record = Record(passed + skew, passed + skew, "passed")
    room.room.take("Ada", Letter(1, "", "Ada", arrives + skew, {"task-replay": record}), arrives)
    assert timings(room.room)[0].minutes == pytest.approx([4], abs=0.01)


def test_an_older_copy_of_a_record_changes_nothing(room):
    room.at(1).asks("Ada")
    room.room.students["Ada"].asked = None  # A helper came.
    for at in (room.now, room.now - 30):
        room.room.take("Ada", Letter(1, "", "Ada", at, {HELP: Record(at, result="asked")}), at)
    assert room.says("waiting") == "Asked for help: nobody"


def test_the_simulated_class_fills_every_part_and_is_labelled_on_every_page():
    room, seen = Room(), ""
    simulated = SimulatedClass(room, START)
    for minute in range(0, 108, 3):
        simulated.play_until(now := START + 60 * minute)
        pages = Pages(room, lambda now=now: now, "link", simulated=True)
        seen += words(pages.page("helpers"))
    for text in ("waiting 1 min", "3 times,", "Tell the room:", "Ready to move on", "This saves"):
        assert text in seen
    assert room.lesson.task == "mend"
    assert all(timing.minutes for timing in timings(room))
    for page in ("helpers", "screen", "timings", "join"):
        assert "Simulated class." in words(pages.page(page))
