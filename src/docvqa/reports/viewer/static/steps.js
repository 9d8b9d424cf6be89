// An episode's tree. Attempts, tasks, examiners and outside programs are all drawn as nodes.

const LONG_TEXT = 900;
const FEW_READS = 5;
const FEW_PAGES = 4;

function longText(spec, text) {
  if (!text.trim()) return null;
  const node = h(spec, text.trim());
  if (text.length < LONG_TEXT && text.split("\n").length < 14) return node;
  const toggle = () => fill(more, holder.classList.toggle("clamped") ? "Show all" : "Show less");
  const more = h("button.quiet", { onclick: toggle }, "Show all");
  const holder = h(".clamped", node, more);
  return holder;
}

/** What a reply says beside its reasoning and its code. */
function prose({ raw, reasoning, code }) {
  const rest = raw.replace(reasoning.trim(), "").replace(/<\/?think>/g, "");
  return code?.trim() ? rest.replace(code.trim(), "").replace(/```\w*\s*(```|$)/, "") : rest;
}

class Steps {
  constructor(episode, onLook) {
    Object.assign(this, { episode, onLook });
  }

  root(tree) {
    return tree.name ? this.node(tree) : this.body(tree);
  }

  body({ given, turns, children, decision }) {
    const pages = () => given.map((text) => h("p.given", text));
    return [
      given.length > FEW_PAGES ? disclosure(`It was given ${count(given.length, "page")}`, pages) : pages(),
      turns.map((turn) => this.turn(turn)),
      children.map((child) => this.node(child, child.is_attempt && child.name === decision?.chosen)),
      decision && h("p.decision", decision.reason),
    ];
  }

  node(node, stands) {
    const tag = (text) => text && h("span.tag", text);
    return h("details.agent", { open: node.is_open ? "" : null },
      h("summary",
        h("b", node.name),
        node.verdict && h("span.tag.scored", mark(node.verdict), VERDICTS[node.verdict]),
        stands && h("span.tag.stands", "stands"),
        tag(node.shown_as && `answer ${node.shown_as} to the arbiter`),
        node.exhausted && h("span.tag.forced", `forced: out of ${node.exhausted}`),
        node.task && h("p.task", node.task),
        node.result && h("p.result", node.result),
        node.problem && h("p.result.failure", node.problem),
        h("p.spent", dotted(...node.spent))),
      this.body(node));
  }

  turn({ title, spent, entries }) {
    const { probe: probes = [], read: reads = [] } = Object.groupBy(entries, (entry) => entry.kind);
    const tucked = reads.length > FEW_READS ? ["probe", "read"] : ["probe"];
    return h(`section.turn${title ? "" : ".opening"}`,
      title && h("header", h("h3", title), h("span", dotted(...spent))),
      entries.map((entry) => !tucked.includes(entry.kind) && this[entry.kind](entry)),
      probes.length > 0 && disclosure(count(probes.length, "probe"), () => probes.map((one) => this.look(one))),
      tucked.includes("read") && disclosure(`Text read in ${count(reads.length, "place")}`, () => reads.map((one) => this.read(one))));
  }

  prompt({ messages, tools }) {
    return disclosure("Opening prompt", () => [
      messages.map((message) => h(".message", h("h4", message.role), this.parts(message, true))),
      tools.length > 0 && h(".message", h("h4", "tools"), highlighted(JSON.stringify(tools, null, 2))),
    ]);
  }

  parts({ parts, calls }, withPictures) {
    const part = (one) =>
      typeof one === "string" ? longText("pre.output", one) : withPictures && pictureNode(this.episode, one);
    return [parts.map(part), this.toolCalls(calls)];
  }

  toolCalls(calls) {
    return calls.map((call) => highlighted(`${call.name}(${call.arguments})`));
  }

  step(step) {
    return [
      longText("p.reasoning", step.reasoning),
      longText("p.prose", prose(step)),
      // A step's tool calls are its code too.
      step.code && step.calls.length === 0 && highlighted(step.code.trim()),
      this.toolCalls(step.calls),
      step.cut_off && h("p.notice", "The reply was cut off at the length limit."),
    ];
  }

  observation({ messages, failed, restarted }) {
    const output = messages.map(({ parts, calls }) => {
      const unlabelled = parts.map((part) => (typeof part === "string" ? part.replace(/^Output:\n/, "") : part));
      return this.parts({ parts: unlabelled, calls }, false);
    });
    return [h(`.observation${failed ? ".failed" : ""}`, output), restarted && h("p.notice", "The interpreter restarted.")];
  }

  /** A card that selects its spot on the page. Its badge is for the keyboard. */
  card(spec, { spot }, ...content) {
    return h(`article.${spec}`, { "data-look": spot, onclick: () => this.onLook(spot) }, content);
  }

  look(look) {
    const isProbe = look.kind === "probe";
    const isNamed = this.episode.page_count > 1 || this.episode.spots[look.spot].sheet !== "1";
    const region = look.region.map((part) => part.replaceAll(" ", "\u00a0"));
    const where = dotted(look.purpose, isNamed && look.where, ...region, this.episode.pictures[look.picture].black && "blacked out");
    const badge = h("button.badge", { "aria-label": isProbe ? "Show this probe" : `Look ${look.spot}` }, isProbe ? "probe" : look.spot);
    return this.card(`look${isProbe ? ".probe" : ""}${look.query || look.reply ? "" : ".silent"}`, look,
      pictureNode(this.episode, look.picture),
      h(".said",
        h("header", badge, h("span", where)),
        longText("p.query", look.query),
        look.reasoning && disclosure("Reasoning", () => longText("p.reasoning", look.reasoning)),
        look.fault && h("p.notice", look.fault),
        longText("p.reply", look.reply)));
  }

  read(read) {
    const kind = read.is_table ? "table" : "text";
    return this.card("passage.said", read,
      h("header", h("button.badge", { "aria-label": `Show the ${kind} of ${read.where}` }, kind), h("span", read.where)),
      h("p.quote", read.text));
  }

  refinement({ policy, candidates }) {
    const row = ({ spot, where, box, size, score, part }) =>
      h(`button.tried${part === "chosen" ? ".chosen" : ""}`, { "data-look": spot, onclick: () => this.onLook(spot) },
        h("span.locator", size && placed(h("span"), box, size)),
        h("span", dotted(...where)), meter(score), h("b", score?.toFixed(2) ?? "none"), h("span", part));
    return h(".refinement",
      h("h4", `${policy} · ${count(candidates.length, "candidate")}`),
      candidates.map(row),
      !candidates.some((candidate) => candidate.score != null) && h("p.notice", "No score, so the proposal stands."));
  }

  reset({ summary }) {
    return [h("p.notice", "From here on, the model sees this summary in place of its steps."), longText("p.prose", summary)];
  }

  fold({ through }) {
    return h("p.notice", `From here on, the model no longer sees the outputs up to turn ${through}.`);
  }
}
