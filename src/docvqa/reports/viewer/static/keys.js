// The keyboard. It changes the address, as the mouse does.

const PAN = 80;
const views = () => panes.map((pane) => pane.view).filter(Boolean);
const onStages = (action) => () => views().forEach((view) => action(view.stage));

function stepQuestion(by) {
  const next = list.shown[list.position + by];
  if (next) go({ ...opening(next), trial: route.trial === "all" && "all" });
}

function stepTrial(by) {
  const question = currentQuestion();
  const trials = (run ? question?.trials : question?.cells[pairOn(sweep, question)[0]]) ?? [];
  const next = trials[Math.max(0, trials.findIndex((one) => one.id === route.trial)) + by];
  if (next) go({ trial: next.id, look: null, page: null });
}

/** A key counts while the episode is still loading, when its number of looks is not yet known. */
function stepLook(by) {
  const [{ trial, view }] = panes;
  const now = Number(route.look) || 0;
  const look = Math.max(0, Math.min(now + by, view?.episode.looks ?? Infinity));
  if (trial && look !== now) go({ look, page: null }, { replace: true });
}

const KEYS = [
  ["Next or previous question", { j: () => stepQuestion(1), k: () => stepQuestion(-1) }],
  ["Previous or next look", { ArrowLeft: () => stepLook(-1), ArrowRight: () => stepLook(1) }],
  ["Previous or next trial", { "[": () => stepTrial(-1), "]": () => stepTrial(1) }],
  ["Previous or next page", { ",": () => views()[0]?.stage.turnPage(-1), ".": () => views()[0]?.stage.turnPage(1) }],
  ["Trials side by side", { s: () => run && route.q && go({ trial: route.trial !== "all" && "all", look: null, page: null }) }],
  ["Zoom to the look, and back", { z: onStages((stage) => stage.zoom()) }],
  ["Zoom in or out", { "+": onStages((stage) => stage.zoomBy(ZOOM_STEP)), "-": onStages((stage) => stage.zoomBy(1 / ZOOM_STEP)) }],
  ["Move the page", {
    "⇧ArrowLeft": onStages((stage) => stage.pan(PAN, 0)), "⇧ArrowRight": onStages((stage) => stage.pan(-PAN, 0)),
    "⇧ArrowUp": onStages((stage) => stage.pan(0, PAN)), "⇧ArrowDown": onStages((stage) => stage.pan(0, -PAN)),
  }],
  ["Hide or show the boxes", { b: onStages((stage) => stage.toggleBoxes()) }],
  ["Search", { "/": () => list.text.focus() }],
  ["Light or dark", { t: () => switchTheme() }],
  ["Summary", { Escape: () => go(closing()) }],
  ["These keys", { "?": showKeys }],
];

function showKeys() {
  const signs = { ArrowLeft: "←", ArrowRight: "→", ArrowUp: "↑", ArrowDown: "↓", Escape: "Esc" };
  const cap = (key) => h("kbd", key.replace(/\w{2,}/, (name) => signs[name]));
  showDialog(h("dl.keys", KEYS.map(([label, keys]) => [h("dt", Object.keys(keys).map(cap)), h("dd", label)])));
}

function onKey(event) {
  const { key, target } = event;
  if (event.defaultPrevented || event.ctrlKey || event.metaKey || event.altKey || document.querySelector("dialog")) return;
  if (target.matches("input[type=search], select")) {
    if (key === "Escape" || (key === "Enter" && target.matches("input"))) {
      // A search field would lose its text too.
      event.preventDefault();
      target.blur();
    }
    return;
  }
  const name = key === "=" ? "+" : event.shiftKey && key.startsWith("Arrow") ? `⇧${key}` : key;
  const action = KEYS.map(([, keys]) => keys[name]).find(Boolean);
  if (action) {
    event.preventDefault();
    action();
  }
}
