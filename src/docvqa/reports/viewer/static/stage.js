// The page that can be zoomed and dragged, and the strip of the episode's other pages.

const STAGE_MARGIN = 24;
const LARGEST_SCALE = 4;
const ZOOM_STEP = 1.5;

const noPage = (episode) => (episode.sheets.length ? "No preview stored." : "No page was looked at or read.");

class Stage {
  constructor(episode, onLook, onPage) {
    const pages = episode.sheets.filter((page) => page.file || episode.exact);
    Object.assign(this, { pages, episode, onPage });
    this.viewport = h(".viewport");
    this.caption = h("p.caption");
    this.thumbs = new Map(pages.map((page) => [page,
      h("button.thumb", { onclick: () => onPage(page.id), title: page.name, "aria-label": page.name },
        miniature(episode, page), h("span", page.label))]));
    const file = ([name, own]) => h(".file", h(".thumbs", own.map((page) => this.thumbs.get(page))), name && h("span.name", { title: name }, name));
    this.strip = h(".strip", [...Map.groupBy(pages, (page) => page.group)].map(file));
    const key = (kind, label) => episode.sheets.some((page) => page[kind].length) && h(`span.key.of-${kind}`, label);
    const button = (label, title, onclick) => h("button.quiet", { onclick, title, "aria-label": title }, label);
    this.node = h("section.stage", this.viewport);
    if (episode.sheets.length === 0) {
      fill(this.viewport, h("p.empty", noPage(episode)));
      return;
    }
    fill(this.node, this.viewport, pages.length > 1 && this.strip,
      h(".stage-bar", this.caption, h(".controls",
        key("looks", "look"), key("candidates", "candidate"), key("gold", "gold"), key("read", "text read"), key("cited", "its answer"),
        button("−", "Zoom out (-)", () => this.zoomBy(1 / ZOOM_STEP)),
        button("+", "Zoom in (+)", () => this.zoomBy(ZOOM_STEP)),
        button("Zoom", "Zoom to the look, and back (z)", () => this.zoom()),
        button("Boxes", "Hide or show the boxes (b)", () => this.toggleBoxes()))));
    this.listen(onLook);
    new ResizeObserver(() => {
      this.frame(this.framed);
      this.reveal();
    }).observe(this.viewport);
  }

  /** Shows a page, and lights up the `spot` if it lies there. */
  show(page, spot) {
    if (!page) return;
    const own = spot?.sheet === page.id ? spot : null;
    if (page !== this.page) this.turnTo(page);
    else if (own === this.spot) return;
    this.spot = own;
    this.sheet.querySelector(".spot")?.remove();
    this.sheet.classList.toggle("spotlit", Boolean(own));
    if (own) this.sheet.append(h(".spot", placed(h("div"), own.box, page.size)));
    if (own && this.framed) this.frame(own.box);
    else this.magnify();
  }

  turnTo(page) {
    Object.assign(this, { page, spot: null, sheet: sheetNode(this.episode, page) });
    fill(this.viewport, this.sheet);
    for (const [its, thumb] of this.thumbs) thumb.setAttribute("aria-current", its === page);
    const { page_count: total } = this.episode;
    const isNumbered = page.index != null && !page.group;
    const name = page.group ? page.name : page.name[0].toUpperCase() + page.name.slice(1);
    const place = isNumbered ? total > 1 && [`${name} of ${number(total)}`, page.code] : [name, page.code];
    fill(this.caption, dotted(...(place || []), `${page.size.join("\u00a0×\u00a0")}\u00a0px`));
    this.frame(null);
    this.reveal();
  }

  /** Scrolls the strip, and nothing around it, to the page. */
  reveal() {
    const [thumb, strip] = [this.thumbs.get(this.page), this.strip].map((node) => node?.getBoundingClientRect());
    if (thumb && (thumb.left < strip.left || thumb.right > strip.right)) {
      this.strip.scrollLeft += thumb.left - strip.left - (strip.width - thumb.width) / 2;
    }
  }

  turnPage(by) {
    const page = this.pages[this.pages.indexOf(this.page) + by];
    if (page) this.onPage(page.id);
  }

  /** The selected box, or else the one that matters most. */
  get focus() {
    const { cited, looks, gold } = this.page;
    return this.spot?.box ?? cited.find(Boolean) ?? looks.at(-1)?.box ?? gold.find(Boolean);
  }

  magnify() {
    this.loupe?.remove();
    // Unasked, it would hide too much of a long search.
    const wanted = this.scale && !this.framed && !this.moved && (this.spot || this.page.looks.length <= 3);
    this.loupe = wanted && this.focus ? loupeNode(this, this.focus) : null;
    if (this.loupe) this.viewport.append(this.loupe);
  }

  zoom() {
    if (this.page) this.frame(this.framed || this.moved ? null : this.focus ?? [0, 0, ...this.page.size]);
  }

  toggleBoxes() {
    this.node.classList.toggle("bare");
  }

  /** Fits the whole page, or enlarges it to a box and some of its surroundings. A large box shows its top. */
  frame(box) {
    const { clientWidth, clientHeight } = this.viewport;
    if (!clientWidth || !this.page) return;
    const [across, down] = [clientWidth - 2 * STAGE_MARGIN, clientHeight - 2 * STAGE_MARGIN];
    const fit = (width, height) => Math.min(across / width, down / height);
    const [x1, y1, x2, y2] = box ?? [0, 0, ...this.page.size];
    this.least = fit(...this.page.size);
    const around = Math.min(fit(x2 - x1, y2 - y1) / 1.6, LARGEST_SCALE / 2);
    const wide = Math.max(ZOOM_STEP * this.least, Math.min(across / (x2 - x1), LARGEST_SCALE / 2));
    const scale = !box ? this.least : around > 1.2 * this.least ? around : wide;
    this.sheet.classList.toggle("gliding", Boolean(box || this.framed || this.moved));
    Object.assign(this, { framed: box, moved: false });
    const top = Math.max(clientHeight / 2 - ((y1 + y2) / 2) * scale, STAGE_MARGIN - y1 * scale);
    this.move(clientWidth / 2 - ((x1 + x2) / 2) * scale, top, scale);
  }

  move(x, y, scale) {
    Object.assign(this, { x, y, scale });
    Object.assign(this.sheet.style, inPixels(x, y, ...this.page.size.map((side) => side * scale)));
    this.magnify();
  }

  moveByHand(x, y, scale) {
    this.sheet.classList.remove("gliding");
    this.moved = true;
    this.move(x, y, scale);
  }

  pan(across, down) {
    if (this.page) this.moveByHand(this.x + across, this.y + down, this.scale);
  }

  /** The point `x`, `y` of the viewport stays where it is. */
  zoomBy(factor, x = this.viewport.clientWidth / 2, y = this.viewport.clientHeight / 2) {
    if (!this.page) return;
    const scale = Math.min(this.scale * factor, LARGEST_SCALE * Math.max(1, this.least));
    if (scale <= this.least * 1.001) this.frame(null);
    else this.moveByHand(x - ((x - this.x) * scale) / this.scale, y - ((y - this.y) * scale) / this.scale, scale);
  }

  listen(onLook) {
    const { viewport } = this;
    let dragged = 0;
    viewport.addEventListener("wheel", (event) => {
      event.preventDefault();
      const corner = viewport.getBoundingClientRect();
      this.zoomBy(Math.exp(-event.deltaY / 400), event.clientX - corner.x, event.clientY - corner.y);
    }, { passive: false });
    viewport.addEventListener("pointerdown", () => (dragged = 0));
    viewport.addEventListener("pointermove", ({ buttons, movementX, movementY }) => {
      if (buttons !== 1) return;
      dragged += Math.hypot(movementX, movementY);
      if (dragged > 4) this.pan(movementX, movementY);
    });
    viewport.addEventListener("click", ({ target }) => {
      if (dragged <= 4) onLook(target.closest(".box")?.dataset.look);
    });
    viewport.addEventListener("dblclick", () => this.zoom());
  }
}
