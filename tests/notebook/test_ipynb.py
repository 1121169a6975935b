"""The one reader takes any editor's file. Grading's tests have the files that it refuses."""

import nbformat
import pytest

from harness.notebook.ipynb import (
    FORMAT_VERSION,
    MIME,
    Damaged,
    dumped,
    new_cell,
    new_notebook,
    read_notebook,
    read_or_empty,
)
from harness.notebook.outline import NOTEBOOKS, file_of, read_ours


@pytest.mark.parametrize("notebook", NOTEBOOKS, ids=lambda each: each.stem)
def test_a_notebook_is_written_back_byte_for_byte(notebook):
    document = read_ours(notebook, "notebooks")
    written = dumped(document.with_cells(document.cells))
    assert written == file_of(notebook, "notebooks").read_bytes()


def test_a_new_notebook_is_valid():
    cells = [new_cell("code", "a", "1\n2", tags=["demo"]), new_cell("markdown", "b", "é")]
    document = read_notebook(dumped(new_notebook(cells)))
    nbformat.validate(document.raw)
    assert (document.code, document.cells[0].tags) == ({"a": "1\n2"}, ("demo",))


def test_a_cell_may_have_colabs_id_or_none_and_any_outputs():
    outputs = [None, {"data": 1}, {"data": {MIME: []}}, {"data": {MIME: {"task": "gate"}}}]
    colabs = {"cell_type": "code", "metadata": {"id": "gate"}, "source": "a", "outputs": outputs}
    document = read_notebook(dumped({"cells": [colabs, 7, {"cell_type": "code", "source": ["b"]}]}))
    assert document.code == {"gate": "a", "3": "b"}
    assert [cell.records(MIME) for cell in document.cells] == [[{"task": "gate"}], [], []]


def test_a_newer_notebook_is_refused_but_is_not_damaged():
    newer = {"cells": [], "metadata": {"half_sentence": {"version": FORMAT_VERSION + 1}}}
    with pytest.raises(ValueError, match="newer") as refused:
        read_notebook(dumped(newer))
    assert not isinstance(refused.value, Damaged)


def test_a_file_is_read_again_once_it_has_changed(tmp_path):
    path = tmp_path / "one.ipynb"
    assert read_or_empty(path).cells == ()
    for source in ("1", "22"):
        path.write_bytes(dumped(new_notebook([new_cell("code", "a", source)])))
        assert read_or_empty(path).code == {"a": source}
    path.write_bytes(b"{")
    assert read_or_empty(path).cells == ()
