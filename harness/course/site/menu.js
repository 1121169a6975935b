// The Workshop menu. commands.py does the work, and this asks, stores and reports.

/** Resolves to a function that runs one command, once Python has started. */
async function startPython(worker, where) {
  const ask = (message) =>
    new Promise((resolve, reject) => {
      worker.onmessage = ({ data }) =>
        data.error ? reject(Error(data.error)) : resolve(data.answer);
      worker.onerror = () => reject(Error("The worker did not load."));
      worker.postMessage(message);
    });
  await ask(where).catch((cause) => {
    console.error(cause);
    throw Error("Python did not start. Check your network, reload the page, and try again.");
  });
  return async (request) => JSON.parse(await ask(JSON.stringify(request)));
}

/** Make every change or none. `files` is what the command saw. */
async function store(storage, files, changes) {
  for (const [path] of changes)
    if ((await storage.getItem(path))?.last_modified !== files[path]?.last_modified)
      throw Error(`${path} was saved again meanwhile. Close your other tabs, and try again.`);
  const put = (path, file) => (file ? storage.setItem(path, file) : storage.removeItem(path));
  const done = [];
  try {
    for (const [path, file] of changes) {
      await put(path, file);
      done.unshift(path);
    }
  } catch (error) {
    for (const path of done) await put(path, files[path]);
    throw Error(`The browser could not store the result (${error.name}). Is the disk full?`);
  }
}

function download({ name, data }) {
  const bytes = Uint8Array.from(atob(data), (character) => character.charCodeAt(0));
  const href = URL.createObjectURL(new Blob([bytes], { type: "application/zip" }));
  Object.assign(document.createElement("a"), { href, download: name }).click();
}

export function workshopMenu(app, { lab, notebooks, python, storage, inTurn, settleAll }) {
  function tell(title, lines) {
    const body = new lab.Widget();
    for (const textContent of lines)
      body.node.append(Object.assign(document.createElement("p"), { textContent }));
    return lab.showDialog({ title, body, buttons: [lab.Dialog.okButton()] });
  }

  async function perform(command, argument = "") {
    const worker = new Worker(new URL("worker.js", import.meta.url), { type: "module" });
    try {
      const run = await startPython(worker, python);
      if ((await settleAll()).some(({ status }) => status === "rejected"))
        throw Error("An open file could not be saved. Keep it with File > Download.");
      return await inTurn(async () => {
        const files = {};
        await storage.iterate((file, path) => void (files[path] = file));
        const answer = await run({ command, argument, files });
        await store(storage, files, answer.changes);
        return answer;
      });
    } finally {
      worker.terminate();
    }
  }

  async function report(title, command, argument) {
    const notice = lab.Notification.emit("Working…", "in-progress", { autoClose: false });
    const answer = await perform(command, argument).catch((error) => ({
      failed: true,
      said: [error.message, "Nothing was changed."],
    }));
    await settleAll(); // Open notebooks load their new files.
    void app.commands.execute("filebrowser:refresh");
    lab.Notification.dismiss(notice);
    if (answer.download) download(answer.download);
    await tell(answer.failed ? "There is a problem" : title, answer.said);
  }

  async function handIn() {
    const { value } = await lab.InputDialog.getText({
      title: "Download the hand-in zip",
      label: "Your student id. With no class, type any name.",
      okLabel: "Download",
      required: true,
    });
    if (value !== null) await report("Your hand-in zip", "hand-in", value);
  }

  async function fresh() {
    const items = notebooks.map(({ path }) => path);
    const { value } = await lab.InputDialog.getItem({
      title: "Start a notebook again",
      label: "Your copy moves to the folder old/, where it earns no points.",
      items,
      current: Math.max(0, items.indexOf(app.shell.currentWidget?.context?.path)),
      okLabel: "Start again",
    });
    if (value !== null) await report("A fresh notebook", "fresh", value);
  }

  /** Python is slow to start, so once the work is up to date, ask no more until the next build. */
  async function offerUpdate() {
    const key = `half-sentence up to date ${lab.PageConfig.getBaseUrl()}`;
    if (localStorage.getItem(key) === python.lockFileURL) return;
    if (!(await storage.length()) || !(await perform("reminder")).isBehind)
      return localStorage.setItem(key, python.lockFileURL);
    const update = {
      label: "Update",
      callback: () => app.commands.execute("half-sentence:update"),
    };
    const text = "The course has changed since you began. Updating keeps your work.";
    lab.Notification.info(text, { autoClose: false, actions: [update] });
  }
  void app.restored.then(offerUpdate);

  const items = {
    "hand-in": ["Download the Hand-in Zip…", handIn],
    fresh: ["Start a Notebook Again…", fresh],
    update: ["Update the Notebooks", () => report("Your notebooks", "update")],
  };
  const menu = new lab.Menu({ commands: app.commands });
  menu.title.label = "Workshop";
  for (const [name, [label, execute]] of Object.entries(items)) {
    app.commands.addCommand(`half-sentence:${name}`, { label, execute });
    menu.addItem({ command: `half-sentence:${name}` });
  }
  return menu;
}
