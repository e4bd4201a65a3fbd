const REFRESH_MS = 2000;
const MAX_CARDS = 24;

const share = (value) => (value === undefined || value === null ? "–" : value.toFixed(3));
const count = (value) => value.toLocaleString("en-US", { maximumFractionDigits: value < 1000 ? 2 : 0 });
const panel = (title, content, kind = "") => html("div", { class: kind }, html("h4", {}, title), content);

function span(seconds) {
  const [size, unit] = [[86400, "d"], [3600, "h"], [60, "min"]].find(([size]) => seconds >= 2 * size) ?? [1, "s"];
  return `${Math.round(seconds / size)} ${unit}`;
}

function list(header, rows, kind = "") {
  const row = (tag) => (cells) => html("tr", {}, cells.map((cell) => html(tag, { title: cell }, cell)));
  return html("table", { class: `list ${kind}` }, row("th")(header), rows.map(row("td")));
}

// Each row is shaded by its own total, so that a rare class shows as clearly as a common one.
function matrix({ confusion, classes }) {
  const names = classes.map((row) => row.class);
  const rows = confusion.map((cells, actual) => {
    const total = cells.reduce((sum, cell) => sum + cell, 0) || 1;
    const style = (cell, predicted) => `--tint: var(${predicted === actual ? "--recall" : "--bad"}); --share: ${4 + (42 * cell) / total}%`;
    return html("tr", {}, html("th", { title: names[actual] }, names[actual]), cells.map((cell, predicted) => html("td", { style: style(cell, predicted) }, count(cell))));
  });
  return html("table", { class: "matrix" }, html("tr", {}, html("th", {}), names.map((name) => html("th", { title: name }, name))), rows);
}

const hasAlert = ({ alerts }) => alerts.length > 0;

function headline({ metrics, baseline }, binary) {
  const bounds = (name) => `${name}_lower` in metrics && `95%: ${share(metrics[`${name}_lower`])} to ${share(metrics[`${name}_upper`])}`;
  const usual = (name) => binary && baseline[name] !== null && `usually ${share(baseline[name])}`;
  const tile = (title, name, ...notes) =>
    html("div", {}, html("h4", {}, title), html("strong", { "data-metric": name }, share(metrics[name])), notes.map((note) => note && html("div", { class: "soft" }, note)));
  return html("div", { class: "headline" },
    tile(binary ? "Recall" : "Macro recall", "recall", bounds("recall"), usual("recall")),
    tile(binary ? "Precision" : "Macro precision", "precision", bounds("precision"), usual("precision")),
    tile(binary ? "F1" : "Macro F1", "f1", `MCC ${share(metrics.mcc)}`),
    tile("Balanced accuracy", "balanced_accuracy", `plain accuracy ${share(metrics.accuracy)}`),
    "amount_recall" in metrics && tile("Recall by amount", "amount_recall", `precision ${share(metrics.amount_precision)}`, "cost" in metrics && `mistakes cost ${count(metrics.cost)}`),
    "projected_recall" in metrics && metrics.label_maturity < 0.9 &&
      tile("Projected recall", "projected_recall", bounds("projected_recall"), `${Math.round(100 * metrics.label_maturity)}% of misses known`),
    "estimated_recall" in metrics && tile("Estimated recall", "estimated_recall", "from scores, before outcomes"));
}

function examples(rows) {
  const cells = (row) => [
    new Date(1000 * row.time).toLocaleString(),
    row.kind === "mistake" ? `${row.actual} as ${row.predicted}` : row.kind.replace("_", " "),
    share(row.score),
    Object.values(row.segments).join(", "),
    `${row.topic}, partition ${row.partition}, offset ${row.offset}`,
  ];
  return panel("Recent mistakes; `streameval examples` gives their ids", list(["predicted at", "", "score", "segments", "record"], rows.map(cells), "text"), "examples");
}

function card(model, task) {
  const binary = task.positive !== null;
  const legend = [html("span", { class: "recall" }, binary ? "Recall" : "Share right"), binary && [" and ", html("span", { class: "precision" }, "precision")]];
  const scores = (row) => [share(row.recall), share(row.precision)];
  return html("article", { class: hasAlert(model) ? "card dropped" : "card" },
    html("div", { class: "bar" },
      html("h3", {}, model.model, " ", html("span", { class: "soft" }, model.version)),
      model.alerts.map((alert) => html("span", { class: "pill bad" }, alert.name)),
      html("span", { class: "soft end" }, `${count(model.metrics.pairs)} ${model.metrics.pairs === 1 ? "pair" : "pairs"} in ${task.window}`)),
    model.alerts.map((alert) => html("p", { class: "problem" }, `${alert.name}. ${alert.slices.join(". ")}.`)),
    headline(model, binary),
    model.metrics.pairs > 0 && html("div", { class: "panels" },
      panel(legend, trendChart(model, task.window), "wide"),
      model.confusion && panel("Actual (rows) by predicted", matrix(model)),
      model.curve.length > 1 && [
        panel(`ROC, area ${share(model.metrics.roc_auc)}`, rocChart(model)),
        panel(`Precision-recall, area ${share(model.metrics.average_precision)}`, precisionRecallChart(model)),
      ],
      !binary && panel(model.confusion ? "Classes" : "Weakest classes", list(["", "recall", "precision"], model.classes.map((row) => [row.class, ...scores(row)]))),
      model.segments.length > 0 && panel("Segments, weakest first", list(["", "recall", "precision"], model.segments.map((row) => [`${row.segment} ${row.value}`, ...scores(row)]))),
      model.examples.length > 0 && examples(model.examples)));
}

function pipeline({ events, delay, lag, rejections }) {
  const columns = ["accepted", "duplicate", "filtered", "rejected", "pending", "unmatched"];
  const timing = [["lag", `${count(lag)} records`], ...(delay ? [["median label delay", span(delay[0])], ["99% of labels within", span(delay[1])]] : [])];
  const why = rejections.map((row) => [row.stream, row.reason, count(row.count), row.why, row.example]);
  return html("div", { class: "card panels" },
    panel("Events", list(["", ...columns], ["predictions", "outcomes"].map((stream) => [stream, ...columns.map((column) => count(events[stream][column]))]))),
    panel("Timing", list([], timing)),
    why.length > 0 && panel("Rejected since the last start", list(["stream", "reason", "count", "why", "such as"], why, "text"), "rejections"));
}

function section(task) {
  const worstFirst = (task.models ?? []).sort((one, other) => hasAlert(other) - hasAlert(one) || (other.metrics.pairs > 0) - (one.metrics.pairs > 0));
  const button = (name) => {
    const choice = html("button", { "aria-pressed": name === task.window }, name);
    choice.onclick = () => location.replace(`#${encodeURIComponent(name)}`);
    return choice;
  };
  const behind = Date.now() / 1000 - task.clock;
  return html("section", {},
    html("div", { class: "bar" },
      html("h2", {}, task.name),
      html("span", { class: task.state === "live" ? "pill good" : "pill warn" }, task.state),
      task.positive !== null && html("span", { class: "soft" }, `positive class: ${task.positive}`),
      behind > 180 && html("span", { class: "warn" }, task.clock ? `windows end ${span(behind)} ago` : "windows wait for the first outcomes to settle"),
      html("nav", { "aria-label": "Window" }, task.windows.map(button))),
    task.problems.map((problem) => html("p", { class: "problem" }, problem)),
    worstFirst.slice(0, MAX_CARDS).map((model) => card(model, task)),
    worstFirst.length > MAX_CARDS && html("p", { class: "card soft" }, `${worstFirst.length - MAX_CARDS} more model versions are in the metrics.`),
    task.models?.length === 0 && html("p", { class: "card soft" }, "No model to show yet. `streameval check` says what the topics hold."),
    task.events && pipeline(task));
}

async function refresh() {
  const freshness = document.getElementById("freshness");
  try {
    const answer = await fetch(`status.json?window=${location.hash.slice(1)}`, { signal: AbortSignal.timeout(10000) });
    const sections = (await answer.json()).tasks.map(section);
    // Redrawing would take away a selection that the reader is about to copy.
    if (getSelection().isCollapsed) document.querySelector("main").replaceChildren(...sections);
    freshness.textContent = `Updated ${new Date().toLocaleTimeString()}`;
    freshness.className = "";
  } catch {
    freshness.textContent = "The service does not answer; these figures are old";
    freshness.className = "stale";
  }
}

addEventListener("hashchange", refresh);
for (;;) {
  if (!document.hidden) await refresh();
  await new Promise((resolve) => setTimeout(resolve, REFRESH_MS));
}
