// The address after # is the whole state, so every view can be linked to.

const REFRESH_MS = 3000;
const list = new QuestionList();
const main = h("main");
const progress = h("span.progress");
const home = h("a.home", { title: "Summary (Esc)" });
const header = h("header.question");
const body = h(".body");
const panes = [new Pane(""), new Pane("2")];
const halves = panes.map(() => h("section.half", h("header")));
const sides = h(".sides", halves);
let sweep, route, run;

function address(changes) {
  const state = Object.entries({ ...route, ...changes }).filter(([, value]) => value);
  return `#${new URLSearchParams(state)}`;
}

function go(changes, { replace = false } = {}) {
  history[replace ? "replaceState" : "pushState"](null, "", address(changes));
  render();
}

const currentQuestion = () => (run ?? sweep).questions.find((question) => question.id === route.q);

/** Writes what was chosen for the reader into the address, so that a later episode cannot change it. */
function pin(choices) {
  const fresh = Object.entries(choices).filter(([key, value]) => value && !route[key]);
  if (fresh.length === 0) return;
  Object.assign(route, Object.fromEntries(fresh));
  history.replaceState(null, "", address({}));
}

/** Puts these nodes in `parent`, and leaves alone any that are there already. */
function arrange(parent, ...nodes) {
  for (const node of [...parent.children]) if (!nodes.includes(node)) node.remove();
  nodes.forEach((node, at) => parent.children[at] === node || parent.insertBefore(node, parent.children[at] ?? null));
}

function render() {
  route = Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
  run = sweep.columns ? sweep.runs.find((one) => one.name === route.run) : sweep.runs[0];
  const question = currentQuestion();
  list.load((run ?? sweep).questions);
  list.show(route);
  if (question && run) showTrial(question);
  else if (question) showPair(question);
  else {
    update(body, route.q ? h("p.empty", `There is no question ${route.q} here.`) : run ? overview(run) : sweepOverview(sweep, list.shown));
    arrange(main, body);
  }
  showScope(question);
  forgetRemoved();
}

function showScope(question) {
  const { summary } = run ?? {};
  const total = (key) => (run ? [run] : sweep.runs).reduce((sum, one) => sum + one.summary[key], 0);
  const episodes = count(total("wanted"), "episode");
  home.href = address(opening(null));
  update(home, h("span.name", summary?.run_id ?? (sweep.name || "Runs")), summary?.score != null && h("b", `${percent(summary.score)}%`));
  Object.assign(up, { hidden: !(run && sweep.columns), href: address({ ...opening(question), run: null }) });
  if (!progress.matches(".lost")) {
    const done = total("pending") ? `${number(total("wanted") - total("pending"))} of ${episodes}` : episodes;
    fill(progress, run?.stopped ? `Stopped at ${done}` : done);
  }
  document.title = dotted(question?.id, summary?.run_id ?? sweep.name, "docvqa");
}

function showHeader(question, ...beside) {
  update(header, [...questionHeader(question, beside).childNodes]);
}

function showTrial(question) {
  pin({ trial: telling(question.trials)?.id });
  showHeader(question, trialTabs(question.trials, route.trial, "", ["all", "Side by side"]));
  if (route.trial === "all") arrange(main, header, update(body, sideBySide(question)));
  else {
    arrange(main, header, panes[0].node);
    panes[0].show(question, question.trials.find((one) => one.id === route.trial));
  }
}

function showPair(question) {
  const pair = pairOn(sweep, question);
  // Of its trials, each side opens on one that is like most of them.
  const [first, second] = pair.map((position) => {
    const trials = question.cells[position];
    return telling(trials.toSorted((x, y) => (meanScore(trials) >= 0.5 ? y.score - x.score : x.score - y.score)));
  });
  pin({ a: sweep.columns[pair[0]].name, b: sweep.columns[pair[1]].name, trial: first?.id, trial2: second?.id });
  showHeader(question);
  arrange(main, header, sides);
  panes.forEach((pane, side) => {
    const trial = question.cells[pair[side]].find((one) => one.id === route[`trial${pane.suffix}`]);
    const top = update(halves[side].firstChild, sideHeader(sweep, question, pair[side], trial, ["ab"[side], pane.suffix]));
    top.firstChild.selectedIndex = pair[side];
    arrange(halves[side], top, pane.node);
    pane.show(question, trial);
  });
}

const views = () => panes.filter((pane) => pane.node.isConnected && pane.view).map((pane) => pane.view);

function stepQuestion(by) {
  const next = list.shown[list.position + by];
  if (next) go({ ...opening(next), a: route.a, b: route.b, trial: route.trial === "all" && "all" });
}

function stepTrial(by) {
  const question = currentQuestion();
  const trials = (run ? question?.trials : question?.cells[pairOn(sweep, question)[0]]) ?? [];
  const next = trials[Math.max(0, trials.findIndex((one) => one.id === route.trial)) + by];
  if (next) go({ trial: next.id, look: null, page: null });
}

function stepLook(by) {
  const look = (Number(route.look) || 0) + by;
  if (look >= 0 && look <= views()[0]?.looks.length) go({ look, page: null }, { replace: true });
}

function switchTheme() {
  const { dataset } = document.documentElement;
  const dark = dataset.theme ? dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  dataset.theme = dark ? "light" : "dark";
  stored((storage) => storage.setItem("theme", dataset.theme));
}

/** A browser may deny storage to a page that is a file. */
function stored(use) {
  try {
    return use(localStorage);
  } catch {
    return null;
  }
}

const KEYS = [
  ["Next or previous question", { j: () => stepQuestion(1), k: () => stepQuestion(-1) }],
  ["Previous or next look", { ArrowLeft: () => stepLook(-1), ArrowRight: () => stepLook(1) }],
  ["Previous or next trial", { "[": () => stepTrial(-1), "]": () => stepTrial(1) }],
  ["Previous or next page", { ",": () => views()[0]?.stage.turnPage(-1), ".": () => views()[0]?.stage.turnPage(1) }],
  ["Trials side by side", { s: () => run && route.q && go({ trial: route.trial !== "all" && "all", look: null, page: null }) }],
  ["Zoom to the look, and back", { z: () => views().forEach((view) => view.stage.zoom()) }],
  ["Hide or show the boxes", { b: () => views().forEach((view) => view.stage.toggleBoxes()) }],
  ["Search", { "/": () => list.text.focus() }],
  ["Light or dark", { t: switchTheme }],
  ["Summary", { Escape: () => go(opening(null)) }],
  ["These keys", { "?": showKeys }],
];

function showKeys() {
  const cap = (key) => h("kbd", { ArrowLeft: "←", ArrowRight: "→", Escape: "Esc" }[key] ?? key);
  showDialog(h("dl.keys", KEYS.map(([label, keys]) => [h("dt", Object.keys(keys).map(cap)), h("dd", label)])));
}

function onKey(event) {
  if (event.ctrlKey || event.metaKey || event.altKey || document.querySelector("dialog")) return;
  if (event.target.matches("input, select")) {
    if (event.key === "Escape" || event.key === "Enter") event.target.matches("input") && event.target.blur();
    return;
  }
  const action = KEYS.map(([, keys]) => keys[event.key]).find(Boolean);
  if (action) {
    event.preventDefault();
    action();
  }
}

function adopt(latest) {
  sweep = asSweep(latest);
  render();
  if (!sweep.runs.some((one) => one.questions.some((question) => question.evidence.length > 0))) return;
  load("reasons").then((found) => {
    reasons = found;
    render();
  }, () => {});
}

/** A large run is asked less often, so that watching it takes little from it. */
async function refresh() {
  const started = performance.now();
  try {
    const latest = document.hidden ? null : await load("run");
    const wasLost = latest && progress.matches(".lost");
    if (latest) progress.classList.remove("lost");
    if (latest && (wasLost || latest.version !== sweep.version)) adopt(latest);
    else if (panes.some((pane) => pane.shown === null)) render();
  } catch (error) {
    const why = error.cause === 403 ? "open the new address that docvqa view printed" : "no answer from docvqa view";
    fill(progress, `Not updating: ${why}`).classList.add("lost");
  }
  setTimeout(refresh, Math.max(REFRESH_MS, 20 * (performance.now() - started)));
}

const up = h("a.up", { hidden: "" }, "← All runs");
const theme = stored((storage) => storage.getItem("theme"));
if (theme) document.documentElement.dataset.theme = theme;
document.body.prepend(
  h("button.skip", { onclick: () => main.querySelector("a, button, select, summary")?.focus() }, "Skip the questions"),
  h("aside.side", up, home, list.nodes,
    h("footer", progress, h("button.quiet", { onclick: switchTheme }, "Theme"), h("button.quiet", { onclick: showKeys }, "Keys"))),
  main,
);
load("run").then((first) => {
  if (first.opens_on && !location.hash) {
    history.replaceState(null, "", address({ q: first.questions[0].id, trial: first.opens_on }));
  }
  adopt(first);
  addEventListener("hashchange", () => {
    document.querySelector("dialog")?.close();
    render();
  });
  addEventListener("keydown", onKey);
  if (served) setTimeout(refresh, REFRESH_MS);
}, (error) => fill(main, h("p.empty", error.message)));
