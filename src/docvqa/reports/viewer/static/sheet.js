// One page with the search drawn on it. Every position is a share of the page, so it holds at any size.

const FEW_LOOKS = 8;

function placed(node, [x1, y1, x2, y2], [width, height]) {
  Object.assign(node.style, {
    left: share(x1, width), top: share(y1, height), width: share(x2 - x1, width), height: share(y2 - y1, height),
  });
  return node;
}

function sheetNode(episode, page) {
  const whole = [0, 0, ...page.size];
  const sheet = h(page.looks.length > FEW_LOOKS ? ".sheet.busy" : ".sheet");
  const draw = (node, box) => sheet.appendChild(placed(node, box ?? whole, page.size));
  const scores = page.candidates.map((candidate) => candidate.score ?? 0);
  const [worst, best] = [Math.min(...scores), Math.max(...scores)];
  for (const { box, score } of page.candidates) {
    draw(h(".candidate"), box).style.setProperty("--rank", ((score ?? 0) - worst) / (best - worst) || 0);
  }
  sheet.append(pathNode(page));
  for (const box of page.read) draw(h(".read"), box);
  for (const box of page.cited) draw(h(".cited", h("span", "its answer")), box);
  for (const box of page.gold) draw(h(".gold", h("span", box ? "gold" : "gold page")), box);
  // Small boxes go on top, and the numbers of boxes that share a corner go side by side.
  const corners = new Map();
  for (const look of page.looks.toSorted((a, b) => area(b.box) - area(a.box))) {
    const corner = String([0, 1].map((axis) => Math.round((look.box[axis] / page.size[axis]) * 100)));
    const box = draw(h(".box", { "data-look": look.number }, h("span.badge", look.number)), look.box);
    box.classList.toggle("whole", area(look.box) >= 0.98 * area(whole));
    box.style.setProperty("--shift", corners.get(corner) ?? 0);
    corners.set(corner, (corners.get(corner) ?? 0) + 1);
  }
  return whenSeen(sheet, async () => {
    const image = await (page.file ? storedImage(episode.prefix, page.file) : episode.exact && (page.drawn ??= remade(episode, page.picture)));
    sheet.prepend(image ? image.cloneNode() : h("span.absent", "No preview stored"));
  });
}

function pathNode(page) {
  const [svg, line] = ["svg", "polyline"].map((tag) => document.createElementNS("http://www.w3.org/2000/svg", tag));
  const crops = page.looks.filter((look) => area(look.box) < 0.98 * area([0, 0, ...page.size]));
  svg.setAttribute("viewBox", `0 0 ${page.size.join(" ")}`);
  line.setAttribute("points", crops.map(({ box }) => [(box[0] + box[2]) / 2, (box[1] + box[3]) / 2]).join(" "));
  svg.append(line);
  return svg;
}

function miniature(episode, page) {
  const sheet = sheetNode(episode, page);
  sheet.style.setProperty("--aspect", page.size[0] / page.size[1]);
  return h(".miniature", sheet);
}
