"""Which of the user's own pip settings apply to our install, and how to say them to uv."""

import json
import os
import subprocess

from bootstrap.places import PYTHON
from bootstrap.steps import say

# The user's pip settings that apply here: where the libraries come from, and how they travel.
# Any other could send them elsewhere (target, prefix) or stop them (dry-run, require-hashes).
KEPT_SETTINGS = (
    *("index-url", "pypi-url", "extra-index-url", "no-index", "find-links", "keyring-provider"),
    *("proxy", "no-proxy-env", "timeout", "default-timeout", "retries", "resume-retries"),
    *("cert", "client-cert", "trusted-host", "use-feature", "use-deprecated"),  # As in truststore.
    *("cache-dir", "no-cache-dir", "compile", "no-compile"),
)
# Those that uv has under another name, with what it puts between two values.
UV_NAMES = {
    "PIP_INDEX_URL": ("UV_DEFAULT_INDEX", " "),
    "PIP_EXTRA_INDEX_URL": ("UV_EXTRA_INDEX_URL", " "),
    "PIP_FIND_LINKS": ("UV_FIND_LINKS", ","),
    "PIP_TRUSTED_HOST": ("UV_INSECURE_HOST", " "),
    "PIP_DEFAULT_TIMEOUT": ("UV_HTTP_TIMEOUT", " "),
    "PIP_TIMEOUT": ("UV_HTTP_TIMEOUT", " "),
    "PIP_RETRIES": ("UV_HTTP_RETRIES", " "),
}
YES = ("1", "y", "yes", "t", "true", "on")  # As pip reads a switch.
ONLY_OURS = {"PIP_CONFIG_FILE": os.devnull, "PIP_DISABLE_PIP_VERSION_CHECK": "1"}

# Run by .venv's Python, since only pip knows where its files are. `pip config list` will not do:
# it obeys the settings that it lists, such as python, user and quiet.
READ_SETTINGS = """
import contextlib, json, sys
from pip._internal.configuration import Configuration, ConfigurationError

settings, found = Configuration(isolated=False), {}
settings.load()
for section in ("global", "install", ":env:"):
    for name in sys.argv[1:]:
        with contextlib.suppress(ConfigurationError):
            if value := settings.get_value(f"{section}.{name}"):
                found["PIP_" + name.upper().replace("-", "_")] = value
print(json.dumps(found))
"""


def pip_environment() -> dict[str, str]:
    """Our variables, with the user's KEPT_SETTINGS in them and every other pip setting off."""
    env = {name: value for name, value in os.environ.items() if not name.startswith("PIP_")}
    read = subprocess.run([str(PYTHON), "-Ic", READ_SETTINGS, *KEPT_SETTINGS], capture_output=True)
    if read.returncode:  # A pip.conf is damaged, and pip itself will say where.
        say("Could not read pip's settings, so all of them apply.")
        return dict(os.environ)
    return env | dict(json.loads(read.stdout.splitlines()[-1])) | ONLY_OURS


def for_uv(pip: dict[str, str]) -> tuple[list[str], dict[str, str]] | None:
    """The options and variables that make uv fetch from where pip would, and from nowhere else.

    None if there is a setting that only pip follows, such as `proxy`. Both read HTTPS_PROXY.
    """
    if not ONLY_OURS.items() <= pip.items():
        return None
    left = {name: pip[name] for name in pip.keys() - ONLY_OURS if name.startswith("PIP_")}
    env = {name: value for name, value in pip.items() if not name.startswith("UV_")}
    for ours, (theirs, between) in UV_NAMES.items():  # An address may hold a password: no flags.
        if ours in left:
            env[theirs] = between.join(left.pop(ours).split())
    if "PIP_CERT" in left:
        env["SSL_CERT_FILE"] = left.pop("PIP_CERT")
    # Every version is pinned, and like pip we take it from any index that has it.
    options = ["--no-config", "--system-certs", "--index-strategy=unsafe-first-match"]
    if left.pop("PIP_NO_INDEX", "no").lower() in YES:
        options.append("--no-index")
    if left.pop("PIP_NO_CACHE_DIR", ""):
        options.append("--no-cache")
    if left.pop("PIP_COMPILE", "yes").lower() in YES:  # A sandbox or a hub's user cannot, later.
        options.append("--compile-bytecode")
    return None if left else (options, env)
