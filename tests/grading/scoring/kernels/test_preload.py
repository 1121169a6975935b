"""The kit's own loading never counts against a student's time."""

import pytest

from harness.grading.check import check
from harness.grading.scoring.kernels import launch
from harness.grading.scoring.kernels.execute import fresh_kernel
from harness.notebook.outline import LIVE_CELL, NOTEBOOKS
from tests.grading.notebooks import LIVE, solved, write_tree
from tests.kernels import read

NEW_LIBRARIES = """import sys
new = {name for name in sys.modules.keys() - _loaded}
print(sorted(name for name in new if name.partition(".")[0] not in sys.stdlib_module_names))"""


@pytest.mark.slow
@pytest.mark.parametrize("notebook", [n for n in NOTEBOOKS if n.tasks], ids=lambda each: each.stem)
def test_without_fork_no_cell_after_the_setup_imports_a_library(notebook, monkeypatch):
    monkeypatch.setattr(launch, "CAN_FORK", False)
    code = {c.id: c.source for c in read("solutions", notebook).cells if c.cell_type == "code"}
    setup, task_ids = code.pop("setup"), [task.id for task in notebook.tasks + notebook.deeper]
    for never_graded in (LIVE_CELL, "05-joined"):
        code.pop(never_graded, None)
    with launch.launcher() as kernels, fresh_kernel(kernels, task_ids) as kernel:
        for source in (setup, "import sys; _loaded = set(sys.modules)", *code.values()):
            ran = kernel.run(source, 120)
            assert (ran.error, ran.stopped) == ("", "")
        assert kernel.run(NEW_LIBRARIES, 120).printed == "[]\n"


@pytest.mark.slow
def test_a_module_that_has_moved_costs_no_marks(tmp_path, monkeypatch, capsys):
    gone = b"import sys; sys.modules['ipywidgets'] = None"
    write_tree(tmp_path, {"path/sitecustomize.py": gone, "mine.ipynb": solved(LIVE).data})
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "path"))
    assert check([tmp_path / "mine.ipynb"]) == 0
    assert "Score: 15 / 15" in capsys.readouterr().out
