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

/** The changes to the address that open a question. The pair of runs that is being compared stays. */
const opening = (question) => ({ q: question?.id, trial: null, look: null, page: null, trial2: null, look2: null, page2: null });
const closing = () => ({ ...opening(null), ...(route.only ? {} : { a: null, b: null }) });

const currentQuestion = () => (run ?? sweep).questions.find((question) => question.id === route.q);

/** Writes what was chosen for the reader into the address, so that a later episode cannot change it. */
function pin(choices) {
  const fresh = Object.entries(choices).filter(([key, value]) => value && !route[key]);
  if (fresh.length === 0) return;
  Object.assign(route, Object.fromEntries(fresh));
  history.replaceState(null, "", address({}));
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
  for (const pane of panes) if (!pane.node.isConnected) pane.clear();
  showScope(question);
  forgetRemoved();
}

function showScope(question) {
  const { summary } = run ?? {};
  const total = (key) => (run ? [run] : sweep.runs).reduce((sum, one) => sum + one.summary[key], 0);
  const episodes = count(total("wanted"), "episode");
  home.href = address(closing());
  update(home, h("span.name", summary?.run_id ?? (sweep.name || "Runs")), run?.figures.score && h("b", `${run.figures.score}%`));
  Object.assign(up, { hidden: !(run && sweep.columns), href: address({ ...opening(question?.merged), run: null }) });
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
  pin({ trial: telling(question.trials, question.vote)?.id });
  showHeader(question, trialTabs(question.trials, route.trial, "", ["all", "Side by side"]));
  if (route.trial === "all") arrange(main, header, update(body, sideBySide(question)));
  else {
    arrange(main, header, panes[0].node);
    panes[0].show(question.trials.find((one) => one.id === route.trial));
  }
}

function showPair(question) {
  const pair = pairOn(sweep, question);
  // Of its trials, each side opens on one that is like most of them.
  const [first, second] = pair.map((position) => {
    const trials = question.cells[position];
    const likest = trials.toSorted((x, y) => (meanScore(trials) >= 0.5 ? y.score - x.score : x.score - y.score));
    return telling(likest, trials[0]?.question.vote);
  });
  pin({ a: sweep.columns[pair[0]].name, b: sweep.columns[pair[1]].name, trial: first?.id, trial2: second?.id });
  showHeader(question);
  arrange(main, header, sides);
  panes.forEach((pane, side) => {
    const trial = question.cells[pair[side]].find((one) => one.id === route[`trial${pane.suffix}`]);
    const top = update(halves[side].firstChild, sideHeader(sweep, question, pair[side], trial, ["ab"[side], pane.suffix]));
    top.firstChild.selectedIndex = pair[side];
    arrange(halves[side], top, pane.node);
    pane.show(trial);
  });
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

function adopt(latest) {
  const alone = sweep && !sweep.columns && route.q;
  sweep = asSweep(latest);
  // Whoever is reading an episode of the only run stays there when a second run joins it.
  if (alone && sweep.columns) pin({ run: sweep.runs.find((one) => one.prefix === run.prefix)?.name });
  render();
  if (!sweep.runs.some((one) => one.has_evidence)) return;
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
    else if (panes.some((pane) => pane.failed)) render();
  } catch (error) {
    const whys = { 403: "open the new address that docvqa view printed", 409: error.message };
    const why = whys[error.cause] ?? "no answer from docvqa view";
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
  const [{ is_asked: isAsked, questions }] = first.runs;
  if (isAsked && !first.columns && !location.hash) history.replaceState(null, "", address({ q: questions[0].id }));
  adopt(first);
  addEventListener("hashchange", () => {
    document.querySelector("dialog")?.close();
    render();
  });
  addEventListener("keydown", onKey);
  if (served) setTimeout(refresh, REFRESH_MS);
}, (error) => fill(main, h("p.empty", error.message)));
