"""nbgrader takes out the answers, and what it would get wrong is refused."""

import json

import nbformat
import pytest
from nbgrader.utils import compute_checksum

from harness.course.authoring.notebooks import for_students, read

ANSWER = "def f():\n    ### BEGIN SOLUTION\n    return 'caf\u00e9 secret'\n    ### END SOLUTION"
CHECK = "check('f')\n### BEGIN HIDDEN TESTS\ncheck('f', seed=7)\n### END HIDDEN TESTS"


def cell(cell_id, source, **nbgrader):
    flags = {"grade": False, "solution": False, "locked": False, "task": False}
    metadata = {"nbgrader": flags | {"grade_id": cell_id, "schema_version": 3} | nbgrader}
    return nbformat.v4.new_code_cell(source, id=cell_id, metadata=metadata)


def solution():
    cells = [
        nbformat.v4.new_markdown_cell("Cut \u2702 here", id="intro"),
        cell("f", ANSWER, solution=True),
        cell("f_check", CHECK, grade=True, locked=True, points=5),
    ]
    return nbformat.v4.new_notebook(cells=cells, metadata={"half_sentence": {"version": 1}})


def released(notebook, folder):
    (folder / "one.ipynb").write_text(json.dumps(notebook), encoding="utf-8")
    students = for_students(read(folder / "one.ipynb"), "one.ipynb")
    return nbformat.reads(json.dumps(students.raw), 4)


def test_answers_and_hidden_tests_are_removed(tmp_path):
    notebook = released(solution(), tmp_path)
    intro, answer, check = notebook.cells
    assert intro.source == "Cut \u2702 here"
    assert answer.source == "def f():\n    # YOUR CODE HERE\n    raise NotImplementedError"
    assert (check.id, check.source, check.metadata.editable) == ("f_check", "check('f')", False)
    assert check.metadata.nbgrader.checksum == compute_checksum(check)
    assert list(notebook.metadata) == ["half_sentence"]
    assert notebook.metadata.half_sentence.given == {c.id: c.source for c in notebook.cells}


BREAKAGES = {
    "cell 2 has no id": lambda cells: cells[1].pop("id"),
    "2 cells have the id 'f'": lambda cells: cells[2].update(id="f"),
    "'f' has 1 BEGIN SOLUTION and 0 END": lambda cells: cells[1].update(source=ANSWER[:-12]),
    "0 BEGIN HIDDEN TESTS and 1 END": lambda cells: cells[2].update(source=CHECK[-30:]),
    "not a valid notebook": lambda cells: cells[1].pop("outputs"),
    "no task's answer cell": lambda cells: cells[1].metadata.clear(),
    "not of type 'number'": lambda cells: cells[2].metadata.nbgrader.update(points="x"),
    "Duplicate grade id: f": lambda cells: cells[2].metadata.nbgrader.update(grade_id="f"),
}


@pytest.mark.parametrize("message", BREAKAGES)
def test_a_broken_solution_is_refused_with_the_cause(tmp_path, message, capfd):
    broken = solution()
    BREAKAGES[message](broken.cells)
    with pytest.raises(ValueError, match=message):
        released(broken, tmp_path)
    assert "Traceback" not in capfd.readouterr().err


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "it is empty"),
        (b"<<<<<<< HEAD\n{}", "merge conflict"),
        (b"[]", "JSON, but not a notebook"),
        (b"\xff\x00\xfe", "not UTF-8"),
    ],
)
def test_a_file_that_is_no_notebook_is_refused_with_the_cause(tmp_path, content, cause):
    (tmp_path / "one.ipynb").write_bytes(content)
    with pytest.raises(ValueError, match=cause):
        read(tmp_path / "one.ipynb")
