// What JupyterLite needs for a class: saving that loses no work, a stop button that stops,
// progress on the start page, the Workshop menu, and one place in the room for all of a student's
// notebooks.
// JupyterLite loads this file as an extension. build.py only fills in NOTEBOOKS.
(() => {
  const NAME = "half-sentence";
  const NOTEBOOKS = [/* notebooks */];
  const AUTOSAVE = 2; // seconds
  const LONG_RUN = 15; // seconds
  const STAYS = { autoClose: false }; // A notification that stays until it is closed.
  const PROMISED = // In place of the warning in start.md.
    "This browser has agreed not to delete your work to make room. " +
    "Clearing its data still deletes it, and so does closing a private window.";
  const MENU = new URL("menu.js", document.currentScript.src);
  let lab; // JupyterLab's classes and dialogs, once `load` has run.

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
  //
  // If another file has taken the name, as after `fresh` or an upload, the tab loads it, and also
  // restarts the kernel. Or a check could pass on an answer that is no longer in the notebook.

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
    let agreed, agreedFile; // What this tab last loaded or saved, and the stored file's times then.
    let notice;

    function agree(text = typed(held()), file = context.contentsModel) {
      [agreed, agreedFile] = [text, file];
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
      const changed = listed && listed.last_modified !== agreedFile.last_modified;
      const stored = changed && (await read(contents, context.path, { ...kind, content: true }));
      if (context.isDisposed) return;
      if (stored) {
        const [theirs, ours] = [typed(stored.content), typed(held())];
        // The site's own copy, which shows once the stored one has gone, is the older of the two.
        const isOlder = new Date(stored.last_modified) < new Date(agreedFile.last_modified);
        if (isOlder || stored.created !== agreedFile.created) {
          if (ours === agreed || ours === theirs) show(stored);
          else await keepBoth(stored);
          return void context.sessionContext.restartKernel();
        }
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

  const open = new Map(); // For each open document, what `guardSaves` returned.
  const settleAll = () => Promise.allSettled([...open.values()].map((settle) => settle()));

  function keepWork(app) {
    void navigator.storage?.persist(); // Firefox asks the student. The start page has the answer.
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

  // Names
  //
  // JupyterLite lets a renamed, moved or new file replace a stored one, and does not ask.

  function guardNames(app, drive) {
    const { contents, sessions } = app.serviceManager;
    const stored = async () => (await drive.storage).keys();

    async function objection(path) {
      if (path.includes("%")) return "This edition cannot open a file with % in its name.";
      if ((await stored()).some((each) => `${each}/`.startsWith(`${path}/`)))
        return `"${path}" already exists. Choose another name, or rename that one first.`;
    }

    const rename = contents.rename.bind(contents);
    contents.rename = async (from, to) => {
      const why = await objection(lab.PathExt.normalize(to).replace(/^\//, ""));
      if (!why) return rename(from, to);
      void lab.showErrorMessage("Nothing was renamed or moved", why);
      throw "File not renamed"; // JupyterLab takes these words as a cancelled rename.
    };
    // Python's `os.replace` is meant to replace.
    lab.DriveContentsProcessor.prototype.rename = ({ path, data }) =>
      rename(path, data.newPath).then(() => null);

    // An upload is the only save that gives a name. It would keep the `created` of the file that it
    // replaces, and so look like more typing in that file.
    const save = contents.save.bind(contents);
    const upload = async (path, options) => {
      const [file, storage] = [await save(path, options), await drive.storage];
      await storage.setItem(path, { ...(await storage.getItem(path)), created: file.last_modified });
      return file;
    };
    contents.save = (path, options) =>
      options?.name ? inTurn(() => upload(path, options)) : save(path, options);

    // "Untitled3" gets its number from a counter, which knows nothing of uploads and renames.
    const count = drive._incrementCounter.bind(drive);
    drive._incrementCounter = async (type) => {
      const number = await count(type);
      const name = new RegExp(`(^|/)untitled( folder)?${number || ""}(\\.|$)`, "i");
      return (await stored()).some((each) => name.test(each))
        ? drive._incrementCounter(type)
        : number;
    };

    // Two notebooks with one name, in two folders, would get one kernel. The path is unique.
    const start = sessions.startNew.bind(sessions);
    sessions.startNew = (options, ...rest) => start({ ...options, name: options.path }, ...rest);
  }

  // Stopping a cell
  //
  // Python runs in a worker, which cannot be interrupted while it is busy. The stop button, the
  // menus and the keys I, I all call `interrupt`, so that now offers what does work.
  // Closing a notebook ends its kernel: see `kernelShutdown` in build.py.

  async function offerRestart() {
    if (this.status === "idle") return; // A kernel that was busy before we connected is "unknown".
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
      const { content } = await contents.get(path, { content: true, format: "json" });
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
      const promise = page.node.querySelector("blockquote p");
      if (promise && (await navigator.storage?.persisted())) write(promise, PROMISED);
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

  // The Workshop menu

  async function addMenu(app, drive, mainMenu) {
    const settings = JSON.parse(lab.PageConfig.getOption("litePluginSettings"));
    const kernel = settings["@jupyterlite/pyodide-kernel-extension:kernel"];
    const whole = (url) => new URL(url, lab.PageConfig.getBaseUrl()).href;
    const lockFileURL = whole(kernel.loadPyodideOptions.lockFileURL);
    const python = { lockFileURL, runtime: new URL("pyodide.mjs", lockFileURL).href };
    const [{ workshopMenu }, storage] = await Promise.all([import(MENU), drive.storage]);
    const parts = { lab, notebooks: NOTEBOOKS, python, storage, inTurn, settleAll };
    mainMenu.addMenu(workshopMenu(app, parts), true, { rank: 900 });
  }

  // The room
  //
  // Kernels cannot use this storage themselves. See room/student/in_browser.py.

  function keepRoomStorage() {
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
      const stored = ours.map(([key, text]) => [key.slice(prefix.length), text]);
      channel.postMessage(JSON.stringify(Object.fromEntries(stored)));
    };
  }

  // JupyterLite calls `init` with the libraries that it shares, and then `get`.
  let shared;
  const library = async (name) => (await Object.values(shared[name])[0].get())();

  async function load() {
    const names = ["apputils", "coreutils", "mainmenu", "services"].map((n) => `@jupyterlab/${n}`);
    names.push("@jupyterlite/services", "@lumino/widgets");
    lab = Object.assign({}, ...(await Promise.all(names.map(library))));
    lab.KernelConnection.prototype.interrupt = offerRestart;
    const plugin = (activate, ...requires) => {
      return { id: `${NAME}:${activate.name}`, autoStart: true, activate, requires };
    };
    return () => [
      ...[keepWork, watchForLongRuns, showProgress, keepRoomStorage].map((each) => plugin(each)),
      plugin(guardNames, lab.IDefaultDrive),
      plugin(addMenu, lab.IDefaultDrive, lab.IMainMenu),
    ];
  }

  (window._JUPYTERLAB ??= {})[NAME] = { init: (libraries) => (shared = libraries), get: load };
})();
