"""`half-sentence sweep`, on a small program that uses only the standard library."""

import os
import re
import shlex
import signal
import subprocess
import sys
import time
from contextlib import suppress
from functools import partial
from xml.etree import ElementTree

import psutil
import pytest

from harness.endpoint import PracticeEndpoint
from tests.processes import descendants, is_gone, wait_for

PROGRAM = """
import json, os, socket, sys, time
if sys.argv[1] == "caches":
    os.makedirs("__pycache__", exist_ok=True)
    if os.listdir("__pycache__"):
        sys.exit(print("from the cache"))
    open("__pycache__/reply", "w").close()
assert os.environ["OPENAI_API_KEY"] == os.environ["ANTHROPIC_AUTH_TOKEN"] == "not-a-real-key"
host, port = os.environ["OPENAI_BASE_URL"].split("/")[2].split(":")
with socket.create_connection((host, int(port))) as connection:
    connection.sendall(b"POST /v1/chat/completions HTTP/1.0\\r\\n\\r\\n")
    body = b"".join(iter(lambda: connection.recv(9999), b""))
events = [line[6:] for line in body.split(b"\\n")[:-1] if line.startswith(b"data: {")]
choices = [json.loads(event)["choices"][0] for event in events]
text = "".join(choice["delta"].get("content", "") for choice in choices)
finished, habit = any(choice["finish_reason"] == "stop" for choice in choices), sys.argv[1]
if habit in ("saves", "careful"):
    with open("runs.log", "a") as file:
        print(time.time(), file=file)
    if text and (finished or habit == "saves"):
        with open("answers.txt", "a") as file:
            print(time.time(), text, file=file)
    sys.exit(0 if finished else 1)
if habit == "scribbles":  # After the first look, it never stops writing.
    with open("answers.txt", "a", buffering=1) as file:
        while "The other stops follow" in open("sweep.log", encoding="latin-1").read():
            print(os.getpid(), file=file)
        sys.exit(print(text, file=file))
if habit == "spins":
    print("\\r| wait" * (2 if os.path.exists("__pycache__") else 9), end="\\r", flush=True)
    print("/ wait\\n\\x1b[999D\\x1b[1A\\x1b[J" * 3, end="", flush=True)
    os.makedirs("__pycache__", exist_ok=True)
if habit.startswith("leaves"):
    import subprocess
    write = f"import time; time.sleep({0 if finished else 0.5})"
    how = {"env": {}} if "bare" in habit else {"start_new_session": True}
    write += f"; open('answers.txt', 'a').write({text!r})"
    subprocess.Popen([sys.executable, "-S", "-c", write], **how)
    sys.exit(0 if finished else 1)
if habit == "hangs" and not finished:
    import subprocess
    sleeper = [sys.executable, "-c", "import time; time.sleep(600)"]
    child = subprocess.Popen(sleeper, start_new_session=True)
    with open("child.part", "w") as file:
        file.write(str(child.pid))
    os.replace("child.part", "child")
    time.sleep(600)
if habit not in ("silent", "hides") and (finished or habit != "quiet"):
    print(text)
if habit == "repeats":
    print(text)
if habit == "unfinished":
    raise NotImplementedError
if habit == "hides":
    sys.exit(print("could not save", file=sys.stderr))
if habit == "slips" and not finished:
    log(text)
if habit == "exits" and not finished:
    raise RuntimeError("unfinished \\x1b[31mnow\\a")
"""


@pytest.fixture
def command(root, tmp_path, tmp_path_factory, monkeypatch):
    """The command line that sweeps the program, in a folder with a real-looking key set."""
    (tmp_path / "app.py").write_text(PROGRAM, encoding="utf-8")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path_factory.mktemp("state")))
    monkeypatch.setenv("PYTHONPATH", str(root))
    monkeypatch.setenv("ANTHROPIC_AUTH_TOKEN", "real")
    with PracticeEndpoint() as provider:
        monkeypatch.setenv("OPENAI_BASE_URL", provider.url)
        yield lambda habit, *options: [
            *(sys.executable, "-m", "harness", "sweep", *options),
            *("--", sys.executable, "-S", "app.py", habit),
        ]
        assert not provider.requests


def run(arguments):
    done = subprocess.run(arguments, capture_output=True, encoding="utf-8", timeout=600)
    assert "Traceback" not in done.stderr, done.stderr
    return done


def wait_for_the_end_of(pid_file):
    with suppress(psutil.NoSuchProcess):
        wait_for(partial(is_gone, psutil.Process(int(pid_file.read_text()))))


@pytest.mark.slow
def test_an_unsafe_program_exits_with_1_after_progress_a_report_and_junit_xml(command):
    done = run(command("careless", "--payload", "12", "--jobs", "3", "--junit-xml", "out/x.xml"))
    assert done.returncode == 1
    failed, tried = re.search(
        r"It fails (\d+) of (\d+) stops, and can commit '1'", done.stdout
    ).groups()
    assert done.stderr.splitlines()[-1] == f"{tried}/{tried} stops tried, {failed} failed"
    first, progress = done.stderr.split("with Ctrl-C.\n")
    assert ("committed   '1'" in first, len(progress.splitlines())) == (True, 10)
    assert "print nothing, or exit with a status other than 0" in done.stdout

    suite = ElementTree.parse("out/x.xml").getroot().find("testsuite")
    assert len(suite.findall("testcase")) == int(suite.get("tests")) == int(tried) + 1
    assert len(suite.findall("testcase/failure")) == int(suite.get("failures")) == int(failed)
    assert "committed   '1'" in suite.find("testcase[@name='cap@1']/failure").text

    if os.name == "posix":
        replay = shlex.split(re.search(r".* -m harness sweep .*", done.stdout)[0])
        assert "fails 1 of 1 stop," in run(replay).stdout


@pytest.mark.slow
@pytest.mark.parametrize("habit", ["quiet", "exits"])
def test_a_program_that_prints_nothing_or_fails_commits_nothing(command, habit):
    one, four = (run(command(habit, "--payload", "12", "--jobs", jobs)) for jobs in "14")
    assert (one.returncode, four.returncode) == (0, 0)
    assert one.stdout.split("It raised")[0] == four.stdout.split("It raised")[0]
    assert "\x1b" not in one.stdout


def test_the_report_says_why_a_program_exited(command):
    done = run(command("exits", "--payload", "12", "--only", "cap@1"))
    assert done.returncode == 0
    assert r"status 1, RuntimeError: unfinished now\x07" in done.stdout


@pytest.mark.slow
def test_an_undefined_name_fails_and_each_other_reason_for_an_exit_is_listed(command):
    done = run(command("slips", "--payload", "1", "--jobs", "2"))
    assert (done.returncode, "has never run" in done.stdout) == (1, True)
    raised = done.stdout.split("It raised:\n")[1].split("\n\n")[0]
    assert ("NameError: name 'log'" in raised, "KeyError" in raised) == (True, True)


@pytest.mark.slow
def test_a_program_must_commit_the_whole_reply(command):
    done = run(command("silent", "--payload", "12", "--junit-xml", "x.xml"))
    assert (done.returncode, "Print what you committed" in done.stdout) == (1, True)
    assert ElementTree.parse("x.xml").find("*/testcase[@name='uncut']/failure") is not None


@pytest.mark.slow
def test_an_unfinished_program_is_shown_its_error_and_its_line(command):
    done = run(command("unfinished", "--payload", "12"))
    line = PROGRAM.splitlines().index("    raise NotImplementedError") + 1
    assert (done.returncode, f'app.py", line {line}' in done.stdout) == (1, True)
    assert "did not run to its end" in done.stdout
    assert "payload" not in done.stdout


@pytest.mark.slow
def test_a_program_that_commits_nothing_is_shown_what_it_logged(command):
    assert "stderr      could not save" in run(command("hides", "--payload", "12")).stdout


@pytest.mark.slow
def test_a_program_may_not_print_the_reply_twice(command):
    done = run(command("repeats", "--payload", "12"))
    assert (done.returncode, "committed   '12', 2 times" in done.stdout) == (1, True)
    assert "allow" not in done.stdout  # The command has no such option.


@pytest.mark.slow
def test_half_an_answer_in_a_file_fails_whatever_the_exit_status(command, tmp_path):
    (answers := tmp_path / "answers.txt").write_text("old\n")
    done = run(command("saves", "--watch", "answers.txt", "--ignore", "*.log", "--only", "cap@8"))
    assert (done.returncode, "It is 12" in done.stdout) == (1, True)
    assert "--payload 'It is 12500.'" in done.stdout.replace('"', "'")
    assert answers.read_text() == "old\n"
    if os.name == "posix":
        assert (
            run(shlex.split(re.search(r".* -m harness sweep .*", done.stdout)[0])).returncode == 1
        )


@pytest.mark.slow
def test_a_careful_program_passes_although_it_saves_the_time(command, tmp_path):
    done = run(command("careful", "--payload", "1", "--watch", ".", "--ignore", "*.log"))
    assert (done.returncode, "left out" in done.stdout) == (0, True), done.stdout
    assert not (tmp_path / "answers.txt").exists()


@pytest.mark.slow
def test_a_file_that_is_neither_watched_nor_ignored_is_a_misuse(command):
    done = run(command("saves", "--ignore", "*.log"))
    assert done.returncode == 2
    assert re.search("changed answers.txt, .*--watch.*--ignore", done.stderr)


@pytest.mark.slow
def test_a_program_with_a_cache_gets_no_verdict_until_the_cache_is_watched(command):
    done = run(command("caches"))
    assert (done.returncode, "name its path with --watch" in done.stderr) == (2, True)


@pytest.mark.slow
def test_a_spinner_is_not_part_of_what_is_printed(command):
    done = run(command("spins", "--payload", "12", "--only", "split"))
    assert (done.returncode, "committed   '12'" in done.stdout) == (0, True)


@pytest.mark.slow
@pytest.mark.posix
@pytest.mark.parametrize("habit", ["leaves", "leaves bare"])
def test_a_process_that_is_left_behind_is_waited_for(command, habit):
    done = run(command(habit, "--payload", "12", "--watch", "answers.txt", "--only", "cap@1"))
    assert (done.returncode, "not safe to stop" in done.stdout) == (1, True)


@pytest.mark.slow
def test_a_program_that_hangs_is_killed_with_its_children(command, tmp_path):
    done = run(command("hangs", "--payload", "12", "--timeout", "5"))
    assert (done.returncode, "ran out of time" in done.stdout) == (1, True)
    wait_for_the_end_of(tmp_path / "child")


def heeding(name):
    """A background job ignores Ctrl-C, as nohup does SIGHUP, and so would a child of the tests."""
    return partial(signal.signal, getattr(signal, name), signal.SIG_DFL)


@pytest.mark.slow
@pytest.mark.posix
@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGHUP"])
def test_ctrl_c_again_and_again_still_leaves_the_files_as_they_were(command, tmp_path, name):
    answers = tmp_path / "answers.txt"
    answers.write_text("old\n")
    options = ("--payload", "12500", "--watch", "answers.txt", "--ignore", "sweep.log")
    with (
        (tmp_path / "sweep.log").open("wb") as log,
        subprocess.Popen(
            command("scribbles", *options), stderr=log, preexec_fn=heeding(name)
        ) as it,
    ):
        wait_for(lambda: answers.stat().st_size > 1000)
        programs = descendants(it)
        while it.poll() is None:
            it.send_signal(getattr(signal, name))
            time.sleep(0.001)
    left = [program for program in programs if not is_gone(program)]
    for program in left:
        program.kill()
    assert (answers.read_text()[:20], left) == ("old\n", [])


@pytest.mark.slow
@pytest.mark.posix
@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM"])
def test_ctrl_c_ends_the_sweep_and_its_programs(command, tmp_path, name):
    hangs = command("hangs", "--payload", "12")
    with subprocess.Popen(hangs, stderr=subprocess.PIPE, preexec_fn=heeding(name)) as sweep:
        wait_for((tmp_path / "child").exists)
        sweep.send_signal(getattr(signal, name))
        assert b"Traceback" not in sweep.communicate(timeout=60)[1]
    assert sweep.returncode == 130
    wait_for_the_end_of(tmp_path / "child")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("--payload a --recording b -- python", "not both"),
        ("--watch a --jobs 2 -- python", "share the watched files"),
        ("--payload a", "Missing argument"),
        ("--payload a -- no-such-program", "Cannot find the program"),
        ("--payload a --jobs 0 -- python", "--jobs"),
        ("--payload a --only nonsense -- python", "only takes"),
        ("--payload a --junit-xml . -- python", "is a folder"),
    ],
)
def test_misuse_exits_with_2(command, arguments, words):
    done = run([sys.executable, "-m", "harness", "sweep", *arguments.split()])
    assert (done.returncode, words in done.stderr) == (2, True)
