"""Give the workshop a Jupyter of its own, which none of the user's settings reach.

Jupyter and IPython take settings from two places: variables, and folders that variables name. So
we drop all of their variables, and then name our own folders.

Our settings are the files in jupyter/, beside this one. Their kernel runs `python`, which Jupyter
takes to mean the Python that the server itself runs on.
"""

import os
import re
import sys
import sysconfig
from pathlib import Path

SETTINGS = Path(__file__).resolve().parent / "jupyter"
THEIRS = re.compile("JUPYTER|JPY?_|IPY|NBFORMAT|NBGRADER|TRAITLETS|PYTHONSTARTUP")
A_HUBS = ("JUPYTERHUB_", "JUPYTER_", "JPY_")  # Its administrator sets these for every server.


def use_our_settings(folder: Path, *, on_a_hub: bool = False) -> None:
    """For this process and all that it starts. The working folder gets only JupyterLab's layout.

    Tokens stay in the user's home, since the working folder may be shared, or handed in whole.
    """
    for name in list(os.environ):
        if THEIRS.match(name) and not (on_a_hub and name.startswith(A_HUBS)):
            del os.environ[name]
    from jupyter_core import paths  # Only now, since it reads some of them as it is imported.

    home = Path(paths.jupyter_data_dir(), "half-sentence")
    home.mkdir(0o700, parents=True, exist_ok=True)  # IPython keeps every cell that is run.
    places = {
        "JUPYTER_CONFIG_PATH": SETTINGS,
        "JUPYTER_PATH": SETTINGS,
        "JUPYTER_CONFIG_DIR": home / "config",
        "JUPYTER_DATA_DIR": home,
        "IPYTHONDIR": home / "ipython",
        "JUPYTERLAB_SETTINGS_DIR": folder / ".jupyter/lab/user-settings",
        "JUPYTERLAB_WORKSPACES_DIR": folder / ".jupyter/lab/workspaces",
        "PATH": os.pathsep.join([os.path.dirname(sys.executable), *os.get_exec_path()]),
    }
    if {"JUPYTER_CONFIG_DIR", "JUPYTERHUB_DISABLE_USER_CONFIG"} & os.environ.keys():
        del places["JUPYTER_CONFIG_DIR"]  # The hub has chosen, and a student can write to ours.
    os.environ.update({name: str(place) for name, place in places.items()})
    if not on_a_hub:  # No variable names these. Another Python's pip fills the ones in /usr/local.
        installed = Path(sysconfig.get_path("data"))
        paths.SYSTEM_CONFIG_PATH[:] = [str(installed / "etc" / "jupyter")]
        paths.SYSTEM_JUPYTER_PATH[:] = [str(installed / "share" / "jupyter")]
