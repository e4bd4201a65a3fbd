// Lines of [x, y] points, with x from 0 to 1 and y from `low` to 1. Ticks and marks are [x, text].
function plot({ label, height, lines, ticks, marks = [], low = 0, baseline, cursor }) {
  const down = (y) => (100 * (1 - y)) / (1 - low);
  const level = (y, kind) => svg("line", { class: kind, x2: "100%", y1: `${down(y)}%`, y2: `${down(y)}%` });
  const upright = (x, kind) => svg("line", { class: kind, x1: `${100 * x}%`, x2: `${100 * x}%`, y2: "100%" });
  const anchor = (x) => (x < 0.06 ? "start" : x > 0.94 ? "end" : "middle");
  const grid = [low, (low + 1) / 2, 1].map((y) => [level(y), svg("text", { x: -6, y: `${down(y)}%`, dy: 3, "text-anchor": "end" }, +y.toFixed(2))]);
  // A lone point is drawn twice, which the round caps turn into a dot.
  const drawn = lines.map(([kind, points]) => svg("polyline", {
    class: points.length === 1 ? `${kind} dot` : kind,
    points: [...points.slice(0, 1), ...points].map(([x, y]) => `${100 * x},${down(y)}`).join(" "),
  }));
  return html("div", { class: "plot" },
    svg("svg", { width: "100%", height, role: "img", "aria-label": label },
      svg("g", {}, grid, isKnown(baseline) && level(baseline, "baseline")),
      svg("g", {}, ticks.map(([x, text]) => svg("text", { x: `${100 * x}%`, y: "100%", dy: 15, "text-anchor": anchor(x) }, text))),
      svg("g", {}, marks.map(([x, text], at) => [
        upright(x, "mark"),
        svg("text", { class: "mark", x: `${100 * x}%`, y: "100%", dy: -5 - 13 * at, dx: x > 0.5 ? -4 : 4, "text-anchor": x > 0.5 ? "end" : "start" }, text),
      ])),
      svg("svg", { viewBox: "0 0 100 100", preserveAspectRatio: "none" }, drawn),
      isKnown(cursor) && upright(cursor, "cursor")));
}

// Round times, as many as there is room for.
function timeTicks(from, to) {
  const most = innerWidth < 700 ? 4 : 8;
  const steps = [5, 15, 60, 300, 900, 3600, 10800, 21600, 86400, 172800, 604800, 2592000];
  const step = steps.find((step) => (to - from) / step <= most) ?? Math.ceil((to - from) / most);
  const text = (at) => (at % 86400 === 0 || step >= 86400 ? stamp(at).slice(5, 10) : stamp(at).slice(11, step < 60 ? 19 : 16));
  const ticks = [];
  for (let at = Math.ceil(from / step) * step; at <= to; at += step) ticks.push([(at - from) / (to - from), text(at)]);
  return ticks;
}

// The chart's points with their place from 0 to 1. With a wait, times are moved back to those of the predictions.
function historyOf({ details, wait }) {
  const [shift, { length, points: spans }] = [wait ?? 0, details.history];
  const from = Math.max(details.clock - length, Math.min(spans[0].from, details.clock - length / 12)) - shift;
  const to = details.clock - shift;
  const place = (at) => (at - from) / (to - from);
  const points = spans.map((point) => ({ ...point, from: point.from - shift, to: point.to - shift }));
  return { from, to, place, points: points.map((point) => ({ ...point, x: place((point.from + point.to) / 2) })) };
}

// The position of the point nearest to `x`, or without one of the newest.
const nearest = (points, x) =>
  points.reduce((best, point, at) => (Math.abs(point.x - (x ?? 1)) < Math.abs(points[best].x - (x ?? 1)) ? at : best), 0);

function historyChart(task, cursor) {
  const { from, to, place, points } = historyOf(task);
  const [name, baseline] = [task.positive === null ? "Share right" : "Recall", task.row.baseline[0]];
  const line = (kind) => [kind, points.filter((point) => isKnown(point[kind])).map((point) => [point.x, point[kind]])];
  const lines = [line("precision"), line("recall")];
  const lowest = Math.min(0.8, baseline ?? 1, ...lines.flatMap(([, points]) => points.map(([, y]) => y)));
  const marks = task.row.alerts.map((alert) => [place(beganAt(alert)), `${alert.name} began`]).filter(([x]) => x >= 0 && x <= 1);
  const read = points[nearest(points, cursor)];
  return [
    html("p", { class: "readout", id: "readout", "aria-live": isKnown(cursor) ? "polite" : "off" },
      soft(period(read.from, read.to)), " ",
      html("span", { class: "recall" }, `${name} ${share(read.recall)}`), " ",
      isKnown(read.recall) && soft(`${count(read.hits)} of ${count(read.hits + read.misses)}`), " ",
      isKnown(read.precision) && html("span", { class: "precision" }, `Precision ${share(read.precision)}`)),
    html("div", { id: "chart", tabindex: 0, role: "group", "aria-label": "History; the arrow keys move the read-out", "aria-describedby": "readout" },
      plot({ label: "History", height: 170, lines, ticks: timeTicks(from, to), marks, low: Math.floor(lowest * 5) / 5, baseline, cursor: read.x })),
    note(isKnown(task.wait) ? "By the time of the prediction, in UTC." : "By the time at which the outcome was known, in UTC.",
      isKnown(baseline) && " The dashed line is the usual level."),
  ];
}

function curves(curve) {
  const roc = [[0, 0], ...curve.map(([alarms, recall]) => [alarms, recall]), [1, 1]];
  const chart = (label, kind, points, axis) =>
    html("div", {}, note(label), plot({ label, height: 130, lines: [[kind, points]], ticks: [[0, "0"], [0.5, axis], [1, "1"]] }));
  return html("div", { class: "curves" },
    chart("ROC curve", "recall", roc, "false positives"),
    chart("Precision-recall curve", "precision", curve.map(([, recall, precision]) => [recall, precision]), "recall"));
}
