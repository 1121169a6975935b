"""Runs a notebook in a fresh kernel of this interpreter, as Run All would."""

import asyncio
import json
import os
import sys
import tempfile
from pathlib import Path

import nbformat
from jupyter_client.kernelspec import KernelSpecManager
from jupyter_client.manager import AsyncKernelManager
from nbclient import NotebookClient

from harness.notebook.outline import material

# Audit hooks cannot be removed, so no cell can turn the network back on.
NETWORK_OFF = """
import sys as _sys
_reached = []
def _refuse(event, args):
    if event in ("socket.connect", "socket.getaddrinfo", "socket.sendto"):
        _reached.append((event, args))
        raise OSError("the network is off")
_sys.addaudithook(_refuse)
"""


def read(folder, notebook):
    return nbformat.read(material(folder) / notebook.path, as_version=4)


def cell(notebook, cell_id):
    return next(each for each in notebook.cells if each.id == cell_id)


def shown(notebook, cell_id):
    """All that a cell printed or displayed, as text."""
    outputs = cell(notebook, cell_id).outputs
    return "".join(o.get("text") or f"{o.get('data', {}).get('text/plain', '')}\n" for o in outputs)


def kernel_specs(folder, python):
    """Knows one kernel, of this interpreter. Its spec is written in `folder`."""
    spec = {
        "argv": [str(python), "-m", "ipykernel_launcher", "-f", "{connection_file}"],
        "display_name": "Python",
        "language": "python",
    }
    Path(folder, "python3").mkdir()
    Path(folder, "python3", "kernel.json").write_text(json.dumps(spec), encoding="utf-8")
    return KernelSpecManager(kernel_dirs=[str(folder)])


def run(notebook, folder, *, offline=True, extra=(), env=None):
    """Run every cell, then the (id, source) pairs in `extra`. The first error is raised."""
    extra = [*extra, ("network", "assert not _reached, _reached")] if offline else extra
    notebook.cells += [nbformat.v4.new_code_cell(source, id=name) for name, source in extra]
    if offline:
        notebook.cells.insert(0, nbformat.v4.new_code_cell(NETWORK_OFF))
    with tempfile.TemporaryDirectory() as kernels:
        manager = AsyncKernelManager(kernel_spec_manager=kernel_specs(kernels, sys.executable))
        env = {**os.environ, "PYTHONPATH": str(material("solutions").parent), **(env or {})}
        client = NotebookClient(notebook, km=manager, timeout=180)
        # zmq cannot use the event loop that Windows has by default.
        with asyncio.Runner(loop_factory=asyncio.SelectorEventLoop) as runner:
            runner.run(client.async_execute(cwd=str(folder), env=env, cleanup_kc=True))
    return notebook
