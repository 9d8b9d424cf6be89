// What the list and the filters work on: one run, or the configurations of a sweep side by side.

const FLIP = 0.5 - 1e-9;
const PASS = 0.5;
const MISSES = ["wrong", "partial", "failed"];
const among = (...verdicts) => (trial) => verdicts.includes(trial.verdict);
const mean = (values) => (values.length ? values.reduce((sum, value) => sum + value, 0) / values.length : null);
const meanScore = (trials) => mean(trials.map((one) => one.score).filter((score) => score != null));

const isUnmeasured = among("error", "unjudged");

/** A question's trials in each configuration that is compared: all of them, or only the pair in the address. */
function compared(question) {
  const { cells = [] } = question.merged ?? question;
  return cells.filter((_, position) => !route.only || [route.a, route.b].includes(sweep.columns[position].name));
}

/** How far apart the best and the worst configuration are on a question, among those that were measured on it. */
function spread(question) {
  const measured = compared(question).filter((trials) => !trials.some(isUnmeasured));
  const scores = measured.map(meanScore).filter((score) => score != null);
  return scores.length > 1 ? Math.max(...scores) - Math.min(...scores) : 0;
}

function disagree(question) {
  if (question.gold) return spread(question) > 1e-9;
  const measured = compared(question).map((trials) => trials.filter((one) => !isUnmeasured(one)));
  return new Set(measured.filter((trials) => trials.length).map((trials) => commonest(trials)?.toLowerCase())).size > 1;
}

function commonest(trials) {
  const times = ({ answer }) => trials.filter((other) => other.answer === answer).length;
  return trials.reduce((best, one) => (times(one) > times(best) ? one : best)).answer;
}

/** Each has its label, its test of a question, and its test of the trial to open. */
const anyTrial = (label, test) => [label, (question) => question.trials.some(test), test];
const OUTCOMES = {
  "": ["All", () => true],
  disagree: ["Disagree", disagree],
  flipped: ["Flipped", (question) => spread(question) >= FLIP],
  right: ["Right", (question) => question.trials.length > 0 && question.trials.every(among("right"))],
  missed: anyTrial("Missed", among(...MISSES)),
  mixed: ["Mixed", ({ cells, trials }) => !cells && trials.some(among(...MISSES)) && trials.some(among("right"))],
  failed: anyTrial("Failed", among("failed")),
  error: anyTrial("Errors", among("error")),
  unjudged: anyTrial("Unjudged", among("unjudged")),
  pending: ["Not run", (question) => question.pending > 0],
  disputed: anyTrial("Label differs", (trial) => trial.label != null && trial.score != null && trial.label !== trial.score >= PASS),
};

/** By the names of episodes. They are loaded after the first screen. */
let reasons = {};

/** The first trial that the filters are about, and of those the one that won the vote. */
function telling(own, vote) {
  const trials = own.toSorted((a, b) => (b.trial === vote?.trial) - (a.trial === vote?.trial));
  const test = OUTCOMES[route.outcome]?.[2] ?? (() => true);
  return trials.find((one) => test(one) && (!route.why || reasons[one.name]?.reason === route.why)) ?? trials.find(test) ?? trials[0];
}

/** One run is taken as a sweep without configurations to compare. */
function asSweep(sweep) {
  for (const run of sweep.runs) {
    for (const question of run.questions) {
      for (const one of question.trials) {
        Object.assign(one, { id: String(one.trial), name: `${run.prefix}episodes/${question.key}/${one.trial}`, run, question });
      }
    }
  }
  if (sweep.columns) sweep.questions = merged(sweep);
  return sweep;
}

/** Each question once, with its trials in each configuration. Pooled runs' trials are numbered on. */
function merged({ columns, runs }) {
  const questions = new Map();
  const ids = new Set();
  columns.forEach((column, position) => {
    for (const own of column.runs.flatMap((number) => runs[number].questions)) {
      // Two benchmarks may use one id for different questions.
      const key = JSON.stringify([own.id, own.text]);
      if (!questions.has(key)) {
        const id = ids.has(own.id) ? `${own.id} (${column.name})` : own.id;
        ids.add(id);
        questions.set(key, { ...own, id, trials: [], pending: 0, vote: null, cells: columns.map(() => []) });
      }
      own.merged = questions.get(key);
      own.merged.pending += own.pending;
      const { trials, cells } = own.merged;
      for (const one of own.trials) {
        cells[position].push({ ...one, id: column.runs.length > 1 ? String(cells[position].length + 1) : one.id });
        trials.push(one);
      }
    }
  });
  return [...questions.values()];
}

/** One mark for several trials. What was not measured goes before the rest. */
function overall(trials) {
  const verdicts = new Set(trials.map((one) => one.verdict));
  if (verdicts.size <= 1) return trials[0]?.verdict ?? "pending";
  return trials.find(isUnmeasured)?.verdict ?? (meanScore(trials) > 0 ? "partial" : verdicts.has("wrong") ? "wrong" : "unscored");
}
