from harness.course.lab import first_page
from harness.course.workspace import fill, fresh
from harness.lessons.progress import WorkingCopy
from harness.notebook import folder
from harness.notebook.outline import GRADED, material, read_ours


def test_a_notebook_whose_name_changed_case_is_still_the_students_notebook(tmp_path, monkeypatch):
    name = GRADED[0].path
    theirs = tmp_path / name.with_suffix(".IPYNB")
    theirs.write_bytes((material("solutions") / name).read_bytes())
    fill(tmp_path)
    assert [path.name for path in tmp_path.glob(f"{name.stem}.*")] == [theirs.name]
    monkeypatch.chdir(tmp_path)
    assert WorkingCopy(GRADED[0]).saved().cells == read_ours(GRADED[0], "solutions").cells
    assert (tmp_path / first_page(tmp_path).rpartition("/")[2]).samefile(theirs)
    fresh("1", tmp_path)
    assert theirs.read_bytes() == (material("notebooks") / name).read_bytes()


def test_a_kernel_that_is_told_no_name_remembers_its_notebooks_folder(tmp_path, monkeypatch):
    fill(tmp_path / "work")
    monkeypatch.delenv("JPY_SESSION_NAME", raising=False)
    monkeypatch.setattr(folder, "_BEGAN_IN", tmp_path / "work")
    monkeypatch.chdir(tmp_path)
    assert folder.notebook_folder() == tmp_path / "work"
