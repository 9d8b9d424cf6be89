// Everything from a run enters the page as a text node or an attribute, never as markup.

// A model or a document may write from right to left.
const WRITTEN = "p:not(.verdict, .spent, .eyebrow, .expected, .vote, .places, .caption, .legend), h2, b, pre.output, span.text";

function h(spec, ...children) {
  const [tag, ...classes] = spec.split(".");
  const node = document.createElement(tag || "div");
  node.classList.add(...classes.filter(Boolean));
  if (node.matches(WRITTEN)) node.dir = "auto";
  if (children[0]?.constructor === Object) {
    for (const [name, value] of Object.entries(children.shift())) {
      if (name === "style") Object.assign(node.style, value);
      else if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
      else if (value != null) node.setAttribute(name, value);
    }
  }
  return fill(node, children);
}

function fill(node, ...children) {
  node.replaceChildren();
  for (const child of children.flat(Infinity)) if (child || child === 0) node.append(child);
  return node;
}

/**
 * Like `fill`, but it keeps the nodes that are there, and so their scroll positions and the focus.
 * Nodes are matched by `data-key`, or else in order. A `data-fixed` node or a disclosure is left as it is.
 */
function update(parent, ...children) {
  const fresh = [...fill(h("div"), children).childNodes];
  const key = (node) => `${node.nodeName} ${node.dataset?.key ?? ""}`;
  const wanted = new Set(fresh.map(key));
  for (const node of [...parent.childNodes]) if (!wanted.has(key(node))) node.remove();
  let old = parent.firstChild;
  for (const node of fresh) {
    if (old && key(old) === key(node)) {
      patch(old, node);
      old = old.nextSibling;
    } else parent.insertBefore(node, old);
  }
  while (old?.nextSibling) old.nextSibling.remove();
  old?.remove();
  return parent;
}

function patch(old, fresh) {
  if (old.nodeType === Node.TEXT_NODE) {
    if (old.data !== fresh.data) old.data = fresh.data;
  } else if (!old.matches("details, [data-fixed]")) {
    for (const name of old.getAttributeNames()) if (!fresh.hasAttribute(name)) old.removeAttribute(name);
    for (const { name, value } of fresh.attributes) {
      if (name === "style") old.style.cssText = fresh.style.cssText;
      else if (old.getAttribute(name) !== value) old.setAttribute(name, value);
    }
    update(old, [...fresh.childNodes]);
  }
}

/** Puts these nodes in `parent`, and leaves alone any that are there already. */
function arrange(parent, ...nodes) {
  for (const node of [...parent.children]) if (!nodes.includes(node)) node.remove();
  nodes.forEach((node, at) => parent.children[at] === node || parent.insertBefore(node, parent.children[at] ?? null));
}

/** Its content is built when it is first opened. */
function disclosure(label, build) {
  const node = h("details", h("summary", label));
  node.addEventListener("toggle", () => node.append(h(".disclosed", build())), { once: true });
  return node;
}

const waiting = new Map();
const watcher = new IntersectionObserver((entries) => {
  for (const { target, isIntersecting } of entries) {
    if (!isIntersecting) continue;
    waiting.get(target)?.();
    waiting.delete(target);
    watcher.unobserve(target);
  }
});

function whenSeen(node, action) {
  waiting.set(node, action);
  watcher.observe(node);
  return node;
}

function forgetRemoved() {
  for (const node of waiting.keys()) {
    if (node.isConnected) continue;
    watcher.unobserve(node);
    waiting.delete(node);
  }
}

const number = (value) => value.toLocaleString("en-US");
const count = (value, noun) => `${number(value)} ${noun}${value === 1 ? "" : "s"}`;
const brief = new Intl.NumberFormat("en-US", { notation: "compact", maximumFractionDigits: 1 }).format;
const share = (part, whole) => `${(part / whole) * 100}%`;
const area = ([x1, y1, x2, y2]) => (x2 - x1) * (y2 - y1);
const dotted = (...parts) => parts.filter(Boolean).join("  ·  ");

const VERDICTS = {
  right: "Right", partial: "Partly right", wrong: "Wrong", failed: "Failed", error: "Error", unscored: "Unscored",
  unjudged: "Unjudged", pending: "Not run", session: "MCP session",
};
const mark = (verdict) => h(`span.mark.${verdict}`, { title: VERDICTS[verdict], role: "img" });
const marksLegend = (node) =>
  Object.entries(VERDICTS).map(([verdict, label]) => node.querySelector(`.mark.${verdict}`) && h("span", mark(verdict), label));
const meter = (value) => h("span.meter", h("span", { style: { width: share(value ?? 0, 1) } }));
