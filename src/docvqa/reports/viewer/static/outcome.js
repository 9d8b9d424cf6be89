// A question, and how an episode on it ended.

function questionHeader(question, ...beside) {
  const { vote, trials } = question;
  const share = ({ answer, votes }) => h("span.tally", h("b", answer), ` (${votes} of ${trials.length})`);
  return h("header.question",
    h("p.eyebrow", dotted(question.id, question.category, question.doc_id !== question.id && question.doc_id)),
    h("h2", { tabindex: question.text.length > 200 ? 0 : null }, question.text),
    h(".under",
      question.gold && h("p.expected", h("span", "Gold"), question.gold.map((answer) => h("b", answer))),
      vote && h("p.vote", h("span", "Vote"), vote.tally.map(share)),
      beside));
}

/** `pane` is the suffix of the keys in the address that this view answers to. */
function trialTabs(trials, current, pane, ...more) {
  const tab = (trial, ...label) => h("a.tab", {
    href: address({ [`trial${pane}`]: trial, [`look${pane}`]: null, [`page${pane}`]: null }),
    "aria-current": String(current === String(trial)), "data-key": trial,
  }, label);
  return trials.length > 1 && h("nav.tabs", { "aria-label": "Trials" },
    trials.map((one) => tab(one.id, mark(one.verdict), one.id)), more.map((one) => tab(...one)));
}

/** What the listing knows of an episode, for when its record is on its way or was left out. */
const listedOutcome = (trial) => outcomeNode({ ...trial, why: reasons[trial.name]?.words });

/** `onPage` turns to a page that the outcome names. */
function outcomeNode(episode, onPage) {
  const { verdict, notes = [], spent = [] } = episode;
  const score = verdict === "partial" && `score ${episode.score.toFixed(2)}`;
  const place = ({ name, sheet }) => (sheet && onPage ? h("button", { onclick: () => onPage(sheet) }, name) : h("span", name));
  const places = (kind, label, found = []) => found.length > 0 && h(`p.places.${kind}`, `${label}: `, found.map(place));
  return h(`.outcome.${verdict}`,
    h("p.verdict", mark(verdict), dotted(VERDICTS[verdict], score), episode.why && h("span.why", episode.why)),
    verdict !== "session" && h("p.answer", episode.answer || h("i", "No answer")),
    notes.map((note) => h("p.notice", note)),
    episode.error && longText("pre.output.failure", episode.error),
    places("found", `Evidence (${episode.evidence_source})`, episode.evidence),
    places("wanted", "Gold evidence", episode.gold),
    spent.length > 0 && h("p.spent", dotted(...spent)));
}
