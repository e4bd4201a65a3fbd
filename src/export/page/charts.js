// Children that are not nodes become text, so no name from a stream is ever parsed as markup.
function build(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children.flat(Infinity).filter((child) => child || child === 0));
  return node;
}
const html = (tag, attributes, ...children) => build(document.createElement(tag), attributes, children);
const svg = (tag, attributes, ...children) => build(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

// Lines of [x, y] points, with x from 0 to 1 and y from `low` to 1.
function plot({ label, width, lines, xLabels, low = 0, baseline }) {
  const down = (y) => (100 * (1 - y)) / (1 - low);
  const level = (y, attributes = {}) => svg("line", { x2: "100%", y1: `${down(y)}%`, y2: `${down(y)}%`, ...attributes });
  const grid = [low, (low + 1) / 2, 1].map((y) => [level(y), svg("text", { x: -6, y: `${down(y)}%`, dy: 3, "text-anchor": "end" }, +y.toFixed(2))]);
  const ends = xLabels.map((text, end) => svg("text", { x: `${100 * end}%`, y: "100%", dy: 14, "text-anchor": end ? "end" : "start" }, text));
  // A lone point is drawn twice, which the round caps turn into a dot.
  const drawn = lines.map(([kind, points]) =>
    svg("polyline", { class: kind, points: [...points.slice(0, 1), ...points].map(([x, y]) => `${100 * x},${down(y)}`).join(" ") }));
  const area = svg("svg", { viewBox: "0 0 100 100", preserveAspectRatio: "none", "aria-hidden": true }, drawn);
  return html("div", { class: "plot" },
    svg("svg", { width, height: 110, role: "img", "aria-label": label }, grid, baseline >= low && level(baseline, { class: "baseline" }), ends, area));
}

function trendChart(model, window) {
  const line = (kind) => [kind, model.trend.filter((point) => point[kind] !== null).map((point) => [point.x, point[kind]])];
  const lines = [line("precision"), line("recall")];
  const lowest = Math.min(0.8, ...lines.flatMap(([, points]) => points.map(([, y]) => y)));
  return plot({ label: "Trend", width: "100%", lines, xLabels: [`${window} ago`, "now"], low: Math.floor(lowest * 5) / 5, baseline: model.baseline.recall ?? -1 });
}

function rocChart({ curve }) {
  return plot({ label: "ROC curve", width: 120, lines: [["recall", [[0, 0], ...curve.map(([alarms, recall]) => [alarms, recall]), [1, 1]]]], xLabels: ["0", "false positives"] });
}

function precisionRecallChart({ curve }) {
  return plot({ label: "Precision-recall curve", width: 120, lines: [["precision", curve.map(([, recall, precision]) => [recall, precision])]], xLabels: ["0", "recall"] });
}
