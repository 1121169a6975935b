// What JupyterLite needs for a class: saving that loses no work, a stop button that stops,
// progress on the start page, and one place in the room for all of a student's notebooks.
// JupyterLite loads this file as an extension. build.py only fills in NOTEBOOKS.
(() => {
  const NAME = "half-sentence";
  const NOTEBOOKS = [/* notebooks */];
  const AUTOSAVE = 2; // seconds
  const LONG_RUN = 15; // seconds
  const STAYS = { autoClose: false }; // A notification that stays until it is closed.
  let lab; // JupyterLab's dialogs and notifications, once `load` has run.

  // Saving
  //
  // Every tab saves to the same storage. JupyterLab would ask "Overwrite or Revert?", and each
  // answer loses one tab's work. So before a save, we compare what is stored, and what this tab
  // holds, with what this tab last loaded or saved:
  //
  //   typed in another tab   typed here   what happens
  //   no                     either       this tab saves
  //   yes                    no           this tab loads the stored version
  //   yes                    yes          the same, after it saves its own version as a copy

  /** What a person typed in a file: for a notebook, its cells without their outputs. */
  function typed(content) {
    return content.cells
      ? JSON.stringify(content.cells.map((cell) => [cell.cell_type, [cell.source].flat().join("")]))
      : content.replace(/\r\n?/g, "\n");
  }

  /** Run one job at a time: across all tabs if the browser has locks, which need HTTPS. */
  let lastJob = Promise.resolve();
  function inTurn(job) {
    const locked = () =>
      navigator.locks.request(NAME, { signal: AbortSignal.timeout(10000) }, job).catch((error) => {
        if (error.name !== "TimeoutError") throw error;
        return job(); // A tab that has hung must not stop the others from saving.
      });
    const run = navigator.locks ? locked : job;
    return (lastJob = lastJob.then(run, run));
  }

  /** The stored file, or null if there is none. */
  function read(contents, path, options) {
    return contents.get(path, options).catch((error) => {
      if (error.response?.status === 404) return null;
      throw error;
    });
  }

  async function pathForCopy(contents, path) {
    for (let number = 1; ; number++) {
      const copy = path.replace(/(\.[^./]*)?$/, ` (copy ${number})$1`);
      if (!(await read(contents, copy))) return copy;
    }
  }

  /** Replace a document's `save`. Returns a function that brings it level with the storage. */
  function guardSaves(context, contents, kind) {
    const [save, revert] = [context.save.bind(context), context.revert.bind(context)];
    const { model } = context;
    const isNotebook = kind.type === "notebook";
    const held = () => (isNotebook ? model.toJSON() : model.toString());
    let agreed, agreedAt; // What this tab last loaded or saved, and the stored file's time then.
    let notice;

    function agree(text = typed(held()), file = context.contentsModel) {
      [agreed, agreedAt] = [text, file.last_modified];
    }

    // There is no `await` between the test for typing and this, so no keystroke is lost.
    function show(stored) {
      if (isNotebook) model.fromJSON(stored.content);
      else model.fromString(stored.content);
      model.dirty = false;
      agree(typed(held()), stored);
    }

    function catchUp(stored) {
      show(stored);
      if (notice) lab.Notification.dismiss(notice);
      notice = lab.Notification.info("Loaded your newer work from another tab.", STAYS);
    }

    async function keepBoth(stored) {
      const copy = await pathForCopy(contents, context.path);
      let content;
      do {
        content = held();
        await contents.save(copy, { ...kind, content });
      } while (typed(content) !== typed(held()));
      show(stored);
      void lab.showDialog({
        title: "Both versions are kept",
        body:
          `You changed ${stored.name} in this tab and in another one. This tab now shows the ` +
          `other tab's version. What you had here is saved as "${copy}", in the file list.`,
        buttons: [lab.Dialog.okButton()],
      });
    }

    async function settle(mustSave) {
      const listed = await read(contents, context.path);
      const changed = listed && listed.last_modified !== agreedAt;
      const stored = changed && (await read(contents, context.path, { ...kind, content: true }));
      if (context.isDisposed) return;
      if (stored) {
        const [theirs, ours] = [typed(stored.content), typed(held())];
        if (theirs !== agreed && theirs !== ours) {
          return ours === agreed ? catchUp(stored) : keepBoth(stored);
        }
        if (!model.dirty) return show(stored); // The other tab only ran cells.
      }
      if (!mustSave && !model.dirty) return;
      const saving = typed(held());
      context.lastModifiedCheckMargin = Infinity; // Or JupyterLab compares the times again.
      await save();
      agree(saving);
    }

    agree();
    context.save = () => inTurn(() => settle(true));
    context.revert = () => inTurn(() => revert().then(() => agree()));
    return () => inTurn(() => settle(false));
  }

  function keepWork(app) {
    const open = new Map(); // For each open document, what `guardSaves` returned.
    const settleAll = () => Promise.allSettled([...open.values()].map((settle) => settle()));
    // JupyterLab's own autosave waits ten times as long as its last save took.
    const autosave = () => settleAll().then(() => setTimeout(autosave, AUTOSAVE * 1000));
    void autosave();
    document.addEventListener("visibilitychange", settleAll);

    const kinds = {
      Notebook: { type: "notebook", format: "json" },
      Editor: { type: "file", format: "text" },
    };
    for (const [factory, kind] of Object.entries(kinds)) {
      app.docRegistry.addWidgetExtension(factory, {
        createNew(_, context) {
          void context.ready.then(() => {
            if (open.has(context)) return;
            open.set(context, guardSaves(context, app.serviceManager.contents, kind));
            context.disposed.connect(() => open.delete(context));
          });
        },
      });
    }
  }

  // Stopping a cell
  //
  // Python runs in a worker, which cannot be interrupted while it is busy. The stop button, the
  // menus and the keys I, I all call `interrupt`, so that now offers what does work.

  async function offerRestart() {
    if (this.status !== "busy") return;
    const { button } = await lab.showDialog({
      title: "Stop the running cell?",
      body:
        "In the browser, the only way to stop a cell is to restart the kernel. Your notebook " +
        "stays as it is, but Python forgets its variables. Afterwards, fix the cell that did " +
        "not end, and run the cells again from the top.",
      buttons: [
        lab.Dialog.cancelButton({ label: "Keep running" }),
        lab.Dialog.warnButton({ label: "Restart" }),
      ],
    });
    if (button.accept) await this.restart();
  }

  /** Point to the way out. A silent loop shows nothing, and a long output hides its own end. */
  function watchForLongRuns(app) {
    app.docRegistry.addWidgetExtension("Notebook", {
      createNew(panel, { sessionContext }) {
        let timer, notice;
        const warn = () => {
          const { kernel } = sessionContext.session;
          const stop = { label: "Stop it", callback: () => kernel.interrupt() };
          const text = `A cell has run for over ${LONG_RUN} seconds. It may have an endless loop.`;
          notice = lab.Notification.warning(text, { ...STAYS, actions: [stop] });
        };
        const forget = () => {
          clearTimeout(timer);
          if (notice) lab.Notification.dismiss(notice);
          notice = undefined;
        };
        const onMessage = (_, { header }) => {
          if (header.msg_type !== "execute_input") return; // Python has begun a cell.
          forget();
          timer = setTimeout(warn, LONG_RUN * 1000);
        };
        sessionContext.iopubMessage.connect(onMessage, panel);
        sessionContext.statusChanged.connect((_, status) => status === "busy" || forget(), panel);
        panel.disposed.connect(forget);
      },
    });
  }

  // Progress on the start page
  //
  // No Python runs there, so this reads the saved files by the rules of lessons/saved.py and
  // lessons/progress.py. A test holds the two to the same totals.

  /** Without HTTPS a browser has no SHA-256. Then only the saved outputs count. */
  async function digest(text) {
    const hash = await crypto.subtle?.digest("SHA-256", new TextEncoder().encode(text));
    return hash && new DataView(hash).getBigUint64(0).toString(16).padStart(16, "0");
  }

  async function passedIn({ cells, metadata }, journal) {
    const sources = cells.map((cell) => [cell.source].flat().join("").trim());
    const exact = await Promise.all(sources.map(digest));
    const loose = await Promise.all(sources.map((text) => digest(text.replace(/\s+/g, " "))));
    const passed = {};
    for (const [task, answer] of Object.entries(metadata.half_sentence?.passed_before_update ?? {}))
      passed[task] = exact.includes(answer);
    const isCheck = (cell) => /_check$/.test(cell.id);
    for (const cell of [...cells].sort((a, b) => isCheck(a) - isCheck(b)))
      for (const { data } of cell.outputs ?? []) {
        const check = data?.["application/vnd.half-sentence.check+json"];
        if (check && check.state !== "not_defined") passed[check.task] = check.passed === true;
      }
    for (const [task, { answer, result }] of Object.entries(journal?.entries ?? {}))
      if (loose.includes(answer)) passed[task] = result === "passed";
    return passed;
  }

  async function standing(contents, { path, journal, versions }) {
    let passed = {};
    let courses = [];
    try {
      const { content } = await contents.get(path, { content: true });
      const kept = await read(contents, journal, { content: true, type: "file", format: "text" })
        .then((file) => JSON.parse(file.content))
        .catch(() => null);
      passed = await passedIn(content, kept);
      const ours = content.metadata.half_sentence;
      if (ours) courses = [ours.course ?? "1", ...(ours.updated_from ?? [])];
    } catch {} // A file that cannot be read says nothing.
    const known = courses.flatMap((course) => versions.filter((each) => each.course == course));
    const ways = (known.length ? known : [versions[0]]).map(({ tasks }) => ({
      marks: Object.keys(tasks).map((task) => `${passed[task] ? "✓" : "○"}\u00a0${task}`),
      points: sum(Object.keys(tasks), (task) => (passed[task] ? tasks[task] : 0)),
      most: sum(Object.values(tasks), Number),
    }));
    const best = ways.reduce((a, b) => (b.points * a.most > a.points * b.most ? b : a));
    const note = best === ways[0] ? [] : ["(keeps its points from before the update)"];
    return { ...best, marks: [...ways[0].marks, ...note] };
  }

  const sum = (list, value) => list.reduce((total, each) => total + value(each), 0);

  function showProgress(app) {
    const { contents } = app.serviceManager;
    const seen = new Map(); // By path: when its files were saved, and its standing then.
    async function current(notebook) {
      const files = [notebook.path, notebook.journal].map((path) => read(contents, path));
      const when = (await Promise.all(files)).map((file) => file?.last_modified).join();
      const known = seen.get(notebook.path);
      if (known?.when === when) return known;
      seen.set(notebook.path, { when, ...(await standing(contents, notebook)) });
      return seen.get(notebook.path);
    }

    async function draw(page) {
      const all = await Promise.all(NOTEBOOKS.map(current));
      const [points, most] = ["points", "most"].map((key) => sum(all, (each) => each[key]));
      const rows = page.node.querySelector("tbody")?.rows;
      const write = (cell, text) => cell.textContent === text || (cell.textContent = text);
      if (rows?.length !== all.length + 1) return; // It is not drawn yet, or it was edited.
      [...all, { points, most, marks: [] }].forEach((each, row) => {
        if (each.most) write(rows[row].cells[2], `${each.points}\u00a0of\u00a0${each.most}`);
        write(rows[row].cells[3], each.marks.join("\u2003"));
      });
    }

    app.docRegistry.addWidgetExtension("Markdown Preview", {
      createNew(page, context) {
        // Also behind another tab, so that it is right when the student comes back to it.
        const follow = () => page.isDisposed || draw(page).finally(() => setTimeout(follow, 1000));
        if (context.path === "START_HERE.md") follow();
      },
    });
  }

  // The room
  //
  // Kernels cannot use this storage themselves. See room/student/in_browser.py.

  function keepRoomShelf() {
    const prefix = `${NAME} room `;
    const channel = new BroadcastChannel(prefix.trim());
    channel.onmessage = ({ data }) => {
      const changes = JSON.parse(data);
      for (const [key, text] of Object.entries(changes ?? {})) {
        if (text === null) localStorage.removeItem(prefix + key);
        else localStorage.setItem(prefix + key, text);
      }
      if (changes) return;
      const ours = Object.entries(localStorage).filter(([key]) => key.startsWith(prefix));
      const shelf = ours.map(([key, text]) => [key.slice(prefix.length), text]);
      channel.postMessage(JSON.stringify(Object.fromEntries(shelf)));
    };
  }

  // JupyterLite calls `init` with the libraries that it shares, and then `get`.
  let shared;
  const library = async (name) => (await Object.values(shared[name])[0].get())();

  async function load() {
    lab = await library("@jupyterlab/apputils");
    const { KernelConnection } = await library("@jupyterlab/services");
    KernelConnection.prototype.interrupt = offerRestart;
    const plugin = (activate) => ({ id: `${NAME}:${activate.name}`, autoStart: true, activate });
    return () => [keepWork, watchForLongRuns, showProgress, keepRoomShelf].map(plugin);
  }

  (window._JUPYTERLAB ??= {})[NAME] = { init: (libraries) => (shared = libraries), get: load };
})();
