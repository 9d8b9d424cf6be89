// A box too small to see on the whole page is magnified beside it.

const LOUPE = { width: 280, height: 160, gap: 46, below: 56 };

/** Null if the box can be seen as it is. `stage` gives the page's place and scale in the viewport. */
function loupeNode({ episode, page, viewport, x, y, scale }, [x1, y1, x2, y2]) {
  const { width, height, gap, below } = LOUPE;
  const closer = Math.min(width / (x2 - x1) / 3.2, height / (y2 - y1) / 3.2, 1.5);
  if (Math.max(x2 - x1, y2 - y1) * scale > below || closer < 2 * scale || viewport.clientWidth < 1.5 * width) return null;
  const centre = [(x1 + x2) / 2, (y1 + y2) / 2];
  const sheet = sheetNode(episode, page);
  Object.assign(sheet.style, inPixels(
    width / 2 - centre[0] * closer, height / 2 - centre[1] * closer, page.size[0] * closer, page.size[1] * closer));

  const [cx, cy] = [x + centre[0] * scale, y + centre[1] * scale];
  const [rx, ry] = [((width / closer) * scale) / 2, ((height / closer) * scale) / 2];
  const left = Math.max(10, Math.min(cx - width / 2, viewport.clientWidth - width - 10));
  const above = cy > viewport.clientHeight / 2;
  const top = above ? Math.max(2, cy - ry - gap - height) : Math.min(cy + ry + gap, viewport.clientHeight - height - 2);
  const beam = h(".beam");
  const [near, far] = above ? [cy - ry, top + height - 4] : [cy + ry, top + 4];
  const corners = [[cx - rx, near], [cx + rx, near], [left + width, far], [left, far]];
  beam.style.clipPath = `polygon(${corners.map(([across, down]) => `${across}px ${down}px`)})`;
  return h(".loupe", beam,
    h(".source", { style: inPixels(cx - rx, cy - ry, 2 * rx, 2 * ry) }),
    h(".lens", { style: inPixels(left, top, width, height) }, sheet));
}

function inPixels(left, top, width, height) {
  return { left: `${left}px`, top: `${top}px`, width: `${width}px`, height: `${height}px` };
}
