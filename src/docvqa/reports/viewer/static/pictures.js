// A picture as the model got it if the server can make it again, and otherwise cut from the page's preview.

const AS_SENT = {
  same: "As the model saw it",
  differs: "Made again, and not what the model saw",
  unknown: "Made again; this run does not record what the model saw",
};

function pictureNode(episode, index) {
  const [width, height] = episode.pictures[index].size;
  const holder = h("button.picture", { title: "Enlarge", onclick: () => enlarge(episode, index) });
  holder.style.setProperty("--aspect", Math.min(6, Math.max(0.4, width / height || 1)));
  return whenSeen(holder, async () => {
    // A browser shrinks a canvas roughly, so it is drawn at the size at which it is shown.
    const scale = Math.min(holder.clientWidth / width, holder.clientHeight / height) * devicePixelRatio;
    const node = await pixels(episode, index, scale);
    fill(holder, node, node.dataset.sent === "differs" && h("span.differs", "Not as sent"));
    holder.dispatchEvent(new CustomEvent("pictured", { bubbles: true, detail: node.dataset.sent ?? "preview" }));
  });
}

async function pixels(episode, index, scale) {
  const exact = episode.exact && (await remade(episode, index));
  return exact || (await cut(episode, episode.pictures[index], scale)) || h("span.absent", "No image stored");
}

async function cut(episode, picture, scale) {
  const [width, height] = picture.size.map((side) => Math.max(1, Math.round(side * scale)));
  const canvas = h("canvas", { width, height });
  const pen = canvas.getContext("2d");
  pen.imageSmoothingQuality = "high";
  pen.fillRect(0, 0, width, height);
  if (picture.black) return canvas;
  const preview = episode.sheets.find((sheet) => sheet.index === picture.page);
  const image = await storedImage(episode.prefix, picture.file ?? preview?.file);
  if (!image) return null;
  if (picture.file) {
    pen.drawImage(image, 0, 0, width, height);
    return canvas;
  }
  const from = within(picture.box, [0, 0, ...preview.size], image.naturalWidth, image.naturalHeight);
  pen.drawImage(image, ...from, ...within(picture.box, picture.frame, width, height));
  return canvas;
}

/** The box as x, y, width and height, once `frame` is stretched to the given size. */
function within([x1, y1, x2, y2], [left, top, right, bottom], width, height) {
  const [sx, sy] = [width / (right - left), height / (bottom - top)];
  return [(x1 - left) * sx, (y1 - top) * sy, (x2 - x1) * sx, (y2 - y1) * sy];
}

async function enlarge(episode, index) {
  const picture = episode.pictures[index];
  const [width, height] = picture.size;
  const node = await pixels(episode, index, Math.min(1, (0.86 * innerWidth) / width, (0.8 * innerHeight) / height));
  let caption = picture.file ? "An image that code made" : "Cut from the stored page preview";
  if (picture.black) caption = "Blacked out by diagnostic=crop_black";
  if (node.naturalWidth) caption = `${AS_SENT[node.dataset.sent]}, ${node.naturalWidth} × ${node.naturalHeight} pixels`;
  showDialog(h("figure.enlarged", node, h("figcaption", caption)));
}

function showDialog(content) {
  const dialog = h("dialog", { onclick: () => dialog.close(), onclose: () => dialog.remove() }, content);
  document.body.append(dialog);
  dialog.showModal();
}
