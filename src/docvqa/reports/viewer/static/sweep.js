// Several configurations: their table, a grid of questions by configurations, and two of them on one question.

const MOST_GRID_CELLS = 3000;

function sweepOverview(sweep, questions) {
  const { columns, runs } = sweep;
  const line = (column, position) => {
    const { score, price } = column;
    const link = (at) => h("a", { href: address({ run: runs[at].name }) }, column.runs.length > 1 ? runs[at].name : column.name);
    const stopped = column.runs.some((at) => runs[at].stopped);
    return h("tr", { "data-key": column.name },
      h("td", h("span.number", position + 1)),
      h("th", { scope: "row" }, column.runs.length > 1 ? [column.name, h("p.pooled", column.runs.map(link))] : link(column.runs[0]),
        column.flags.length > 0 && h("p.notice", [...column.flags, ...(stopped ? ["stopped"] : [])].join("; "))),
      h("td.wide", meter(score?.value)),
      h("td", h("b", percent(score?.value))),
      h("td.soft", score?.low != null && `${percent(score.low)}–${percent(score.high)}`),
      [column.episodes, column.failed, column.errors].map((value) => h("td.soft", number(value))),
      h("td.soft", price && brief(price.tokens)),
      h("td.soft", price?.cost != null && `${price.whole ? "" : "≥"}${dollars(price.cost)}`));
  };
  const headings = ["", "Run", "", "Score", "95% interval", "Episodes", "Failed", "Errors", "Tokens", "Cost"];
  return h(".overview", { "data-key": "sweep" }, h(".column",
    h("p.eyebrow", dotted(count(runs.length, "run"), count(sweep.questions.length, "question"))),
    h("h2", sweep.name || "Runs"),
    sweep.notes?.map((note) => h("p.notice", note)),
    h(".scrolls", h("table.runs", h("thead", h("tr", headings.map((text) => h("th", text)))), h("tbody", columns.map(line)))),
    h("section.panel", h("h3", "Questions by runs"), grid(columns, questions))));
}

function grid(columns, questions) {
  const shown = questions.slice(0, Math.floor(MOST_GRID_CELLS / columns.length));
  const cell = (question, trials, position) => {
    const score = ["unjudged", "error"].includes(overall(trials)) ? null : meanScore(trials);
    const label = score == null || trials.length === 1 ? mark(overall(trials)) : Math.round(100 * score);
    const title = `${columns[position].name}: ${trials.length ? commonest(trials) || "no answer" : "not run"}`;
    const shade = score == null ? "none" : `color-mix(in srgb, var(--right) ${Math.round(45 * score)}%, transparent)`;
    const href = address({ ...opening(question), a: columns[position].name });
    return h("td", h(`a.cell.${overall(trials)}`, { href, title, style: { background: shade } }, label));
  };
  const line = (question) => h("tr", { "data-key": question.id },
    h("th", { scope: "row" }, h("a", { href: address(opening(question)) }, h("span.id", question.id), h("span.text", question.text))),
    question.cells.map((trials, position) => cell(question, trials, position)));
  const heading = (column, position) =>
    h("th", { title: column.name }, h("span.number", position + 1), columns.length <= 4 && h("p", column.name));
  return [
    h(".scrolls", h("table.grid", h("thead", h("tr", h("th"), columns.map(heading))), h("tbody", shown.map(line)))),
    h("p.legend", shown.length === 0 ? "No question matches."
      : dotted(shown.some(({ cells }) => cells.some((trials) => trials.length > 1)) && "A number is the mean score of the trials",
        shown.length < questions.length && `The first ${number(shown.length)} questions`)),
  ];
}

/** The positions of the two configurations to show: those in the address, or else those furthest apart. */
function pairOn({ columns }, question) {
  const positions = columns.map((_, position) => position);
  const named = (name) => positions.find((position) => columns[position].name === name);
  const score = (position) => meanScore(question.cells[position]) ?? 0;
  const run = positions.filter((position) => question.cells[position].length > 0);
  const explains = (position) => question.cells[position].some((one) => route.why && reasons[one.name] === route.why);
  const a = named(route.a) ?? run.find(explains) ?? run[0] ?? 0;
  const others = run.filter((position) => position !== a);
  const gap = (position) => Math.abs(score(position) - score(a));
  return [a, named(route.b) ?? others.toSorted((x, y) => gap(y) - gap(x))[0] ?? (a + 1) % columns.length];
}

function sideHeader({ columns }, question, position, trial, [key, pane]) {
  const choose = ({ target }) => go({ [key]: target.value, [`trial${pane}`]: null, [`look${pane}`]: null, [`page${pane}`]: null });
  const option = ({ name }, at) => h("option", { value: name, selected: at === position ? "" : null }, name);
  const alone = trial && address({ ...opening(trial.question), run: trial.run.name, trial: trial.trial });
  return [
    h("select", { "aria-label": `Run on the ${pane ? "right" : "left"}`, onchange: choose }, columns.map(option)),
    trialTabs(question.cells[position], trial?.id, pane),
    alone && h("a.quiet", { href: alone }, "Open alone"),
  ];
}
