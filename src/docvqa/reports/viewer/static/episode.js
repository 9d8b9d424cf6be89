// One question: a trial in full, or all of its trials side by side.

const ORIGINS = {
  preview: "Crops are cut from stored previews; the model may have seen more.",
  differs: "A crop marked “Not as sent” was made again, and differs from what the model saw.",
  unknown: "Crops are made again. This run does not record what the model saw, which may have differed.",
  same: "Crops are shown as the model saw them.",
};

class EpisodeView {
  constructor(episode, pane) {
    const choose = (look, page) => go({ [`look${pane}`]: look, [`page${pane}`]: page }, { replace: true });
    const onLook = (look) => choose(look, !look && this.stage.page.id);
    const onPage = (page) => choose(this.look, page);
    this.episode = episode;
    this.stage = new Stage(episode, onLook, onPage);
    this.steps = h(".steps", new Steps(episode, onLook).root(episode.tree));
    const origin = h("p.origin");
    const kinds = new Set();
    const note = (kind) => fill(origin, ORIGINS[Object.keys(ORIGINS).find((one) => kinds.add(kind).has(one))],
      episode.inexact && ` ${episode.inexact}`);
    if (!episode.exact) note("preview");
    this.trace = h("aside.trace", outcomeNode(episode, onPage), this.steps, (episode.looks > 0 || episode.spots.p1) && origin);
    this.node = h(".episode", { onpictured: ({ detail }) => note(detail) }, this.stage.node, this.trace);
    this.node.addEventListener("pointerover", ({ target }) => this.flag("hovered", target.closest("[data-look]")?.dataset.look));
  }

  flag(name, look) {
    for (const node of this.node.querySelectorAll("[data-look]")) {
      node.classList.toggle(name, node.dataset.look === look);
    }
  }

  /** Shows the page that the address names, or else that of its look, or else the one that tells most. */
  follow(look, page) {
    const { sheets, spots, first } = this.episode;
    const spot = Object.hasOwn(spots, look) ? spots[look] : null;
    const named = [page, spot?.sheet, first].map((id) => sheets.find((sheet) => sheet.id === id));
    this.stage.show(named.find(Boolean) ?? sheets[0], spot);
    this.flag("selected", look);
    if (look !== this.look) {
      const card = this.steps.querySelector(".selected");
      for (let node = card; node; node = node.parentElement) if (node.matches("details")) node.open = true;
      card?.scrollIntoView({ block: "nearest" });
    }
    this.look = look;
  }
}

/** Holds one episode, and loads another only when the address names another or its record changes. */
class Pane {
  constructor(suffix) {
    Object.assign(this, { suffix, node: h(".pane") });
  }

  clear() {
    Object.assign(this, { trial: null, wanted: null, view: null, failed: false });
    fill(this.node);
  }

  async show(trial) {
    const wanted = JSON.stringify([trial?.name, trial?.verdict, trial?.answer, trial?.label, trial?.seconds]);
    if (wanted !== this.wanted || this.failed) {
      const isAnother = trial?.name !== this.trial?.name;
      Object.assign(this, { trial, wanted, failed: false });
      if (isAnother || !trial) Object.assign(this, { view: null, message: trial ? "Loading…" : "This episode has not been run yet." });
      if (!this.view) this.draw();
      if (!trial) return;
      const episode = await loadEpisode(trial).catch((error) => error);
      if (wanted !== this.wanted) return;
      // What the server could not give is asked for again at the next refresh.
      if (episode instanceof Error) Object.assign(this, { view: null, message: episode.message, failed: served });
      else this.adopt(new EpisodeView(episode, this.suffix));
    }
    this.draw();
  }

  /** A record that has grown keeps the reader's place in its steps. */
  adopt(view) {
    const scrolled = this.view && [this.view.steps.scrollTop, this.view.trace.scrollTop];
    this.view = view;
    this.draw();
    if (scrolled) [view.steps.scrollTop, view.trace.scrollTop] = scrolled;
    forgetRemoved();
  }

  draw() {
    const { view, trial, suffix } = this;
    const message = h("p.empty", this.message);
    arrange(this.node, view?.node ?? (trial ? h(".episode", h("section.stage", message), h("aside.trace", listedOutcome(trial))) : message));
    view?.follow(route[`look${suffix}`], route[`page${suffix}`]);
  }
}

function sideBySide(question) {
  const card = (trial) => {
    const title = h("h3", `Trial ${trial.id}`);
    const node = h("a.trial", {
      href: address({ trial: trial.id, look: null, page: null }), "data-key": trial.name + trial.verdict, "data-fixed": "",
    }, title);
    const show = (episode) => {
      const first = episode.sheets.find((sheet) => sheet.id === episode.first);
      if (first && episode.page_count > 1) title.append(h("span", first.name));
      node.append(first ? miniature(episode, first) : h(".miniature", h("p.empty", noPage(episode))), outcomeNode(episode));
    };
    const explain = (error) => node.append(h(".miniature", h("p.empty", error.message)), listedOutcome(trial));
    return whenSeen(node, () => loadEpisode(trial).then(show, explain));
  };
  return h(".trials", { "data-key": question.id }, question.trials.map(card));
}
