// The Python behind the Workshop menu. It is not a notebook's kernel, so no cell can hold it up.
// The first message says where Python is. The next is a request for commands.py.
let run;

async function start({ runtime, lockFileURL }) {
  const { loadPyodide } = await import(runtime);
  const python = await loadPyodide({ lockFileURL, packages: ["half-sentence"] });
  run = python.pyimport("harness.course.site.commands").run;
}

onmessage = async ({ data }) => {
  try {
    postMessage({ answer: run ? run(data) : await start(data) });
  } catch (error) {
    postMessage({ error: String(error.message ?? error) });
  }
};
