// Run pytest on the Python that a built site holds, with the harness that the site holds.
// node run_pytest.mjs SITE FOLDER PYTEST_ARGUMENTS...   FOLDER has the tests, and pytest itself.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";

const [site, folder, ...args] = process.argv.slice(2);
const runtime = join(site, "static", "pyodide");
const { loadPyodide } = await import(pathToFileURL(join(runtime, "pyodide.mjs")));
const { packages } = JSON.parse(readFileSync(join(runtime, "pyodide-lock.json"), "utf-8"));
const python = await loadPyodide({ indexURL: runtime });
await python.loadPackage(Object.keys(packages), { messageCallback() {} });
python.mountNodeFS("/work", folder);
python.globals.set("args", python.toPy(args));
const status = await python.runPythonAsync(`
import os, sys
os.chdir("/work")
sys.path.insert(0, "/work")
import pytest
int(pytest.main(args))
`);
process.exit(status);
