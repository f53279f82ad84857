const every = (selector, within = document) => [...within.querySelectorAll(selector)];
const sections = every("section").map((node) => ({ node, data: JSON.parse(node.querySelector("script").textContent) }));

for (const header of every(".ranking thead th")) {
  header.addEventListener("click", () => {
    const table = header.closest("table"), sign = header.ariaSort === "ascending" ? -1 : 1;
    for (const other of table.tHead.rows[0].cells) other.removeAttribute("aria-sort");
    header.ariaSort = sign > 0 ? "ascending" : "descending";
    const key = (row) => row.cells[header.cellIndex].dataset.key;
    const order = (a, b) => (a === "") - (b === "") || sign * (isNaN(a - b) ? a.localeCompare(b) : a - b);
    for (const body of table.tBodies) body.append(...[...body.rows].sort((a, b) => order(key(a), key(b))));
  });
}

function drawCharts() {
  const ticked = (within) => every(".legend input:checked", within).map((box) => box.value);
  assignStyles(new Set(ticked(document)), new Set(sections.flatMap(({ data }) => data.streams)));
  for (const { node, data } of sections) {
    const rules = ticked(node);
    for (const swatch of every(".swatch[data-rule]", node)) {
      swatch.replaceChildren(...(rules.includes(swatch.dataset.rule) ? sample(swatch.dataset.rule, 0, 6) : []));
    }
    node.querySelector(".charts")?.replaceChildren(...(rules.length ? data.charts : []).map((chart) => drawChart(chart, data.figures, rules)));
  }
}
for (const box of every(".legend input")) box.addEventListener("change", drawCharts);
drawCharts();

function drawConfusions(node, { confusions, words, matrix, listed }) {
  const found = confusions[node.querySelector("select.rule").value][node.querySelector("select.condition").selectedIndex];
  const table = (style, head, rows) => element("div", { class: "scroll" }, element("table", { class: style },
    element("thead", {}, element("tr", {}, ...head)), element("tbody", {}, ...rows.map((cells) => element("tr", {}, ...cells)))));
  const th = (...text) => element("th", { class: "text" }, ...text), word = (index) => words[index] || "(nothing)";
  const rows = found.slice(0, listed).map(([said, heard, count]) => [th(word(said)), element("td", { class: "text" }, word(heard)), element("td", {}, count)]);
  const parts = [found.length ? table("commonest", ["Said", "Heard", "Count"].map((text) => th(text)), rows) : element("p", {}, "No errors.")];
  if (matrix && found.length) {
    const counts = new Map(found.map(([said, heard, count]) => [`${said} ${heard}`, count]));
    const cell = (count) => element("td", { style: `--v:${Math.sqrt((count ?? 0) / found[0][2]).toFixed(2)}` }, count ?? "");
    const head = [th("said \\ heard"), ...words.map((text) => element("th", {}, text.length > 2 ? element("span", {}, text) : text))];
    parts.push(table("grid heat", head, words.map((text, said) => [th(text), ...words.map((_, heard) => cell(counts.get(`${said} ${heard}`)))])));
  }
  node.querySelector(".confusions").replaceChildren(...parts);
}

for (const { node, data } of sections) {
  for (const choice of every("select.rule, select.condition", node)) choice.addEventListener("change", () => drawConfusions(node, data));
  if (node.querySelector(".confusions")) drawConfusions(node, data);
  node.querySelector("select.pair")?.addEventListener("change", ({ target }) => {
    every(".alignments", node).forEach((table, index) => (table.hidden = index !== target.selectedIndex));
  });
  node.querySelector("select.system")?.addEventListener("change", ({ target }) => {
    const wanted = target.value;
    target.value = node.id;
    for (const other of sections) other.node.classList.toggle("away", other.node.id !== wanted);
    document.querySelector(`#${wanted} select.system`).focus();
  });
}
