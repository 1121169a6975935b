#!/usr/bin/env bash
# Gradescope runs this once, as root, to build the image.
set -euo pipefail
cd /autograder/source
umask 022
prefix=/opt/half-sentence
scratch="$(mktemp -d)"
trap 'rm -rf "$scratch"' EXIT

# The system's Python is too old, and Gradescope needs it as it is. Ours comes from conda-forge.
if ! python3 -m pip --version; then
    apt-get update
    apt-get install -y python3-pip
fi
python3 -m pip install --no-cache-dir --target "$scratch" py-rattler==0.28.0
HOME="$scratch" PYTHONPATH="$scratch" python3 - "$(cat python-version)" "$prefix" <<'PYTHON'
import asyncio, os, sys
from rattler import VirtualPackage, install, solve

async def main(version, prefix):
    wanted = [f"python {version}.*", "pip"]
    packages = await solve(["conda-forge"], wanted, virtual_packages=VirtualPackage.detect())
    await install(packages, prefix, show_progress=False)

asyncio.run(main(*sys.argv[1:]))
# rattler's threads cannot be stopped, and may crash Python while it shuts down. So skip that.
os._exit(0)
PYTHON
"$prefix/bin/python" -I -m pip install --no-cache-dir -r libraries.txt -c pins.txt
"$prefix/bin/python" -I -m compileall -q harness

# Students' code runs as `nobody`. It may read the package, but not the answers or the hidden tests.
chmod -R a+rX,go-w .
chmod a+x /autograder
chmod -R go= harness/material/solutions harness/grading/earlier

# If the worked answers fail here, so would the students'. It is better that the build fails.
bash run_autograder harness/material/solutions "$scratch/results"
python3 - "$scratch/results/results.json" <<'PYTHON'
import json, sys

results = json.load(open(sys.argv[1]))
failed = [test["output"] for test in results["tests"] if test["status"] == "failed"]
if failed:
    sys.exit("\n".join(["The worked answers do not get full marks here.", *failed]))
print("The autograder is ready. The worked answers score", results["score"])
PYTHON
