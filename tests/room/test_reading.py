"""What the board and Timings say of a class, on a clock that the test moves."""

import re
from dataclasses import replace
from random import Random

import pytest

from harness.lessons.misconceptions import MISCONCEPTIONS
from harness.lessons.plan import ORDER, SLOTS
from harness.notebook.outline import TASKS
from harness.room.board.command import play
from harness.room.board.drawing import Pages
from harness.room.board.file import RoomFile
from harness.room.board.reading import BoardReading, timings
from harness.room.records import HELP, JOINED, Message, Record, task_key, vote_key
from tests.marks import slow_after
from tests.room.rooms import OVERSHOOT, words

pytestmark = pytest.mark.shipped_course
START = 1e9
NAMES = ("Ada", "Bo", "Cy", "Di")


class Class:
    """Students who joined at minute 0, when the clock started."""

    def __init__(self, names=NAMES, *, starts=True):
        self.file, self.now = RoomFile(None), START
        self.file.close()
        self.room = self.file.room
        if starts:
            self.presses("start")
        self.joins(*names)

    def at(self, minute):
        self.now = START + 60 * minute
        return self

    def presses(self, *buttons):
        for button in buttons:
            self.room.press(button, self.now)
        return self

    def change(self, name, key, how):
        self.now += 0.001
        student = self.room.lesson.students.get(name)
        record = replace(
            how(student.records.get(key, Record()) if student else Record()), at=self.now
        )
        assert self.room.take(name, Message(1, "", name, self.now, {key: record}), self.now)

    def joins(self, *names, passed=()):
        for name in names:
            self.change(name, JOINED, lambda record: record.done("", self.now))
            for task in passed:
                self.change(name, task_key(task), lambda record: record.done("passed", 0.0))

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
        return Pages(self.file, lambda: self.now, "http://room/bcdf-2345").page(name)

    def says(self, part, page="helpers"):
        return words(self.page(page), part)

    def buttons(self):
        """What each button that can be seen at once sends, by its label."""
        page = re.sub(r"(?s)<details>.*?</details>", "", self.page("helpers"))
        return {label: do for do, label in re.findall(r'value="([^"]*)">([^<]*)</button>', page)}

    def finished(self):
        """From Timings: for each task, when 75% had passed and when the class moved on."""
        rows = re.findall(r"(?s)<tr>\s*<th><code>.*?</tr>", self.page("timings"))
        cells = (words(row).split() for row in rows)
        return {row[0]: " ".join(row[5:7]) for row in cells if row[5:7] != ["–", "–"]}


@pytest.fixture
def room():
    return Class()


def test_the_mark_is_at_three_in_four(room):
    room.passes("replay", "Ada", "Bo")
    assert room.says("share", "screen").endswith("replay 2 of 4 have passed 75%")
    room.passes("replay", "Cy")
    assert room.says("share", "screen").endswith("✓ Ready to move on: 75% or more have passed.")


def test_a_pass_stands_when_a_student_breaks_their_answer_again(room):
    room.passes("replay", "Ada")
    room.fails("replay", "Ada", *[OVERSHOOT] * 3)
    assert "1 of 4 have passed" in room.says("share")
    assert "Ada" not in room.says("stuck")


def test_nobody_leaves_the_count_by_being_silent(room):
    room.at(31).passes("replay", "Ada")
    assert "1 of 4 have passed" in room.says("share")
    assert "Ready" not in room.says("share")
    assert "or more: 3 Bo 30 min No check yet Cy" in room.says("stuck")


class TestWhereTheClassIs:
    def test_work_done_at_home_counts_and_has_no_time_and_moves_nothing(self):
        room = Class([])
        room.at(1).joins("Ada", passed=SLOTS)
        room.passes("mend", "Ada")  # She runs a check again.
        assert room.says("share").endswith("75% ✓ Ready to move on: 75% or more have passed.")
        assert room.finished() == {}
        room.at(2).joins("Bo", "Cy", "Di")
        assert "replay 1 of 4 have passed" in room.at(40).says("share")
        assert "Minute 40 of 90. 31 minutes behind." in room.says("clock")
        assert room.finished() == {}
        assert not any(each.minutes for each in timings(room.room.lesson))

    def test_one_early_pass_does_not_finish_a_task_for_those_who_join_after_it(self):
        room = Class(["Ada"])
        room.at(2).passes("replay", "Ada")
        room.at(3).joins("Bo", "Cy", "Di")
        assert room.finished() == {}
        room.at(8).passes("replay", "Bo", "Cy")
        room.at(10).presses("task gate")
        room.at(50).joins("Late", "Later")
        assert room.finished() == {"replay": "8 10"}

    def test_it_suggests_the_task_that_most_have_reached_and_does_not_move(self, room):
        room.at(5).fails("save", "Ada", "")
        room.passes("gate", "Bo")
        assert "ove on" not in room.says("share")
        room.fails("sweep", "Cy", "")
        assert room.says("share").endswith(
            "replay 0 of 4 have passed 75% Move on: 3 of 4 are on gate , or further."
        )
        room.fails("save", "Bo", "")
        assert room.buttons()["Go to save"] == "task save"

    def test_run_all_and_an_extra_task_are_not_a_reason_to_move(self, room):
        for name in NAMES:
            room.fails("witness", name, "")
        assert "ove on" not in room.says("share")
        for name in NAMES:
            room.fails("gate", name, "not_attempted")
        assert "ove on" not in room.says("share")

    def test_a_task_that_began_late_still_has_its_time(self, room):
        room.at(15).presses("task gate")
        assert "ove on" not in room.at(25.9).says("share")
        assert room.at(26).says("share").endswith("Move on: this task has had its time.")

    def test_a_look_back_changes_only_the_share_and_the_votes(self, room):
        room.at(7).passes("replay")
        room.at(10).presses("task gate")
        before = room.at(18).page("helpers"), room.page("timings")
        room.presses("task replay")
        assert "replay 4 of 4 have passed 75% Looking back. The class is on gate" in room.says(
            "share"
        )
        assert "On time. The plan has gate" in room.says("clock")
        room.presses("task gate")
        assert (room.page("helpers"), room.page("timings")) == before
        assert room.finished() == {"replay": "7 10"}

    def test_a_move_by_mistake_can_be_undone(self, room):
        room.at(2).presses("task gate", "task save", "task replay")
        room.presses(room.buttons()["Move the class back to replay"])
        assert room.finished() == {}
        assert room.at(9).presses("task gate").finished() == {"replay": "– 9"}

    def test_a_jump_by_mistake_leaves_no_trace(self, room):
        room.at(10).presses("task mend", "task gate", "move gate")
        room.at(21).presses("task save")
        assert room.finished() == {"replay": "– 10", "gate": "– 21"}

    def test_what_was_pressed_before_minute_0_was_a_trial(self):
        room = Class(starts=False).presses("reveal cut", "task mend", "task replay")
        assert "✓ Right" in room.says("votes", "screen")
        room.at(10).presses("start")
        assert room.says("share").endswith("replay 0 of 4 have passed 75%")
        assert "✓ Right" not in room.says("votes", "screen")

    def test_it_goes_on_through_the_optional_tasks(self, room):
        room.at(80).presses("task mend").passes("mend")
        for name in NAMES[:3]:
            room.at(110).fails("hunt_agent", name, "", "", "")
        assert "Move on: 3 of 4 are on hunt_agent" in room.says("share")
        room.presses(room.buttons()["hunt_agent ›"])
        assert "hunt_agent 0 of 4 have passed" in room.says("share")
        assert room.says("clock").startswith("Minute 110. 1 ")
        assert "or more: 3 Ada 3 times" in room.says("stuck")
        assert "Ada ○○○○○○○○○✓✗ Bo" in room.says("everyone")
        room.at(115).passes("hunt_agent")
        assert "Ready to move on" in room.says("share")
        room.at(116).presses(room.buttons()["proof ›"])
        assert room.finished()["hunt_agent"] == "115 116"

    def test_a_task_that_the_course_has_lost_is_passed_over(self, room):
        room.at(9).presses("task gate", "task save")
        room.room.lesson.presses[-1] = room.room.lesson.presses[-1]._replace(target="lost")
        assert "gate 0 of 4" in room.says("share")


class TestTheClock:
    @pytest.mark.parametrize("pressed", [-9, 6.5, 11])
    def test_correcting_it_corrects_everything(self, room, pressed):
        wrong = Class(starts=False).at(pressed).presses("start")
        for each in (room, wrong):
            each.at(6).passes("replay")
            each.at(9).presses("task gate")
        wrong.at(12).presses("clock 12")
        assert "Minute 12 of 90. On time. The plan has gate" in wrong.says("clock")
        assert wrong.finished() == {"replay": "6 9"}
        for page in ("helpers", "screen", "timings"):
            assert words(wrong.page(page)) == words(room.at(12).page(page))

    def test_a_second_press_of_start_does_nothing(self, room):
        assert "Minute 5 of" in room.at(5).presses("start").says("clock")

    def test_talk_after_a_task_makes_a_class_late(self, room):
        room.at(7).passes("replay")
        assert "On time." in room.at(11).says("clock")
        assert "12 minutes behind." in room.at(22).says("clock")
        assert "12 minutes behind." in room.presses("task gate").says("clock")

    def test_a_forgotten_arrow_does_not_make_a_class_late(self, room):
        room.at(10).presses("task gate").at(34).passes("sweep")
        assert room.says("clock").startswith("Minute 34 of 90. The plan has")  # It cannot tell.
        assert "5 minutes behind." in room.at(45).says("clock")
        assert room.says("drops") == ""

    def test_nobody_is_quiet_for_having_come_early(self):
        room = Class(starts=False).at(15).presses("start")
        assert room.at(20).says("stuck").endswith("6 minutes or more: nobody")

    def test_a_class_that_began_a_task_late_catches_up_by_passing_it_early(self, room):
        room.at(15).presses("task gate")
        assert "5 minutes behind." in room.at(18).says("clock")
        room.passes("gate")
        assert "On time." in room.says("clock")

    @pytest.mark.parametrize(
        ("passed", "minute", "verdict"),
        [
            (83, 89, "On time."),
            (88, 89, "4 minutes behind."),
            (83, 100, "The planned time is over."),
        ],
    )
    def test_the_end_of_the_plan(self, room, passed, minute, verdict):
        room.at(78).presses("task mend").at(passed).passes("mend")
        assert f"Minute {minute} of 90. {verdict}" in room.at(minute).says("clock")


@pytest.mark.parametrize("seed", slow_after(3, range(12)))
def test_any_looks_back_and_corrections_give_the_figures_of_the_straight_class(seed):
    random, straight, other = Random(seed), Class(), Class(starts=False)
    other.at(random.uniform(-10, 0)).presses(*["start"] * random.randrange(2))
    place = 0
    for minute in range(1, 100):
        name, near = random.choice(NAMES), ORDER[max(0, place + random.randint(-1, 1))]
        passes, joins, moves = (random.random() < chance for chance in (0.7, 0.03, 0.12))
        place += moves
        for room in (straight.at(minute), other.at(minute)):
            room.presses(*[f"task {ORDER[place]}"] * moves)
            room.joins(*[f"Late {minute}"] * joins, passed=[near])
            room.passes(near, name) if passes else room.fails(near, name, "", "")
        for _ in range(random.choice((0, 0, 1, 3))):  # A look may last, and a correction be wrong.
            looks = [f"task {task}" for task in ORDER[: place + 1]]
            other.presses(random.choice([*looks, "start", f"clock {random.randrange(200)}"]))
        if minute % 11 == 0:
            other.at(minute + 0.5).presses(f"task {ORDER[place]}")
            other.at(minute).presses(f"clock {minute}")
            for page in ("helpers", "screen", "timings"):
                assert words(other.at(minute + 0.75).page(page)) == words(
                    straight.at(minute + 0.75).page(page)
                )
    assert straight.finished()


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
    room.presses("reveal cut")
    assert "✓ Right 3 C" in room.says("votes", "screen")
    for page in ("screen", "timings", "join"):
        assert not set(NAMES) & set(words(room.page(page)).split()), page
        assert room.room.links.board not in room.page(page), page
    assert room.presses("hide cut").page("screen") == hidden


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
    assert BoardReading(room.presses(f"task {task}").room.lesson, START).prediction == asks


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


def test_helped_answers_one_call_however_often_it_is_pressed(room):
    room.at(1).asks("Ada")
    button = room.buttons()["Helped"]
    room.asks("Bo")
    assert room.at(2).presses(button, button).says("waiting").startswith("Asked for help: 1 Bo")
    room.at(3).asks("Ada")
    assert "help: 2 Bo waiting 2 min No check yet Helped Ada" in room.at(4).presses(button).says(
        "waiting"
    )


def test_stuck_is_the_same_failure_three_times_in_a_row(room):
    room.fails("replay", "Ada", OVERSHOOT, OVERSHOOT, OVERSHOOT)
    room.fails("replay", "Bo", OVERSHOOT, OVERSHOOT, "replay.off_by_one", OVERSHOOT)
    room.fails("replay", "Cy", OVERSHOOT, OVERSHOOT)
    assert "or more: 1 Ada 3 times, 0 hints replay : Overshooting the cut Q" in room.says("stuck")
    room.passes("replay", "Ada")
    assert "or more: nobody Quiet" in room.says("stuck")


@pytest.mark.parametrize(
    ("verb", "task", "details", "stays"),
    [
        ("passes", "replay", (), True),
        ("passes", "gate", (), True),
        ("fails", "gate", ("",), True),
        ("fails", "sweep", ("not_attempted",), True),
        ("fails", "sweep", ("",), False),
        ("passes", "sweep", (), False),
    ],
)
def test_a_student_is_stuck_until_they_pass_or_try_a_later_task(room, verb, task, details, stays):
    room.passes("replay", "Ada")
    room.at(20).fails("save", "Ada", "", "", "")
    getattr(room.at(21), verb)(task, "Ada", *details)
    assert ("Ada 3 times, 0 hints save" in room.says("stuck")) == stays


def test_once_enough_have_passed_those_who_are_silent_on_the_next_task_are_quiet(room):
    room.at(10).presses("task gate").at(15).passes("gate")
    room.at(16).passes("save", "Ada")
    assert "6 minutes or more: 3 Bo 7 min Passed gate" in room.at(22.5).says("stuck")
    assert room.buttons()["save ›"] == "task save"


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
    room.room.take("another", Message(1, "", " Ada ", START, {}), START)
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
    room.presses(f"task {task}")
    assert f"Minute {minute} of 90. {verdict}" in room.at(minute).says("clock", "screen")
    advice = room.says("drops").split()
    assert [w for w in advice if w in TASKS] == dropped
    assert ("left" in advice) == (task in ("retry", "mend"))


@pytest.mark.parametrize(("minute", "saves"), [(58, "7 minutes"), (62, "3 minutes"), (65, None)])
def test_advice_to_drop_a_task_counts_only_the_minutes_not_yet_spent(room, minute, saves):
    room.at(58).presses("task commit_once")
    said = room.at(minute).says("drops")
    assert said.endswith(f"This saves about {saves}." if saves else "Keep the hand-in.")


def test_a_task_is_timed_from_each_students_step_before_it(room):
    room.at(2).votes("cut", "Ada", "B")
    room.fails("replay", "Bo", OVERSHOOT, OVERSHOOT)
    room.change("Di", task_key("replay"), lambda record: record.done("passed", 0.0))
    room.at(5).passes("replay", "Ada")
    room.at(9).passes("replay", "Bo")
    room.at(20).passes("replay", "Ada", "Cy")  # Ada has run her check again.
    replay, gate, *_ = timings(room.room.lesson)
    assert replay.minutes == pytest.approx([3, 9, 20], abs=0.01)
    assert (gate.tried, gate.median) == (0, None)
    assert "replay 5 9.0 20.0 9 9 – 4 4 3 2 0 Overshooting the cut (1) gate 11 – –" in words(
        room.page("timings")
    )


@pytest.mark.parametrize("skew", [-7200, 0, 7200])
def test_a_late_message_from_a_wrong_clock_gives_the_true_time(room, skew):
    passed, arrives = START + 4 * 60, START + 9 * 60
    record = Record(passed + skew, passed + skew, "passed")
    records = {JOINED: Record(START + skew, START + skew), "task-replay": record}
    room.room.take("Eve", Message(1, "", "Eve", arrives + skew, records), arrives)
    assert timings(room.room.lesson)[0].minutes == pytest.approx([4], abs=0.01)


def test_an_older_copy_of_a_record_changes_nothing(room):
    room.at(1).asks("Ada")
    room.presses(room.buttons()["Helped"])
    for at in (room.now, room.now - 30):
        room.room.take("Ada", Message(1, "", "Ada", at, {HELP: Record(at, result="asked")}), at)
    assert room.says("waiting") == "Asked for help: nobody"


@pytest.mark.slow
def test_the_simulated_class_fills_every_part_and_is_labelled_on_every_page():
    room, seen = Class([], starts=False), ""
    for minute in range(0, 100, 2):
        play(room.room, room.at(minute).now)
        pages = Pages(room.file, lambda: room.now, "link", simulated=True)
        seen += words(pages.page("helpers"))
        board = BoardReading(room.room.lesson, room.now)
        if "Ready" in room.says("share") or "or further" in room.says("share"):
            room.presses(*[f"task {board.suggestion[0]}"] * (board.task != "mend"))
    for text in ("waiting 1 min", "3 times,", "Tell the room:", "Ready to move on", "This saves"):
        assert text in seen
    assert board.task == "mend"
    assert all(timing.minutes for timing in timings(room.room.lesson))
    for page in ("helpers", "screen", "timings", "join"):
        assert "Simulated class." in words(pages.page(page))
    play(room.presses("new 0.0").room, room.now)
    assert "replay 0 of 24 have passed" in room.says("share")
