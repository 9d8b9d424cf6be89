// A table of docvqa report, with its cells as the report words them.

/** `name` can give a line another first cell than its text. */
function reportTable({ title, headings, lines, notes }, name = (text) => text) {
  const line = ({ cells: [first, ...rest], flags }, position) => h("tbody", { "data-key": position },
    h("tr", h("th", { scope: "row" }, name(first, position)),
      rest.map((text, at) => h("td", /^avg@/.test(headings[at + 1]) ? h("b", text) : text))),
    flags.length > 0 && h("tr", h("td.flags", { colspan: headings.length }, h("p.notice", `† ${flags.join("; ")}`))));
  return h("section.panel", { "data-key": title },
    h("h3", title),
    h(".scrolls", { tabindex: 0 }, h("table.runs", h("thead", h("tr", headings.map((text) => h("th", text)))), lines.map(line))),
    h("p.legend", notes.join(" ")));
}
