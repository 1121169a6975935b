"""`half-sentence room` as a process: who may do what, its limits, and its file."""

import contextlib
import json
import os
import re
import socket
import sqlite3
import threading
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPException
from types import SimpleNamespace
from urllib.parse import urljoin, urlsplit

import psutil
import pytest

from harness.lessons.plan import SLOTS
from harness.room.board import command, server
from harness.room.board.facts import Attendee
from harness.room.board.file import RoomFile
from harness.room.records import HELP, MAX_COUNT, MAX_NAME, RESULTS, SENT, Record
from tests.processes import send, wait_for
from tests.room.rooms import OVERSHOOT, Sender, fetch, running_room, words

PASSED = {"task-replay": Record(done_at=1.0, result="passed")}
STORED = (200, "stored")


@pytest.fixture(scope="module")
def room(tmp_path_factory):
    folder = tmp_path_factory.mktemp("room")
    (folder / "site" / "lab").mkdir(parents=True)
    for name in ("lab/index.html", "python.mjs", ".secret"):
        (folder / "site" / name).write_text(name, encoding="utf-8")
    with running_room(folder, "--site", "site") as running:
        yield running
    said = running.log.read_text(encoding="utf-8")
    assert said.rstrip().endswith("Ctrl-C stops it."), "Nothing else is logged, so no key is."


def connect(link):
    return socket.create_connection((urlsplit(link).hostname, urlsplit(link).port), 60)


def test_it_listens_on_loopback_and_its_link_is_short(room):
    assert urlsplit(room.join).hostname == "127.0.0.1"
    assert len(urlsplit(room.join).path) == 10
    assert "Only this machine can reach it" in room.log.read_text(encoding="utf-8")


def test_the_link_can_be_typed_in_capitals_or_without_its_dash(room):
    for typed in (room.join.upper(), room.join.replace("-", "")):
        assert "This device can reach the room" in fetch(typed)[1]


def test_only_the_boards_link_reads_names_or_presses_buttons(room):
    assert Sender(room.join, "Private Name").send() == STORED
    room.shows("Private Name")
    code, screen = (link.rpartition("/")[2] for link in (room.join, room.screen))
    for key in (code, code.replace("-", ""), screen, ""):
        for path in (f"/board/{key}", f"/board/{key}/timings", f"/{key}/board"):
            assert fetch(room.at(path))[0] == 404
            assert room.press("reveal cut", room.at(path)) in (404, 405)
    assert fetch(room.at(f"/screen/{code.replace('-', '')}"))[0] == 404
    assert [room.press("reveal cut", url) for url in (room.join, room.screen)] == [400, 404]
    for text in (fetch(room.join)[1], fetch(room.screen)[1]):
        assert "Private Name" not in text
        assert room.board.rpartition("/")[2] not in text
    assert screen not in fetch(room.join)[1]


def test_a_name_or_an_id_does_not_let_one_student_write_as_another(room):
    real, other = Sender(room.join, "Twin"), Sender(room.join, "Twin")
    real.send({HELP: Record(result="asked")})
    room.shows("Twin", "waiting")
    button = room.button("helped")
    assert other.send({HELP: Record(result="withdrawn")} | PASSED) == STORED
    assert other.send({}, name="", token=button.split()[1] * 2) == STORED
    room.shows(f"Twin {'○' * len(SLOTS)} Twin (2) ✓○", "everyone")
    assert "Twin waiting" in words(fetch(room.board)[1])
    assert room.press(button) == 200
    room.shows("nobody", "waiting")


def test_a_name_stays_text(room):
    for name in ("<img src=x onerror=alert(1)>", "{{ 7*7 }} `x`", "'); DROP TABLE students;--"):
        assert Sender(room.join, name).send({HELP: Record(result="withdrawn")}) == STORED
        room.shows(name, "everyone")
    assert "<img" not in fetch(room.board)[1]
    Sender(room.join, "Zoë 李\u202e\x1b[2J").send()
    room.shows("Zoë 李")
    assert not {"\u202e", "\x1b"} & set(fetch(room.board)[1])


@pytest.mark.parametrize(
    "records",
    [
        {"task-nonesuch": Record(result="passed")},
        {"task-replay": Record(result="failed", mistake="print(secret)")},
        {"task-replay": Record(result="def replay(): ...")},
        {"task-replay": Record(result="failed", fails=-1)},
        {"vote-cut": Record(result="Z")},
    ],
)
def test_an_unknown_id_is_refused_with_the_rest_of_its_message(room, records):
    status, text = fetch(
        room.join, Sender(room.join, "Unknown").body(records | {"task-gate": Record()})
    )
    assert (status, json.loads(text)["ids"]) == (400, list(records))
    assert room.press("hide cut") == 200  # The next page is drawn afresh.
    assert "Unknown" not in fetch(room.board)[1]


@pytest.mark.parametrize(
    "fields",
    [
        {"version": 2},
        {"token": "1"},
        {"name": "x" * (MAX_NAME + 1)},
        {"name": " \n"},
        {"name": "\ud800"},
        {"name": ["Ada"]},
        {"now": float("nan")},
    ],
    ids=ascii,
)
def test_a_malformed_message_is_refused(room, fields):
    assert Sender(room.join, "Ada").send(**fields) == (400, "refused")


@pytest.mark.parametrize("body", [b"", b"\xff", b"[" * 10_000, b"null"], ids=len)
def test_a_body_that_is_no_message_is_refused(room, body):
    assert fetch(room.join, body)[0] == 400


@pytest.mark.parametrize("at", [1e308, -1e308])
def test_an_absurd_time_breaks_no_page(room, at):
    records = {
        key: Record(at, at, result) for key, result in (("task-gate", "passed"), (HELP, "asked"))
    }
    sender = Sender(room.join, "Time")
    assert sender.send(records, now=-at) == STORED
    assert room.press("clock 0") == 200
    assert [fetch(url)[0] for url in (room.board, room.screen, f"{room.board}/timings")] == [
        200
    ] * 3
    sender.send({}, name="")


@pytest.mark.parametrize("action", ["", "task nonesuch", "clock -1", "reveal x", "helped x"])
def test_an_unknown_button_is_refused(room, action):
    assert room.press(action) == 400


def test_an_oversized_body_is_refused_before_it_is_sent(room):
    head = f"POST {urlsplit(room.join).path} HTTP/1.1\r\nHost: x\r\n"
    with connect(room.join) as connection:
        connection.sendall(f"{head}Content-Length: {server.BODY_BYTES + 1}\r\n\r\n".encode())
        assert connection.recv(100).startswith(b"HTTP/1.1 400")


def test_the_longest_message_that_a_notebook_writes_fits(room):
    most = dict.fromkeys(("repeats", "fails", "hints"), MAX_COUNT)
    records = {
        key: Record(0, 1e9 / 3, results[-1], OVERSHOOT, **most) for key, results in RESULTS.items()
    }
    sender = Sender(room.join, "😀" * MAX_NAME)
    assert len(sender.body(records)) < server.BODY_BYTES / 2
    assert sender.send(records) == STORED
    sender.send({}, name="")


def test_the_site_is_served_and_nothing_beside_it(room):
    root = room.at("/site/")
    assert 'href="site/lab/index.html"' in fetch(room.join)[1]
    assert fetch(f"{root}python.mjs") == (200, "python.mjs")
    for path in ("../room.db", "%2e%2e/room.db", "lab/../../room.db", ".secret", "%2esecret"):
        assert fetch(root + path)[0] in (403, 404), path


def test_the_manual_gives_the_limits_and_the_notice_that_the_code_has(root):
    manual, rates = (root / "docs" / "room.md").read_text(encoding="utf-8"), server.Rates()
    stated = [
        f"{each.at_once:,} at once, then {each.each_second} a second"
        for each in vars(rates).values()
    ]
    stated += [f"{server.STUDENTS:,} students", f"{MAX_NAME} characters", f"> {SENT}\n"]
    stated += [
        f"{server.BODY_BYTES // 1024} KB of body, each within {server.SECONDS_TO_SEND} seconds"
    ]
    assert [text for text in stated if text not in manual] == []


class TestRates:
    @pytest.fixture
    def clock(self, monkeypatch):
        clock = SimpleNamespace(now=1000.0, monotonic=lambda: clock.now)
        monkeypatch.setattr(server, "time", clock)
        return clock

    def test_a_burst_and_then_a_steady_rate_for_each_sender(self, clock):
        rate = server.Rate(10, 2)
        assert sum(rate.admits("a") for _ in range(50)) == 10
        assert rate.admits("b")
        clock.now += 3
        assert sum(rate.admits("a") for _ in range(50)) == 6

    def test_a_class_of_500_behind_one_address_can_all_try_three_times_at_once(self, clock):
        rates = server.Rates()
        assert all(rates.wrong_links.admits("nat") for _ in range(3 * 500))
        assert not rates.wrong_links.is_used_up("nat")
        assert all(rates.strangers.admits("nat") for _ in range(3 * 500))

    def test_its_memory_is_bounded(self, clock):
        rate = server.Rate(1, 1)
        for sender in range(server.REMEMBERED + 1):
            rate.admits(str(sender))
        assert [rate.is_used_up(sender) for sender in "01"] == [False, True]


@pytest.mark.slow
def test_a_flood_or_guessing_is_refused_and_the_class_goes_on(tmp_path):
    def refused(attempt, most):
        with ThreadPoolExecutor(16) as pool:
            rounds = (pool.map(lambda _: attempt(), range(50)) for _ in range(most // 50))
            return any(429 in [each[0] for each in results] for results in rounds)

    with running_room(tmp_path) as room:
        ada, flooder = Sender(room.join, "Ada"), Sender(room.join, "Flooder")
        assert ada.send() == flooder.send() == STORED
        assert refused(flooder.send, 2_000)
        assert Sender(room.join, "Bo").send() == STORED
        assert refused(lambda: fetch(room.at("/aaaa-aaaa")), 10_000)
        assert ada.send(PASSED) == STORED
        room.shows("1 of 3 have passed")


@pytest.mark.slow
def test_idle_connections_keep_nobody_out(tmp_path):
    server._allow_open_files(2 * server.CONNECTIONS)
    with running_room(tmp_path) as room, contextlib.ExitStack() as stack:
        for _ in range(server.CONNECTIONS + 20):
            stack.enter_context(connect(room.join))
        assert Sender(room.join, "Ada").send() == STORED


@pytest.mark.slow
def test_a_full_room_says_so_and_still_hears_its_students(tmp_path):
    with running_room(tmp_path) as room:
        ada = Sender(room.join, "Ada")
        ada.send()
    with contextlib.closing(RoomFile(tmp_path / "room.db")) as kept:
        others = {str(n): Attendee("Other") for n in range(server.STUDENTS - 1)}
        kept.room.lesson.students |= others
        kept.save()
    with running_room(tmp_path) as room:
        assert Sender(room.join, "Late").send() == (403, "refused")
        assert ada.send(PASSED) == STORED


def join_until_it_dies(link, prefix, acknowledged):
    with contextlib.suppress(OSError, HTTPException, ValueError):
        for n in range(10_000):
            if Sender(link, f"{prefix}-{n}").send(PASSED) == STORED:
                acknowledged.append(f"{prefix}-{n}")


@pytest.mark.slow
def test_after_a_kill_the_same_command_has_the_same_links_and_all_that_was_acknowledged(tmp_path):
    acknowledged, links = [], set()

    for life in range(3):
        with running_room(tmp_path) as room:
            links.add((room.join, room.board, room.screen))
            everyone = words(fetch(room.board)[1], "everyone")
            assert [name for name in acknowledged if f" {name} ✓" not in everyone] == []
            # The clock runs on, and a sender can wait a minute on the dead server's socket.
            assert bool(re.search(r"Minute 4\d", words(fetch(room.screen)[1]))) == (life > 0)
            assert room.press("clock 40") == 200
            senders = [
                threading.Thread(
                    target=join_until_it_dies, args=(room.join, f"{life}-{n}", acknowledged)
                )
                for n in range(8)
            ]
            for sender in senders:
                sender.start()
            wait_for(lambda life=life: len(acknowledged) > 60 * (life + 1))
            room.kill()
            for sender in senders:
                sender.join()
    assert len(links) == 1


@pytest.mark.slow
def test_leaving_takes_the_name_off_the_disk_and_ctrl_c_is_quiet(tmp_path):
    with running_room(tmp_path) as room:
        stays, leaves = Sender(room.join, "Stays Here"), Sender(room.join, "Goes Away")
        assert stays.send() == leaves.send(PASSED) == leaves.send({}, name="") == STORED
        room.shows("Everyone: 1")
        with pytest.raises(OSError, match="Another room is using"):
            RoomFile(tmp_path / "room.db")
        send(room.process, "SIGINT")
        assert room.process.wait(60) == 0
    assert "Traceback" not in room.log.read_text(encoding="utf-8")
    kept = b"".join(path.read_bytes() for path in tmp_path.glob("room.db*"))
    assert b"Stays Here" in kept
    assert b"Goes Away" not in kept
    assert stays.token.encode() not in kept
    assert os.name == "nt" or (tmp_path / "room.db").stat().st_mode & 0o077 == 0


@pytest.mark.slow
def test_ctrl_c_is_quiet_in_a_busy_room(tmp_path):
    acknowledged = []
    with ThreadPoolExecutor(16) as pool, running_room(tmp_path) as room:
        for n in range(16):
            pool.submit(join_until_it_dies, room.join, n, acknowledged)
        wait_for(lambda: len(acknowledged) > 30)
        send(room.process, "SIGINT")
        assert room.process.wait(60) == 0
    assert room.log.read_text(encoding="utf-8").partition("Ctrl-C stops it.")[2].strip() == ""


@pytest.mark.slow
def test_a_simulated_room_behind_a_proxy_keeps_nothing_and_answers_on_both_paths(tmp_path):
    with running_room(tmp_path, "--simulate", "--url", "https://example.org/a/room/") as room:
        assert room.join.startswith("https://example.org/a/room/")
        path = urlsplit(room.board).path
        for passed_on in (path, path.removeprefix("/a/room")):
            assert "Simulated class." in fetch(urljoin(room.without_proxy, passed_on))[1]
    assert list(tmp_path.glob("*.db*")) == []


@pytest.mark.parametrize("host", ["0.0.0.0", "192.0.2.7"])
def test_on_a_network_the_instructors_link_is_on_loopback(host, tmp_path, monkeypatch):
    """Nothing here listens on a network: the sockets are stand-ins."""
    bound, said = [], []

    def bind(port, address, **_):
        bound.append(address)
        return [SimpleNamespace(getsockname=lambda: (address, port))]

    async def serve(*arguments):
        said.extend(arguments[-1])

    monkeypatch.setattr(command, "bind_sockets", bind)
    monkeypatch.setattr(command, "_serve", serve)
    monkeypatch.setattr(command, "_addresses", lambda _: ["192.0.2.7"])
    command.room(host, None, tmp_path / "room.db", url=None, site=None, simulate=False)
    assert said[0].startswith("Join: http://192.0.2.7:8643/")
    assert said[1].startswith("Board: http://127.0.0.1:8643/board/")
    assert f"not encrypted, it is http://192.0.2.7:8643/board/{said[1][-32:]}" in "".join(said)
    assert bound == ([host] if host == "0.0.0.0" else [host, "127.0.0.1"])


class TestItRefusesToStart:
    def start(self, file, **options):
        command.room("127.0.0.1", 0, file, **{"url": None, "site": None} | options, simulate=False)

    @pytest.mark.parametrize(
        ("is_ours", "change", "message"),
        [
            (False, "CREATE TABLE grades (mark)", "another program made it"),
            (True, "PRAGMA user_version = 3", "a newer half-sentence made"),
            (True, "INSERT INTO students VALUES ('a', '{')", "it is damaged"),
            (False, None, "not a database"),
        ],
    )
    def test_on_a_file_that_it_cannot_use_and_leaves_it(self, tmp_path, is_ours, change, message):
        path = tmp_path / "room.db"
        if is_ours:
            with contextlib.closing(RoomFile(path)) as kept:
                kept.save()
        if change:
            with contextlib.closing(sqlite3.connect(path)) as db:
                db.executescript(change)
        else:
            path.write_bytes(b"Name,Mark\n" * 100)
        before = path.read_bytes()
        with pytest.raises(ValueError, match=message):
            self.start(path)
        assert path.read_bytes() == before

    @pytest.mark.slow
    def test_on_a_busy_port(self, room, tmp_path):
        port = urlsplit(room.join).port
        with pytest.raises(AssertionError) as stopped, running_room(tmp_path, port=port):
            pass
        assert stopped.match("Give another --port")
        assert "Traceback" not in str(stopped.value)

    def test_on_a_wrong_site_or_url(self, tmp_path):
        with pytest.raises(ValueError, match="`site` builds one"):
            self.start(tmp_path / "room.db", site=tmp_path)
        with pytest.raises(ValueError, match="such as https://"):
            self.start(tmp_path / "room.db", url="example.org")
        assert list(tmp_path.iterdir()) == []


def test_on_every_address_the_link_names_the_real_network_first(monkeypatch):
    cards = {"lo": "127.0.0.1", "docker0": "172.17.0.1", "wlan0": "192.168.1.20"}
    cards |= {"eth0": "10.0.0.5", "eth1": "169.254.3.4", "vEthernet (WSL)": "172.20.0.1"}
    addresses = {n: [SimpleNamespace(family=socket.AF_INET, address=a)] for n, a in cards.items()}
    monkeypatch.setattr(psutil, "net_if_addrs", lambda: addresses)
    status = {name: SimpleNamespace(isup=name != "eth0") for name in cards}
    monkeypatch.setattr(psutil, "net_if_stats", lambda: status)
    assert command._addresses("0.0.0.0") == ["192.168.1.20", "172.17.0.1", "172.20.0.1"]
