// Keeps a page up to date, and sends its buttons. It asks for the page again and again, because
// that works through any proxy, and needs nothing special after a restart or on a sleepy phone.
const EVERY = 300; // milliseconds
const HOLD = 800; // After a press the page stands still, so that a second tap hits the same button.
let pressed = -HOLD;
const $ = (id) => document.getElementById(id);

// A projector view has buttons only in a browser that has opened the board. It finds the board's
// link in that browser's storage, so the link is never on the wall.
let board = $("projector") && location.pathname;
try {
  if (board) localStorage.setItem(`half-sentence board ${$("projector").pathname}`, board);
  board ??= localStorage.getItem(`half-sentence board ${location.pathname}`);
  if ($("site")) localStorage.setItem("half-sentence room offer", location.origin + location.pathname);
} catch {} // The storage may be turned off.
document.body.classList.toggle("in-control", Boolean(board));

function say(trouble) {
  if ($("trouble").textContent !== trouble) $("trouble").textContent = trouble;
  $("trouble").hidden = !trouble;
}

async function ask(url, options) {
  const response = await fetch(url, { ...options, signal: AbortSignal.timeout(5000) });
  if (!response.ok) throw response;
  return response.text();
}

async function refresh() {
  try {
    const page = new DOMParser().parseFromString(await ask(location.pathname), "text/html");
    const focused = document.activeElement.id;
    const isHeld = performance.now() < pressed + HOLD;
    if (!isHeld && !page.getElementById(document.querySelector("main").id)) return location.reload();
    for (const part of isHeld ? [] : document.querySelectorAll(".live")) {
      const fresh = page.getElementById(part.id);
      // A call that has gone keeps its place for a moment, or a late finger would hit the next one.
      for (const call of part.querySelectorAll("li > button:enabled")) {
        call.disabled = !page.getElementById(call.id);
        if (call.disabled && !part.until) part.until = performance.now() + 2000;
      }
      if (part.until > performance.now()) continue;
      part.until = 0;
      if (!part.isEqualNode(fresh)) part.replaceChildren(...fresh.childNodes);
    }
    if (focused) $(focused)?.focus({ preventScroll: true });
    say("");
  } catch (error) {
    if (error.status === 404 && error.headers.has("Referrer-Policy")) {
      return say("No room has this link now. Open the one that the command printed.");
    }
    say("The room does not answer, so this page is out of date. It keeps trying.");
  }
  setTimeout(refresh, EVERY);
}

function press(button, action) {
  pressed = performance.now();
  button.animate({ opacity: [0.4, 0.4] }, HOLD);
  const body = new URLSearchParams({ do: action });
  ask(board, { method: "POST", body }).catch(() => alert("The room did not take that. Try again."));
}

document.addEventListener("click", ({ target }) => target.matches(".control") && press(target, target.value));
$("set-clock")?.addEventListener("submit", (event) => {
  event.preventDefault();
  press(event.submitter, `clock ${event.target.minute.valueAsNumber}`);
  setTimeout(() => (event.target.parentNode.open = false), HOLD);
});
if (document.querySelector(".live")) refresh();
