// The tables that follow the reader's choices. They only lay out figures that Python computed.
const th = (scope, ...content) => element("th", { scope }, ...content);
const upright = (text) => th("col", text.length > 2 ? element("span", {}, text) : text);
const table = (style, head, rows) => element("table", { class: style },
  element("thead", {}, element("tr", {}, ...head)), element("tbody", {}, ...rows.map((cells) => element("tr", {}, ...cells))));

function heatTable(view, system, metric, figure) {
  const isBaseline = (rule) => system.baselines.includes(rule), sign = metric.higher_is_better ? -1 : 1;
  const rules = [...view.complete.filter((rule) => !isBaseline(rule)), ...view.complete.filter(isBaseline)];
  const loss = (rule, condition) => sign * figure(rule, condition)[0];
  const all = rules.flatMap((rule) => view.conditions.map((condition) => loss(rule, condition)));
  const [best, worst] = [Math.min(...all), Math.max(...all)];
  return table("grid heat", [th("col"), ...rules.map(upright)], view.conditions.map((condition) => {
    const baseline = Math.min(...rules.filter(isBaseline).map((rule) => loss(rule, condition)));
    return [th("row", condition), ...rules.map((rule) => {
      const shade = ((loss(rule, condition) - best) / (worst - best || 1)) ** 0.6;
      const behind = !isBaseline(rule) && loss(rule, condition) > baseline;
      return element("td", { style: `--v:${shade.toFixed(2)}`, class: behind ? "behind" : "" }, figure(rule, condition)[0].toFixed(metric.decimals));
    })];
  }));
}

function significanceTable(view, alpha, choose) {
  return table("grid pairs", [th("col"), ...view.ranked.map(upright)], view.ranked.map((rule, row) => [
    th("row", rule),
    ...view.ranked.map((other, column) => {
      if (row === column) return element("td");
      const p = view.p[Math.max(row, column)][Math.min(row, column)];
      const [style, mark] = p > alpha ? ["", "\u00b7"] : row < column ? ["better", "\u25b2"] : ["worse", "\u25bd"];
      const cell = element("td", { class: style, title: `p = ${p.toFixed(4)}` }, mark);
      cell.addEventListener("click", () => choose(rule, other));
      return cell;
    }),
  ]));
}

function confusionTables(flat, { words, matrix, listed }, [said, heard]) {
  const triples = Array.from({ length: flat.length / 3 }, (_, n) => flat.slice(3 * n, 3 * n + 3));
  if (!triples.length) return [element("p", {}, "No errors.")];
  const word = (index) => words[index] || "(nothing)", text = (tag, value) => element(tag, { class: "text" }, value);
  const rows = triples.slice(0, listed).map(([a, b, count]) => [text("th", word(a)), text("td", word(b)), element("td", {}, count)]);
  const tables = [table("commonest", [said, heard, "Count"].map((title) => text("th", title)), rows)];
  if (matrix) {
    const counts = new Map(triples.map(([a, b, count]) => [`${a} ${b}`, count]));
    const cell = (count) => element("td", { style: `--v:${Math.sqrt((count ?? 0) / triples[0][2]).toFixed(2)}` }, count ?? "");
    const body = words.map((name, a) => [th("row", name), ...words.map((_, b) => cell(counts.get(`${a} ${b}`)))]);
    tables.push(table("grid heat", [th("col", `${said} \\ ${heard}`.toLowerCase()), ...words.map(upright)], body));
  }
  return tables.map((made) => element("div", { class: "scroll" }, made));
}

// An alignment lists each word that was heard rightly, and [said, heard] for the others.
function exampleTable(examples, names, conditions, { alignments, ids }) {
  const marked = (pair) => (typeof pair === "string" ? [pair, " "] : [pair[0] && element("del", {}, pair[0]), pair[1] && element("ins", {}, pair[1]), " "]);
  const row = (title, ...content) => element("tr", {}, th("row", title), element("td", { class: "text wrap" }, ...content));
  const caption = element("caption", { class: "soft text" }, "Where each is farthest ahead, on one seed: ", element("del", {}, "missed"), " and ", element("ins", {}, "wrongly heard"), " words.");
  return element("table", {}, caption, ...examples.map(([condition, token, ...sides]) => element("tbody", {},
    row("said", alignments[sides[0]].map((pair) => (typeof pair === "string" ? pair : pair[0])).filter(Boolean).join(" "), " ",
      element("span", { class: "soft" }, `${ids[token]}, ${conditions[condition]}`)),
    ...sides.map((alignment, side) => row(names[side], ...alignments[alignment].flatMap(marked))))));
}

function makeSortable(ranking) {
  for (const header of ranking.tHead.rows[0].cells) {
    header.addEventListener("click", () => {
      const sign = header.ariaSort === "ascending" ? -1 : 1;
      for (const other of ranking.tHead.rows[0].cells) other.removeAttribute("aria-sort");
      header.ariaSort = sign > 0 ? "ascending" : "descending";
      const key = (row) => row.cells[header.cellIndex].dataset.key;
      const order = (a, b) => (a === "") - (b === "") || sign * (isNaN(a - b) ? a.localeCompare(b) : a - b);
      for (const body of ranking.tBodies) body.append(...[...body.rows].sort((a, b) => order(key(a), key(b))));
    });
  }
}
