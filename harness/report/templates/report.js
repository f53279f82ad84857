// The reader's choices live in the address, so that links, reloads and the back button keep them.
const one = (selector) => document.querySelector(selector), every = (selector) => [...document.querySelectorAll(selector)];
const data = JSON.parse(one("#data").textContent), templates = every("template");
const several = data.systems.length > 1;
const entryNames = data.entries.map(([system, rule]) => (several ? `${data.systems[system].name}/${rule}` : rule));
let state = new URLSearchParams();

function choose(changes) {
  for (const [key, value] of Object.entries(changes)) {
    state.delete(key);
    for (const item of [value].flat()) state.append(key, item);
  }
  history.replaceState(null, "", `#${state}`);
  draw();
}

// Fills a select, and gives the reader's choice if it is on offer, or else the usual one. The wish itself is kept.
function offer(key, values, usual = values[0]) {
  const chosen = values.includes(state.get(key)) ? state.get(key) : usual, select = one(`select.${key}`);
  select.replaceChildren(...values.map((value) => element("option", { value }, value)));
  select.value = chosen;
  return chosen;
}

function chosenView() {
  let views = data.views;
  for (const key of ["system", "suite", "metric"]) {
    const of = (view) => (key === "system" ? data.systems[view.system].name : view[key]);
    const values = [...new Set(views.map(of))], chosen = offer(key, values);
    one(`select.${key}`).parentNode.hidden = values.length < 2;
    views = views.filter((view) => of(view) === chosen);
  }
  return views[0];
}

function drawPair(view, metric) {
  const usual = view.ranked.map((rule) => data.entries.findIndex(([s, r]) => s === view.system && r === rule));
  const [a, b] = ["a", "b"].map((key, n) => entryNames.indexOf(offer(key, entryNames, entryNames[usual[n] ?? 0])));
  const [first, second] = [Math.min(a, b), Math.max(a, b)], sign = a < b ? 1 : -1;
  const place = first * entryNames.length - (first * (first + 1)) / 2 + second - first - 1;
  const { options, gaps } = data.pairs[view.suite][view.metric], tested = a === b ? null : gaps[place];
  one(".pair-command").textContent = tested ? `bench compare ${data.typed[a]} ${data.typed[b]} ${options}` : "";
  one(".alignments").replaceChildren();
  if (!tested) {
    one(".gap").textContent = a === b ? "Choose two different entries." : "One of them lacks these conditions or this metric.";
    return;
  }
  const signed = (value) => (value < 0 ? "" : "+") + value.toFixed(Math.max(metric.decimals, 2));
  const [gap, p] = [sign * tested[0], tested[3]], [low, high] = [sign * tested[1], sign * tested[2]].sort((x, y) => x - y);
  const verdict = p > data.alpha ? "The data can't tell which is better." : `${entryNames[gap > 0 === metric.higher_is_better ? a : b]} is better.`;
  one(".gap").textContent = `A minus B, in ${metric.axis}: ${signed(gap)}, with the 95% interval ${signed(low)} to ${signed(high)}, ` +
    `and p = ${p.toFixed(4)} for this pair alone. ${verdict}`;
  const examples = data.examples[view.suite]?.[place];
  if (examples?.length) {
    const { conditions } = data.views.find((other) => other.system === data.entries[first][0] && other.suite === view.suite);
    one(".alignments").append(exampleTable(examples, [entryNames[first], entryNames[second]], conditions, data));
  }
}

function drawCurves(view, system, metric, figure) {
  const wished = state.has("rules") ? state.getAll("rules") : system.shown;
  const rules = view.complete.filter((rule) => wished.includes(rule)), focused = document.activeElement.closest(".legend input")?.value;
  assignStyles(new Set(rules), new Set(system.baselines));
  one(".curves").hidden = one('nav a[href="#curves"]').hidden = !view.charts.length;
  one(".legend").replaceChildren(...view.complete.map((rule) => {
    const box = element("input", { type: "checkbox", value: rule });
    box.checked = rules.includes(rule);
    box.addEventListener("change", () => choose({ rules: ["", ...wished.filter((other) => other && other !== rule), ...(box.checked ? [rule] : [])] }));
    return element("label", {}, box, ` ${rule} `, element("svg", { class: "swatch", viewBox: "0 0 34 12" }, ...(box.checked ? sample(rule, 0, 6) : [])));
  }));
  every(".legend input").find((box) => box.value === focused)?.focus({ preventScroll: true });
  const source = `${data.board}, ${system.name}`;
  one(".charts").replaceChildren(...(rules.length ? view.charts : []).map((chart) => drawChart(chart, figure, rules, metric, source)));
}

function drawConfusions(view, system) {
  const together = "all together", rule = offer("rule", view.complete), condition = offer("condition", [together, ...view.conditions]);
  const counts = system.confusions[rule];
  const flat = condition === together ? counts?.suites[view.suite] : counts.conditions[system.conditions.indexOf(condition)];
  one(".confusions").replaceChildren(...confusionTables(flat ?? [], system, data.confusion));
  one(".seed").textContent = `Counts on seed ${system.seed}.`;
}

let shown = null;
function draw() {
  const view = chosenView(), system = data.systems[view.system], metric = data.metrics[view.metric];
  const figure = (rule, condition) => system.figures[view.metric][rule][system.conditions.indexOf(condition)];
  if (view !== shown) {
    shown = view;
    one("#view").replaceChildren(templates[data.views.indexOf(view)].content.cloneNode(true));
    makeSortable(one(".ranking"));
    one(".measure").textContent = metric.legend;
    one(".by-condition").replaceChildren(heatTable(view, system, metric, figure));
    const named = (rule) => (several ? `${system.name}/${rule}` : rule);
    one(".significance").replaceChildren(significanceTable(view, data.alpha, (a, b) => {
      choose({ a: named(a), b: named(b), at: "compare" });
      one("#compare").scrollIntoView();
    }));
  }
  drawPair(view, metric);
  drawCurves(view, system, metric, figure);
  drawConfusions(view, system);
}

function open() {
  const address = location.hash.slice(1);
  state = new URLSearchParams(address.includes("=") ? address : { at: address });
  if (!state.get("at")) state.delete("at");
  draw();
  document.getElementById(state.get("at"))?.scrollIntoView();
}

for (const select of every("select")) select.addEventListener("change", () => choose({ [select.className]: select.value }));
for (const link of every('a[href^="#"]')) {
  link.addEventListener("click", (event) => {
    event.preventDefault();
    state.set("at", link.hash.slice(1));
    history.pushState(null, "", `#${state}`);
    one(link.hash).scrollIntoView();
  });
}
addEventListener("hashchange", open);
open();
