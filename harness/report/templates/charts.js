// Curves of a metric over the levels of a corruption. Users' text only ever enters as textContent or as an attribute's value.
const COLOURS = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#c98a00", "#56b4e9", "#8a5cd0"];
const DASHES = ["none", "9 2", "4 2", "1 2"], BASELINE_DASHES = ["6 3", "2 3", "8 3 2 3"], GREYS = ["#8a8a8a", "#606060", "#b0b0b0"];
// The number of shapes shares no factor with that of the colours or the greys, so no two curves share both.
const SHAPES = [
  "m-3,0a3,3 0 1 0 6,0a3,3 0 1 0 -6,0", "m-3,-3h6v6h-6z", "m0,-4l4,7h-8z", "m0,-4l4,4l-4,4l-4,-4z", "m0,4l4,-7h-8z",
  "m-4,0l7,4v-8z", "m4,0l-7,4v-8z", "m-1,-4h2v3h3v2h-3v3h-2v-3h-3v-2h3z", "m-4,-4h8l-8,8h8z", "m-4,-4v8l8,-8v8z", "m-1.5,-5h3v10h-3z",
];
const WIDTH = 340, HEIGHT = 240, LEFT = 44, RIGHT = 330, TOP = 26, BOTTOM = 204, INK = "#777";
const styles = new Map();

function element(tag, attributes = {}, ...children) {
  const drawn = ["svg", "g", "path", "polyline", "polygon", "text"].includes(tag);
  const made = drawn ? document.createElementNS("http://www.w3.org/2000/svg", tag) : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children);
  return made;
}

// A rule keeps its style for as long as it is chosen anywhere. A newly chosen one takes the first that is free.
function assignStyles(chosen, baselines) {
  for (const rule of styles.keys()) if (!chosen.has(rule)) styles.delete(rule);
  for (const rule of chosen) {
    const grey = baselines.has(rule), taken = [...styles.values()].filter((s) => s.grey === grey).map((s) => s.slot);
    let slot = 0;
    while (taken.includes(slot)) slot++;
    const dash = grey ? BASELINE_DASHES[slot % 3] : DASHES[Math.floor(slot / 7) % 4];
    if (!styles.has(rule)) styles.set(rule, { grey, slot, dash, colour: grey ? GREYS[slot % 3] : COLOURS[slot % 7], shape: SHAPES[slot % SHAPES.length] });
  }
}

function line(rule, points, marked = points) {
  const { colour, dash, shape } = styles.get(rule);
  const stroke = { points: points.join(" "), fill: "none", stroke: colour, "stroke-width": 1.7, "stroke-dasharray": dash };
  return [element("polyline", stroke), ...marked.map((point) => element("path", { d: `M${point}${shape}`, fill: colour }))];
}

const label = (x, y, text, more) => element("text", { x, y, fill: INK, "font-size": 11, "font-family": "sans-serif", "text-anchor": "middle", ...more }, text);

// Error rates get a scale that is logarithmic above 1, and other metrics an even one.
function axisMarks(values, logarithmic) {
  const [least, most] = [Math.min(...values), Math.max(...values)];
  if (logarithmic) {
    const all = [0, 0.5, 1, 2, 5, 10, 20, 50, 100, 200, 500, 1000], last = Math.max(all.filter((mark) => mark < most).length, 1);
    return all.slice(Math.min(all.filter((mark) => mark <= least).length, last) - 1, last + 1);
  }
  const rough = (most - least || 1) / 5, power = 10 ** Math.floor(Math.log10(rough));
  const step = power * [1, 2, 5, 10].find((factor) => factor * power >= rough), first = Math.floor(least / step);
  return Array.from({ length: Math.max(Math.ceil(most / step) - first, 1) + 1 }, (_, n) => +((first + n) * step).toPrecision(6));
}

// `figure(rule, condition)` gives a value and the ends of its interval. `source` names the board and the system.
function drawChart(chart, figure, rules, metric, source) {
  const marks = axisMarks(rules.flatMap((rule) => chart.ticks.flatMap(([condition]) => figure(rule, condition))), metric.logarithmic);
  const spaced = metric.logarithmic ? Math.asinh : (value) => value, [low, high] = [marks[0], marks.at(-1)].map(spaced);
  const y = (value) => +(BOTTOM - ((BOTTOM - TOP) * (spaced(value) - low)) / (high - low)).toFixed(1);
  const x = (place) => +(LEFT + 12 + ((RIGHT - LEFT - 24) * place) / (chart.ticks.length - 1)).toFixed(1);
  const svg = element("svg", { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, role: "img", tabindex: 0, "aria-label": `${metric.axis} under ${chart.title}` },
    label(WIDTH / 2, 13, chart.title, { "font-weight": "bold", ...(chart.title.length > 52 && { textLength: WIDTH - 8, lengthAdjust: "spacingAndGlyphs" }) }),
    label((LEFT + RIGHT) / 2, HEIGHT - 4, chart.parameter),
    label(0, 0, metric.axis, { transform: `translate(10 ${(TOP + BOTTOM) / 2}) rotate(-90)`, "font-size": 10 }),
    ...marks.flatMap((mark) => [
      element("path", { d: `M${LEFT},${y(mark)}H${RIGHT}`, stroke: INK, opacity: 0.25 }),
      label(LEFT - 5, y(mark) + 4, mark, { "text-anchor": "end", class: "mark" }),
    ]),
    ...chart.ticks.map(([, tick], place) => label(x(place), BOTTOM + 15, tick)));
  for (const rule of rules) {
    const side = (part) => chart.ticks.map(([condition], place) => [x(place), y(figure(rule, condition)[part])]);
    const band = element("polygon", { points: [...side(2), ...side(1).reverse()].join(" "), fill: styles.get(rule).colour, opacity: 0.13 });
    svg.append(element("g", { "data-rule": rule }, band, ...line(rule, side(0))));
  }
  const save = element("button", { type: "button" }, "Save as SVG");
  save.addEventListener("click", () => saveChart(svg, rules, chart.title, source));
  return element("figure", {}, svg, save, readout(svg, chart, figure, rules, x, metric));
}

// Lists all chosen rules' values at one level, so that nobody has to hit a marker.
function readout(svg, chart, figure, rules, x, metric) {
  const output = element("output", { "aria-live": "polite" }), cursor = element("path", { class: "cursor", stroke: INK });
  let place = -1;
  function read(wanted) {
    place = Math.max(0, Math.min(wanted, chart.ticks.length - 1));
    const [condition] = chart.ticks[place];
    cursor.setAttribute("d", `M${x(place)},${TOP}V${BOTTOM}`);
    output.replaceChildren(element("b", {}, condition), ...rules.map((rule) => {
      const [value, low, high] = figure(rule, condition).map((number) => number.toFixed(metric.decimals));
      return element("div", {}, element("svg", { class: "swatch", viewBox: "0 0 34 12" }, ...sample(rule, 0, 6)), ` ${rule}: ${value}${metric.axis.endsWith("(%)") ? "%" : ""} (${low} to ${high})`);
    }));
  }
  function point(event) {
    const box = svg.getBoundingClientRect();
    read(Math.round((((event.clientX - box.left) * WIDTH) / box.width - x(0)) / (x(1) - x(0))));
  }
  svg.addEventListener("pointermove", point);
  svg.addEventListener("pointerdown", point);
  svg.addEventListener("focus", () => read(place));
  svg.addEventListener("keydown", (event) => {
    const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    if (step) read(place + step), event.preventDefault();
  });
  svg.append(cursor);
  output.style.minHeight = `${1.5 * (rules.length + 1)}em`;
  return output;
}

const sample = (rule, x, y) => line(rule, [[x, y], [x + 34, y]], [[x + 17, y]]);

function saveChart(svg, rules, title, source) {
  const copy = svg.cloneNode(true), height = HEIGHT + 26 + 15 * rules.length;
  copy.querySelector(".cursor").remove();
  copy.setAttribute("viewBox", `0 0 ${WIDTH} ${height}`);
  copy.prepend(element("path", { d: `M0,0H${WIDTH}V${height}H0z`, fill: "#fff" }));
  rules.forEach((rule, row) => copy.append(...sample(rule, LEFT, HEIGHT + 12 + 15 * row), label(LEFT + 40, HEIGHT + 16 + 15 * row, rule, { "text-anchor": "start" })));
  copy.append(label(WIDTH / 2, height - 6, source, { "font-size": 9, ...(source.length > 70 && { textLength: WIDTH - 8, lengthAdjust: "spacingAndGlyphs" }) }));
  const file = new Blob([new XMLSerializer().serializeToString(copy).replace(/[\x00-\x1f]/g, " ")], { type: "image/svg+xml" });
  element("a", { href: URL.createObjectURL(file), download: `${`${source} ${title}`.replace(/\W+/g, "-")}.svg` }).click();
}
