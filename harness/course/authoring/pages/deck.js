const slides = [...document.querySelectorAll("article")];
const list = document.querySelector("nav select");
const isNotes = location.search === "?notes";
let at = 0;
// The deck alone decides which slide is shown. The notes ask it to move, and show what it answers.
const deck = () => (isNotes && opener && !opener.closed ? opener : null);
let notes = null;

function show(wanted) {
  slides[at].classList.remove("shown");
  at = list.selectedIndex = Math.max(0, Math.min(slides.length - 1, wanted));
  slides[at].classList.add("shown");
  history.replaceState(null, "", `#${slides[at].id}`);
  tellTheNotes();
}

function tellTheNotes() {
  notes?.postMessage({ shows: slides[at].id }, "*"); // A page from a file has no origin.
}

function go(move) {
  if (deck()) deck().postMessage({ fromTheNotes: true, move }, "*");
  else show((move.to ?? at) + (move.by ?? 0));
}

function inTheAddress() {
  const name = decodeURIComponent(location.hash.slice(1));
  return /^\d+$/.test(name) ? name - 1 : slides.findIndex((slide) => slide.id === name);
}

function fit() {
  const [wide, high] = isNotes ? [2560, 1380] : [1280, 720];
  document.body.style.setProperty("--fit", Math.min(innerWidth / wide, innerHeight / high));
}

const KEYS = {
  Home: () => go({ to: 0 }),
  End: () => go({ to: slides.length }),
  f: () => document.fullscreenElement
    ? document.exitFullscreen()
    : document.documentElement.requestFullscreen(),
  p: () => isNotes || (notes = open(`?notes${location.hash}`, "notes", "width=1100,height=680")),
};
for (const key of ["ArrowRight", "ArrowDown", "PageDown", " "]) KEYS[key] = () => go({ by: 1 });
for (const key of ["ArrowLeft", "ArrowUp", "PageUp"]) KEYS[key] = () => go({ by: -1 });

addEventListener("keydown", (event) => {
  const action = KEYS[event.key] ?? KEYS[event.key.toLowerCase()];
  const isForAControl = event.target.closest("nav");
  if (!action || isForAControl || event.ctrlKey || event.metaKey || event.altKey) return;
  event.preventDefault();
  action();
});
for (const button of document.querySelectorAll("nav button")) {
  button.onclick = (event) => {
    if (event.detail) button.blur(); // After a click, the keys go on working.
    KEYS[button.dataset.key]();
  };
}
list.onchange = () => {
  go({ to: list.selectedIndex });
  list.blur();
};
let touched = 0;
addEventListener("touchstart", (event) => (touched = event.touches[0].clientX));
addEventListener("touchend", (event) => {
  const moved = touched - event.changedTouches[0].clientX;
  if (Math.abs(moved) > 50) go({ by: Math.sign(moved) });
});
addEventListener("message", ({ data, source }) => {
  if (isNotes) {
    const wanted = slides.findIndex((slide) => slide.id === data?.shows);
    if (wanted >= 0 && wanted !== at) show(wanted);
  } else if (data?.fromTheNotes) {
    notes = source;
    data.move ? go(data.move) : tellTheNotes();
  }
});
addEventListener("hashchange", () => go({ to: inTheAddress() }));
addEventListener("resize", fit);
setInterval(() => {
  document.querySelector("time").textContent = new Date().toLocaleTimeString();
  deck()?.postMessage({ fromTheNotes: true }, "*"); // A deck that was reloaded has forgotten us.
}, 500);

document.body.classList.toggle("notes", isNotes);
fit();
show(inTheAddress());
