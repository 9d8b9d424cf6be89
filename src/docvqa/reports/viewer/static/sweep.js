// Several configurations: their table, a grid of questions by configurations, and two of them on one question.

const MOST_GRID_CELLS = 3000;

function sweepOverview(sweep, questions) {
  const { columns, runs } = sweep;
  const named = (text, position) => {
    const { runs: own, value, is_imported: isImported } = columns[position];
    const link = (at, label) => h("a", { href: address({ run: runs[at].name }) }, label);
    return [
      h("span.number", position + 1), own.length > 1 ? text : link(own[0], text),
      isImported && h("span.tag", "imported"), own.some((at) => runs[at].stopped) && h("span.tag", "stopped"),
      own.length > 1 && h("p.pooled", own.map((at) => link(at, runs[at].name))), meter(value),
    ];
  };
  return h(".overview", { "data-key": "sweep" }, h(".column",
    h("p.eyebrow", dotted(count(runs.length, "run"), count(sweep.questions.length, "question"))),
    h("h2", sweep.name || "Runs"),
    sweep.notes?.map((note) => h("p.notice", note)),
    sweep.tables.map((table) => reportTable(table, table.columns && ((text, line) => named(text, table.columns[line])))),
    h("section.panel", { "data-key": "grid" }, h("h3", "Questions by runs"), grid(columns, questions))));
}

function grid(columns, questions) {
  const shown = questions.slice(0, Math.floor(MOST_GRID_CELLS / columns.length));
  const cell = (question, trials, position) => {
    const [score, verdict] = [meanScore(trials), overall(trials)];
    const isMean = score != null && trials.length > 1;
    const label = [isMean && Math.round(100 * score), (!isMean || trials.some(isUnmeasured)) && mark(verdict)];
    const title = `${columns[position].name}: ${dotted(VERDICTS[verdict], trials.length > 0 && (commonest(trials) || "no answer"))}`;
    const shade = score == null ? "none" : `color-mix(in srgb, var(--right) ${Math.round(45 * score)}%, transparent)`;
    const { name } = columns[position];
    const pair = route.only && [route.a, route.b].includes(name) ? {} : { a: name, b: null, only: null };
    return h("td", h(`a.cell.${verdict}`, { href: address({ ...opening(question), ...pair }), title, style: { background: shade } }, label));
  };
  const line = (question) => h("tr", { "data-key": question.id },
    h("th", { scope: "row" }, h("a", { href: address(opening(question)) }, h("span.id", question.id), h("span.text", question.text))),
    question.cells.map((trials, position) => cell(question, trials, position)));
  const heading = (column, position) =>
    h("th", { title: column.name }, h("span.number", position + 1), columns.length <= 4 && h("p", column.name));
  const table = h("table.grid", h("thead", h("tr", h("th"), columns.map(heading))), h("tbody", shown.map(line)));
  return [
    h(".scrolls", table),
    h("p.legend", shown.length === 0 && "No question matches.",
      marksLegend(table),
      shown.some(({ cells }) => cells.some((trials) => trials.length > 1)) && h("span", "A number is the mean score of the measured trials"),
      shown.length < questions.length && h("span", `The first ${number(shown.length)} questions`)),
  ];
}

/** The positions of the two configurations to show: those in the address, or else those furthest apart. */
function pairOn({ columns }, question) {
  const positions = columns.map((_, position) => position);
  const named = (name) => positions.find((position) => columns[position].name === name);
  const score = (position) => meanScore(question.cells[position]) ?? 0;
  const run = positions.filter((position) => question.cells[position].length > 0);
  const explains = (position) => question.cells[position].some((one) => route.why && reasons[one.name]?.reason === route.why);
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
