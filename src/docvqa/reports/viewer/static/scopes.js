// What the list and the filters work on: one run, or the configurations of a sweep side by side.

const FLIP = 0.5 - 1e-9;
const MISSES = ["wrong", "partial", "failed"];
const among = (...verdicts) => (trial) => verdicts.includes(trial.verdict);
const mean = (values) => (values.length ? values.reduce((sum, value) => sum + value, 0) / values.length : null);
const meanScore = (trials) => mean(trials.map((one) => one.score).filter((score) => score != null));

/** How far apart the best and the worst configuration are on a question, among those that were measured on it. */
function spread({ cells = [] }) {
  const measured = cells.filter((trials) => !trials.some(among("error", "unjudged")));
  const scores = measured.map(meanScore).filter((score) => score != null);
  return scores.length > 1 ? Math.max(...scores) - Math.min(...scores) : 0;
}

function disagree(question) {
  const answers = (question.cells ?? []).filter((trials) => trials.length).map((trials) => commonest(trials).toLowerCase());
  return question.gold ? spread(question) > 1e-9 : new Set(answers).size > 1;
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
};

/** By the names of episodes. They are loaded after the first screen. */
let reasons = {};

/** The first trial that the filters are about, or else the first. */
function telling(trials) {
  const test = OUTCOMES[route.outcome]?.[2] ?? (() => true);
  return trials.find((one) => test(one) && (!route.why || reasons[one.name] === route.why)) ?? trials.find(test) ?? trials[0];
}

/** One run is taken as a sweep without configurations to compare. */
function asSweep(listing) {
  const sweep = listing.runs ? listing : { version: listing.version, runs: [{ ...listing, prefix: "" }] };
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
        questions.set(key, { ...own, id, trials: [], cells: columns.map(() => []) });
      }
      const { trials, cells } = questions.get(key);
      for (const one of own.trials) {
        cells[position].push({ ...one, id: column.runs.length > 1 ? String(cells[position].length + 1) : one.id });
        trials.push(one);
      }
    }
  });
  return [...questions.values()];
}

/** One mark for several trials. */
function overall(trials) {
  const verdicts = new Set(trials.map((one) => one.verdict));
  if (verdicts.size <= 1) return trials[0]?.verdict ?? "pending";
  if (verdicts.has("unjudged")) return "unjudged";
  return meanScore(trials) > 0 ? "partial" : verdicts.has("wrong") ? "wrong" : "error";
}
