// What ipywidgets has no setting for. `view` is one picture's outer element.
function (view) {
  if (!view || view.dataset.mended) return;
  view.dataset.mended = "yes";
  const HANDLE = ".noUi-handle, .ui-slider-handle"; // in ipywidgets 8, and in 7
  const READOUT = ".widget-slider .widget-readout"; // It is hidden, but holds the slider's value.
  let focused = null;
  document.addEventListener("focusin", ({ target }) => {
    focused = view.matches(".hs-drill") && view.contains(target) ? target : null;
  });
  const mend = () => {
    for (const handle of view.querySelectorAll(HANDLE)) {
      handle.setAttribute("role", "slider");
      handle.setAttribute("aria-label", "Cut the stream at");
      handle.setAttribute("aria-valuemax", view.querySelectorAll(".hs-cell").length - 1);
      handle.setAttribute("aria-valuenow", view.querySelector(READOUT).textContent);
    }
    for (const live of view.querySelectorAll(".hs-live")) live.setAttribute("role", "status");
    for (const field of view.querySelectorAll("textarea, .hs-attempt input")) field.spellcheck = false;
    // The drill hides a stage's controls. If the focus was in one, it goes to what comes next.
    if (!focused || (focused.isConnected && focused.offsetParent)) return;
    const next = [...view.querySelectorAll("p[tabindex]")].pop();
    next.focus();
    if (next.matches(".hs-heading")) next.scrollIntoView();
  };
  mend();
  new MutationObserver((changes) => {
    mend();
    // What answers a button of the drill may be below the window's edge.
    if (focused?.matches("button"))
      for (const { target } of changes) target.closest(".hs-live")?.scrollIntoView({ block: "nearest" });
  }).observe(view, { childList: true, subtree: true, attributeFilter: ["style"] });

  // JupyterLab takes the arrows and Enter for itself, unless it is told not to.
  window.addEventListener("keydown", (event) => {
    if (!view.contains(event.target)) return;
    const plain = !(event.shiftKey || event.ctrlKey || event.metaKey || event.altKey);
    const moves = /^(Arrow|Page|Home|End|Enter| )/.test(event.key);
    // In the drill, a letter must not change the notebook, and Shift+Enter presses the button.
    const stage = event.key == "Enter" && event.target.matches(".hs-drill :is(textarea, input, select)");
    const letter = event.key.length == 1 && !(event.ctrlKey || event.metaKey) && view.matches(".hs-drill");
    event.target.toggleAttribute("data-lm-suppress-shortcuts", (plain && moves) || stage || letter);
    if (stage && !plain) {
      event.preventDefault();
      const button = event.target.closest(".widget-vbox").querySelector("button");
      button.focus(); // Leaving a field sends its value.
      button.click();
    } else if (stage && event.target.matches("textarea")) {
      event.preventDefault();
      const line = event.target.value.slice(0, event.target.selectionStart).split("\n").pop();
      const indent = line.match(/^ */)[0] + (line.endsWith(":") ? "    " : "");
      document.execCommand("insertText", false, `\n${indent}`); // This one can be undone.
    }
  }, true);

  // A repair is sent when its field is left, and in each pause, so that it outlasts a reload.
  let pause;
  const send = ({ target }) =>
    target.matches("textarea") && target.dispatchEvent(new Event("change", { bubbles: true }));
  view.addEventListener("focusout", send);
  view.addEventListener("input", (event) => {
    clearTimeout(pause);
    pause = setTimeout(send, 700, event);
  });

  view.addEventListener("click", (event) => {
    const cell = event.target.closest(".hs-cell");
    if (!cell) return;
    const readout = view.querySelector(READOUT);
    readout.textContent = [...cell.parentNode.children].indexOf(cell);
    readout.dispatchEvent(new KeyboardEvent("keydown", { key: "Enter", keyCode: 13, bubbles: true }));
    view.querySelector(HANDLE).focus();
  });

  // While a stream plays, keep asking how far it is. stop.py gives the reason.
  let asking = false;
  const ask = () => {
    asking = view.isConnected && view.matches(":not(.jupyter-widgets-disconnected):has(.hs-caret)");
    if (!asking) return;
    view.querySelector(".hs-ask").dispatchEvent(new MouseEvent("click"));
    setTimeout(ask, 300);
  };
  new MutationObserver(() => asking || ask()).observe(view, { childList: true, subtree: true });
}
