// The questions and their filters. Only the rows in sight exist, so the list's length costs nothing.

const ROW_HEIGHT = 62;
const MOST_MARKS = 12;

class QuestionList {
  constructor() {
    const filter = (name) => ({ target }) => go({ [name]: target.value }, { replace: true });
    this.text = h("input", { type: "search", placeholder: "Search", "aria-label": "Search", oninput: filter("text") });
    this.category = h("select", { "aria-label": "Category", onchange: filter("category") });
    this.why = h("select", { "aria-label": "Reason for the miss", onchange: filter("why") });
    this.outcomes = h(".segments");
    this.only = h("input", { type: "checkbox", onchange: ({ target }) => go({ only: target.checked && "pair" }, { replace: true }) });
    this.pair = h("label.pair", this.only, h("span"));
    this.rows = h(".rows");
    this.scroller = h("nav.list", { "aria-label": "Questions", onscroll: () => this.draw() }, this.rows);
    this.nodes = [h(".filters", h(".fields", this.text, this.category), h(".fields", this.why), this.outcomes, this.pair), this.scroller];
    new ResizeObserver(() => this.draw()).observe(this.scroller);
  }

  load(questions) {
    if (questions === this.questions) return;
    this.questions = questions;
    for (const question of questions) {
      const answers = question.trials.map((one) => one.answer);
      question.words = [question.id, question.doc_id, question.text, question.gold, answers].join("\n").toLowerCase();
    }
  }

  show({ q, text = "", category = "", why = "", outcome = "", a, b, only }) {
    const before = this.shown ?? [];
    this.only.checked = Boolean(only);
    this.pair.hidden = !(only || (a && b && sweep.columns?.length > 2 && ["disagree", "flipped"].includes(outcome)));
    fill(this.pair.lastChild, `Only between ${a} and ${b}`);
    if (this.text.value !== text) this.text.value = text;
    options(this.category, "Any category", this.questions.map((question) => question.category), category);
    options(this.why, "Any reason for a miss", Object.values(reasons).map((miss) => miss.reason), why);
    this.why.parentElement.hidden = this.why.hidden;
    const words = text.toLowerCase().split(/\s+/);
    const found = this.questions.filter((question) =>
      (!category || question.category === category) && words.every((word) => question.words.includes(word))
      && (!why || question.trials.some((one) => reasons[one.name]?.reason === why)));
    this.shown = found;
    update(this.outcomes, Object.entries(OUTCOMES).map(([name, [label, test]]) => {
      const matching = found.filter(test);
      if (name === outcome) this.shown = matching;
      if (name && name !== outcome && !this.questions.some(test)) return null;
      return h("a", { href: address({ outcome: name }), "aria-current": String(name === outcome), "data-key": name },
        label, h("span", brief(matching.length)));
    }));
    this.rows.style.height = `${this.shown.length * ROW_HEIGHT}px`;
    const filters = JSON.stringify([text, category, why, outcome, only]);
    if (filters === this.filters) this.keepPlace(before);
    this.position = this.shown.findIndex((question) => question.id === q);
    if ((q !== this.current || filters !== this.filters) && this.position >= 0) {
      const { scrollTop, clientHeight } = this.scroller;
      const top = this.position * ROW_HEIGHT;
      this.scroller.scrollTop = Math.min(top - ROW_HEIGHT, Math.max(scrollTop, top + 3 * ROW_HEIGHT - clientHeight));
    }
    Object.assign(this, { current: q, filters });
    this.draw();
  }

  /** As rows come and go in a live run, the chosen one stays where it is, or else the first in sight. */
  keepPlace(before) {
    const { scrollTop, clientHeight } = this.scroller;
    const inSight = before.slice(Math.floor(scrollTop / ROW_HEIGHT), Math.ceil((scrollTop + clientHeight) / ROW_HEIGHT));
    const anchor = inSight.find(({ id }) => id === this.current) ?? (scrollTop > 0 && inSight[0]);
    const position = anchor ? this.shown.findIndex(({ id }) => id === anchor.id) : -1;
    if (position >= 0) this.scroller.scrollTop = scrollTop + (position - before.indexOf(anchor)) * ROW_HEIGHT;
  }

  draw() {
    if (!this.shown) return;
    const first = Math.max(0, Math.floor(this.scroller.scrollTop / ROW_HEIGHT) - 8);
    const inSight = this.shown.slice(first, first + Math.ceil(this.scroller.clientHeight / ROW_HEIGHT) + 16);
    update(this.rows, inSight.map((question, offset) => this.row(question, first + offset)),
      this.shown.length === 0 && h("p.empty", "No question matches."));
  }

  row(question, position) {
    const { id, text, trials, cells } = question;
    const right = trials.filter((one) => one.verdict === "right").length;
    const verdicts = cells?.map(overall) ?? trials.map((one) => one.verdict);
    const marks = verdicts.length > MOST_MARKS ? `${right}/${trials.length}` : verdicts.map(mark);
    const style = { top: `${position * ROW_HEIGHT}px`, height: `${ROW_HEIGHT}px` };
    return h("a.row", { href: address(opening(question)), "aria-current": String(id === this.current), "data-key": id, style },
      h("span.id", id), h("span.marks", trials.length ? marks : mark("pending")), h("span.text", text));
  }
}

function options(select, any, values, chosen) {
  const names = [...new Set([...values, chosen].filter(Boolean))].sort();
  update(select, ["", ...names].map((name) => h("option", { value: name, "data-key": name }, name || any)));
  Object.assign(select, { value: chosen, hidden: names.length === 0 });
}
