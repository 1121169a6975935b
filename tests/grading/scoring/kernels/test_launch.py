"""Starting and ending a kernel where there is no fork, as on Windows and macOS."""

import os
import subprocess
import sys

import psutil
import pytest

from harness.grading.scoring.kernels import launch
from harness.grading.scoring.kernels.execute import fresh_kernel
from tests.grading.notebooks import write_tree
from tests.processes import is_gone, wait_for

pytestmark = pytest.mark.slow

# What any other program may do to a free port, in the seconds that a kernel takes to load.
TAKE_THE_PORTS = b"""import json, os, socket, sys
if os.path.isfile(file := sys.orig_argv[-1]):
    ports = [value for name, value in json.load(open(file)).items() if name.endswith("_port")]
    taken = [socket.create_server(("127.0.0.1", port)) for port in ports]
"""
# What we hear of a kernel if we subscribe while it is sending its first message: nothing.
LOSE_THE_GREETINGS = b"""import zmq
send = zmq.Socket.send_multipart
def lossy(socket, frames, *more, **options):
    if not any(b'"iopub_welcome"' in each or b'"starting"' in each for each in map(bytes, frames)):
        return send(socket, frames, *more, **options)
zmq.Socket.send_multipart = lossy
"""
A_GRADER_THAT_CRASHES = """import os
from harness.grading.scoring.kernels import execute
from harness.grading.scoring.kernels import launch
launch.CAN_FORK = False
with launch.launcher() as kernels, execute.fresh_kernel(kernels) as kernel:
    print(kernel.run("import os; print(os.getpid())", 60).printed, end="", flush=True)
    input()
    os._exit(1)
"""


@pytest.fixture(autouse=True)
def no_fork(monkeypatch, tmp_path):
    monkeypatch.setattr(launch, "CAN_FORK", False)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))


def test_no_port_can_be_taken_from_a_kernel_while_it_loads(tmp_path):
    write_tree(tmp_path, {"sitecustomize.py": TAKE_THE_PORTS})
    with launch.launcher() as kernels, fresh_kernel(kernels) as kernel:
        assert kernel.run("print(6 * 7)", 60).printed == "42\n"
        assert kernel.session.key


def test_a_kernel_whose_greetings_are_lost_still_answers(tmp_path):
    write_tree(tmp_path, {"sitecustomize.py": LOSE_THE_GREETINGS})
    with launch.launcher() as kernels, fresh_kernel(kernels) as kernel:
        ran = kernel.run("import zmq; print(zmq.Socket.send_multipart.__name__)", 60)
    assert ran.printed == "lossy\n"


def test_a_kernel_that_ends_while_it_loads_is_an_error(tmp_path):
    write_tree(tmp_path, {"zmq.py": b"raise SystemExit(1)"})
    with launch.launcher() as kernels, pytest.raises(OSError, match="did not start"):
        fresh_kernel(kernels).__enter__()


def test_what_a_kernel_started_ends_with_it():
    sleep = [
        sys.executable,
        "-c",
        "import os, time; print(os.getpid(), flush=True); time.sleep(120)",
    ]
    # On Windows that is a launcher, so wait for the Python that it starts.
    start = f"from subprocess import *; print(int(Popen({sleep!r}, stdout=PIPE).stdout.readline()))"
    with launch.launcher() as kernels, fresh_kernel(kernels) as kernel:
        ran = kernel.run(start, 60)
        family = [kernel.process, psutil.Process(int(ran.printed))]
    psutil.wait_procs(family, 1)
    assert [p for p in family if not is_gone(p)] == []


def test_a_kernel_keeps_no_pipe_of_the_graders_open():
    reader, writer = os.pipe()
    os.set_inheritable(reader, True)  # As on Windows, while another thread starts a program.
    with launch.launcher() as kernels, fresh_kernel(kernels):
        os.close(reader)
        with open(writer, "wb", buffering=0) as pipe, pytest.raises(OSError, match="Errno"):
            pipe.write(b"for nobody")


def test_a_kernel_ends_when_the_grader_crashes(tmp_path):
    command, pipe = [sys.executable, "-c", A_GRADER_THAT_CRASHES], subprocess.PIPE
    env = os.environ | {"TMPDIR": str(tmp_path)}
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, env=env) as grader:
        kernel = psutil.Process(int(grader.stdout.readline()))
        grader.communicate(b"\n")
    wait_for(lambda: is_gone(kernel), 60)
