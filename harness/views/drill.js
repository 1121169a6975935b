// The drill's focus, keys and editor. `view` is its outer element, which access.js has seen.
function (view) {
  if (!view || view.dataset.drilled) return;
  view.dataset.drilled = "yes";
  view.spellcheck = false; // Its fields inherit this.

  let focused = null;
  document.addEventListener("focusin", ({ target }) => {
    focused = view.contains(target) ? target : null;
  });
  new MutationObserver((changes) => {
    // A stage's controls get hidden. If the focus was in one, it goes to what comes next.
    if (focused && !(focused.isConnected && focused.offsetParent)) {
      const next = [...view.querySelectorAll("p[tabindex]")].pop();
      next.focus();
      if (next.matches(".hs-heading")) next.scrollIntoView();
    }
    // What answers a button may be below the window's edge.
    if (focused?.matches("button"))
      for (const { target } of changes) target.closest(".hs-live")?.scrollIntoView({ block: "nearest" });
  }).observe(view, { childList: true, subtree: true, attributeFilter: ["style"] });

  // A letter must not change the notebook, and Shift+Enter in a field presses its button.
  window.addEventListener("keydown", (event) => {
    const { target, key } = event;
    if (!view.contains(target)) return;
    const entersField = key == "Enter" && target.matches("textarea, input, select");
    const isLetter = key.length == 1 && !(event.ctrlKey || event.metaKey);
    if (entersField || isLetter) target.setAttribute("data-lm-suppress-shortcuts", "");
    if (!entersField) return;
    if (event.shiftKey || event.ctrlKey || event.metaKey || event.altKey) {
      event.preventDefault();
      const button = target.closest(".widget-vbox").querySelector("button");
      button.focus(); // Leaving a field sends its value.
      button.click();
    } else if (target.matches("textarea")) {
      event.preventDefault();
      const line = target.value.slice(0, target.selectionStart).split("\n").pop();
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
}
