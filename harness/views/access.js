// What ipywidgets has no setting for. `view` is one picture's outer element.
function (view) {
  if (!view || view.dataset.mended) return;
  view.dataset.mended = "yes";
  const mend = () => {
    for (const handle of view.querySelectorAll(".noUi-handle")) {
      handle.setAttribute("aria-label", "Cut the stream at");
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
    view.toggleAttribute("data-lm-suppress-shortcuts", ours);
  }, true);

  view.addEventListener("click", (event) => {
    const cell = event.target.closest(".hs-cell");
    if (!cell) return;
    const cut = [...cell.parentNode.children].indexOf(cell);
    view.querySelector(".noUi-target").noUiSlider.set(cut);
    view.querySelector(".noUi-handle").focus();
  });
}
