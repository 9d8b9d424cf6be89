// The run in a few numbers.

const MOST_CELLS = 4800;
const MOST_QUESTIONS = 600;
const MOST_COLUMNS = 100;

function overview(run) {
  const { summary, figures } = run;
  const panel = (title, ...content) => h("section.panel", h("h3", title), content);
  const terms = (entries) => h("dl", entries.map(([term, text]) => [h("dt", term), h("dd", text)]));
  const bar = (label, { value, score, size }) => [label, meter(value), h("b", score), h("span.detail", size)];
  const usage = Object.entries(figures.usage);
  return h(".overview", { "data-key": run.prefix }, h(".column",
    h("p.eyebrow", dotted(summary.benchmark, summary.split, summary.protocol && `under ${summary.protocol}`, run.created.slice(0, 10))),
    h("h2", summary.run_id),
    h(".figure.score", h("b", figures.score ?? "–", figures.score && h("small", "%")), h("span", dotted(...figures.caption))),
    h(".headline", figures.figures.map(([label, text]) => h(".figure", h("b", text), h("span", label)))),
    [...(sweep.columns ? [] : sweep.notes ?? []), ...run.notes].map((note) => h("p.notice", note)),
    panel(summary.trials > 1 ? "Questions across, trials down" : "Questions", matrix(run)),
    figures.tables.map((table) => reportTable(table)),
    h(".panels",
      figures.categories.length > 0 && panel("By category", h(".bars", figures.categories.map((row) =>
        bar(h("a", { href: address({ category: row.name }) }, row.name), row)))),
      figures.trials.length > 1 && panel("By trial", h(".bars", figures.trials.map((row) => bar(h("span", row.name), row)))),
      usage.length > 0 && panel("Usage in all", terms(usage.map(([role, parts]) => [role, dotted(...parts)]))),
      panel("Setup", terms(Object.entries(run.labels)),
        disclosure("Every setting", () => highlighted(JSON.stringify(run.setup, null, 2)))))));
}

/** A cell for each trial. Once the run is complete, the easiest questions go first. */
function matrix({ questions, summary }) {
  const ease = ({ trials }) => (trials.length ? trials.filter((one) => one.verdict === "right").length / trials.length : -1);
  const shown = questions.slice(0, Math.max(1, Math.min(MOST_QUESTIONS, Math.floor(MOST_CELLS / summary.trials))));
  const column = (question, position) => {
    const verdicts = new Map(question.trials.map((one) => [one.trial, one.verdict]));
    const link = address(opening(question));
    const cell = (_, index) => {
      const verdict = verdicts.get(index + 1) ?? "pending";
      return h("a", {
        href: `${link}&trial=${index + 1}`, tabindex: position || index ? -1 : 0,
        title: `${question.id}, trial ${index + 1}: ${VERDICTS[verdict]}`,
      }, h(`span.mark.${verdict}`));
    };
    return h("div", { "data-key": question.id }, Array.from({ length: summary.trials }, cell));
  };
  const style = { gridTemplateColumns: `repeat(${Math.min(shown.length, MOST_COLUMNS)}, minmax(0, 24px))` };
  const cells = h(".matrix", { style, onkeydown: moveInMatrix }, shown.sort((a, b) => (summary.pending ? 0 : ease(b) - ease(a))).map(column));
  return [cells, h("p.legend", marksLegend(cells),
    shown.length < questions.length && h("span", `The first ${number(shown.length)} questions`))];
}

/** Tab stops at the matrix once, and the arrows move inside it. */
function moveInMatrix(event) {
  const { target, target: { parentElement: column } } = event;
  const row = [...column.children].indexOf(target);
  const next = {
    ArrowUp: target.previousSibling, ArrowDown: target.nextSibling,
    ArrowLeft: column.previousSibling?.children[row], ArrowRight: column.nextSibling?.children[row],
  }[event.key];
  if (next) event.preventDefault();
  next?.focus();
}
