"""The settings that depend on the machine. Jupyter runs this file."""

import os

config = globals()["get_config"]()

# Which notebooks are trusted is no setting, so it is shared with the user's other Jupyters.
config.NotebookNotary.data_dir = os.path.dirname(os.environ["JUPYTER_DATA_DIR"])

# Unless it is given a shell, Jupyter may open a login shell. That resets PATH, and so would take
# the workshop's `python` from the terminal.
if os.name != "nt":
    config.ServerApp.terminado_settings = {"shell_command": [os.environ.get("SHELL") or "sh"]}
