"""The one setting that depends on the machine. Jupyter runs this file."""

import os

# Unless it is given a shell, Jupyter may open a login shell. That resets PATH, and so would take
# the workshop's `python` from the terminal.
if os.name != "nt":
    config = globals()["get_config"]()
    config.ServerApp.terminado_settings = {"shell_command": [os.environ.get("SHELL") or "sh"]}
