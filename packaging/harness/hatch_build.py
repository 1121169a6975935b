"""Brings the repository's files into the light distribution as it is built.

A fixed `force-include` cannot do it: the files are two folders up in a clone, and here in an sdist.
"""

from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

# A folder of the repository, and its place in the distribution.
FOLDERS = {
    "harness": "harness",
    "notebooks": "harness/material/notebooks",
    "solutions": "harness/material/solutions",
}


class RepositoryFiles(BuildHookInterface):  # type: ignore[misc, type-arg, unused-ignore]
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        here = Path(self.root).resolve()
        if (here / "PKG-INFO").is_file():  # An sdist, which already holds the files.
            return
        repository = here.parent.parent
        if version == "editable":
            self.build_config.target_config["dev-mode-dirs"] = [str(repository)]
            return
        dist_info = f"half_sentence_harness-{self.metadata.version}.dist-info"
        licence = "LICENSE" if self.target_name == "sdist" else f"{dist_info}/licenses/LICENSE"
        files = build_data["force_include"]
        files[str(repository / "LICENSE")] = licence
        files[str(repository / "requirements.txt")] = "harness/material/requirements.txt"
        for name, place in FOLDERS.items():
            for path in _files_under(repository / name):
                files[str(repository / name / path)] = f"{place}/{path.as_posix()}"


def _files_under(folder: Path) -> list[Path]:
    """Every file's relative path, less what Python, Jupyter and editors leave behind."""
    if not folder.is_dir():
        raise FileNotFoundError(f"There is no {folder}. Build in a clone of the whole repository.")
    paths = (path.relative_to(folder) for path in folder.rglob("*") if path.is_file())
    return sorted(
        path
        for path in paths
        if not any(part.startswith(".") or part == "__pycache__" for part in path.parts)
    )
