// What ipywidgets has no setting for. `view` is one picture's outer element.
function (view) {
  if (!view || view.dataset.mended) return;
  view.dataset.mended = "yes";
  const HANDLE = ".noUi-handle, .ui-slider-handle"; // in ipywidgets 8, and in 7
  const READOUT = ".widget-slider .widget-readout"; // It is hidden, but holds the slider's value.
  const mend = () => {
    for (const handle of view.querySelectorAll(HANDLE)) {
      handle.setAttribute("role", "slider");
      handle.setAttribute("aria-label", "Cut the stream at");
      handle.setAttribute("aria-valuemax", view.querySelectorAll(".hs-cell").length - 1);
      handle.setAttribute("aria-valuenow", view.querySelector(READOUT).textContent);
    }
    for (const live of view.querySelectorAll(".hs-live")) live.setAttribute("role", "status");
  };
  mend();
  new MutationObserver(mend).observe(view, { childList: true, subtree: true });

  // JupyterLab takes the arrows and Enter for itself, unless it is told not to.
  window.addEventListener("keydown", (event) => {
    if (!view.contains(event.target)) return;
    const plain = !(event.shiftKey || event.ctrlKey || event.metaKey || event.altKey);
    const ours = plain && /^(Arrow|Page|Home|End|Enter| )/.test(event.key);
    event.target.toggleAttribute("data-lm-suppress-shortcuts", ours);
  }, true);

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
