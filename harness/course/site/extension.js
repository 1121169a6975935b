// What JupyterLite needs for a class: saving that loses no work, and a stop button that stops.
// JupyterLite loads this file as it is, as an extension. There is no build step.
(() => {
  const NAME = "half-sentence";
  const LONG_RUN = 15; // seconds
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
    const run = () => (navigator.locks ? navigator.locks.request(NAME, job) : job());
    return (lastJob = lastJob.then(run, run));
  }

  /** The stored file, or null if there is none. */
  function read(contents, path, options) {
    return contents.get(path, options).catch((error) => {
      if (error.response?.status === 404) return null;
      throw error;
    });
  }

  async function saveCopy(contents, path, file) {
    for (let number = 1; ; number++) {
      const copy = path.replace(/(\.[^./]*)?$/, ` (copy ${number})$1`);
      if (!(await read(contents, copy))) return (await contents.save(copy, file)).name;
    }
  }

  /** Replace a document's `save`. Returns a function that brings it level with the storage. */
  function guardSaves(context, contents, kind, announce) {
    const [save, revert] = [context.save.bind(context), context.revert.bind(context)];
    const { model } = context;
    const held = () => (kind.type === "notebook" ? model.toJSON() : model.toString());
    let agreed = typed(held()); // What this tab last loaded or saved.

    async function load() {
      await revert();
      agreed = typed(held());
      model.dirty = false;
    }

    async function keepBoth(name) {
      let copy;
      if (typed(held()) !== agreed) {
        copy = await saveCopy(contents, context.path, { ...kind, content: held() });
      }
      await load();
      const loaded = `${name} was changed in another tab. This tab now shows that version.`;
      if (!copy) {
        lab.Notification.info("Loaded your newer work from another tab.", { autoClose: 10000 });
        return;
      }
      void lab.showDialog({
        title: "Both versions are kept",
        body: `${loaded} What you had here is saved as "${copy}", in the file list.`,
        buttons: [lab.Dialog.okButton()],
      });
    }

    async function settle(mustSave) {
      if (context.isDisposed) return;
      const listed = await read(contents, context.path);
      if (listed && listed.last_modified !== context.contentsModel.last_modified) {
        const stored = await read(contents, context.path, { ...kind, content: true });
        const theirs = typed(stored.content);
        if (theirs !== agreed && theirs !== typed(held())) return keepBoth(stored.name);
        if (!model.dirty) return load(); // The other tab only ran cells.
      }
      if (!mustSave && !model.dirty) return;
      const saving = typed(held());
      context.lastModifiedCheckMargin = Infinity; // Or JupyterLab compares the times again.
      await save();
      agreed = saving;
      announce();
    }

    context.save = () => inTurn(() => settle(true));
    context.revert = () => inTurn(load);
    return () => inTurn(() => settle(false));
  }

  function keepWork(app) {
    const open = new Map(); // For each open document, what `guardSaves` returned.
    const settleAll = () => open.forEach((settle) => settle().catch(console.error));
    const otherTabs = new BroadcastChannel(NAME);
    const announce = () => otherTabs.postMessage("saved");
    otherTabs.onmessage = settleAll;
    document.addEventListener("visibilitychange", settleAll); // Also as a tab is closed.

    const kinds = {
      Notebook: { type: "notebook", format: "json" },
      Editor: { type: "file", format: "text" },
    };
    for (const [factory, kind] of Object.entries(kinds)) {
      app.docRegistry.addWidgetExtension(factory, {
        createNew(_, context) {
          void context.ready.then(() => {
            if (open.has(context)) return;
            open.set(context, guardSaves(context, app.serviceManager.contents, kind, announce));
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
          notice = lab.Notification.warning(text, { autoClose: false, actions: [stop] });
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

  // JupyterLite calls `init` with the libraries that it shares, and then `get`.
  let shared;
  const library = async (name) => (await Object.values(shared[name])[0].get())();

  async function load() {
    lab = await library("@jupyterlab/apputils");
    const { KernelConnection } = await library("@jupyterlab/services");
    KernelConnection.prototype.interrupt = offerRestart;
    const plugin = (activate) => ({ id: `${NAME}:${activate.name}`, autoStart: true, activate });
    return () => [plugin(keepWork), plugin(watchForLongRuns)];
  }

  (window._JUPYTERLAB ??= {})[NAME] = { init: (libraries) => (shared = libraries), get: load };
})();
