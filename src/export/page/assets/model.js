const MEANINGS = {
  RecallDrop: "The model misses more than it did.",
  PrecisionDrop: "More of its alarms are false.",
  RecallBelowFloor: "Its recall is clearly under min_recall.",
  OneClassPredicted: "It predicts only one class.",
  FlagRateShift: "What it flags has shifted. This warning needs no late label.",
};

function alertCard(alert, now) {
  const usual = alert.name === "RecallBelowFloor" ? "floor" : "usual";
  const rows = alert.slices.map((slice) => ({ key: slice.subject, cells: [slice.subject, html("b", {}, change(slice)), count(slice.cases), time(slice.began)] }));
  return html("section", { class: `card alert ${severity(alert)}`, "data-key": alert.name },
    html("h3", {}, pill(severity(alert), alert.name), ` since ${time(beganAt(alert))}, ${span(now - beganAt(alert))} ago. `, soft(MEANINGS[alert.name])),
    table(alert.name, [["where", "text name"], [`${usual} → now`], ["cases"], ["began"]], rows));
}

function tile(title, name, metrics, ...notes) {
  const bounds = `${name}_lower` in metrics && `95%: ${share(metrics[`${name}_lower`])} to ${share(metrics[`${name}_upper`])}`;
  return html("div", { "data-key": name }, html("h4", {}, title), html("strong", { "data-metric": name }, share(metrics[name])),
    [bounds, ...notes].map((text) => text && note(text)));
}

function headline(task) {
  const { row, details: { metrics, projection, top_k_accuracy, clock } } = task;
  const average = (name) => (task.positive === null ? `Macro ${name}` : name[0].toUpperCase() + name.slice(1));
  const usual = (measure) => task.positive !== null && isKnown(row.baseline[measure]) && `usually ${share(row.baseline[measure])}`;
  const isFlattered = row.has_late_labels && task.positive !== null;
  return html("section", { class: "card", "data-key": "headline", "aria-label": "Figures" },
    html("div", { class: "headline" },
      projection && tile("Projected recall", "projected_recall", projection.metrics,
        `for the predictions of the last ${projection.window}`, `maturity: ${percent(projection.metrics.label_maturity)} of their misses are known`),
      tile(isFlattered ? "Recall so far" : average("recall"), "recall", metrics, usual(0)),
      tile(average("precision"), "precision", metrics, usual(1)),
      tile(average("F1"), "f1", metrics, "mcc" in metrics && `MCC ${share(metrics.mcc)}`, "micro_f1" in metrics && `micro F1 ${share(metrics.micro_f1)}`),
      tile("Balanced accuracy", "balanced_accuracy", metrics, `plain accuracy ${share(metrics.accuracy)}`,
        ...top_k_accuracy.map(([k, accuracy]) => `top ${k}: ${share(accuracy)}`)),
      "amount_recall" in metrics && tile("Recall by amount", "amount_recall", metrics, `precision ${share(metrics.amount_precision)}`),
      "estimated_recall" in metrics && tile("Estimated recall", "estimated_recall", metrics, "from scores alone")),
    note(`${counted(metrics.pairs, "pair")}. ${coverage(task, clock)}`,
      isFlattered && " Labels are late, so recall so far is slow to show a change.",
      isFlattered && !projection && " It is projected once the oldest predictions' misses have slowed down."));
}

const listsAll = () => new URLSearchParams(location.search).has("all");

const cutNote = (listed, total) => (listed < total || listsAll()) && [
  `${count(listed)} of ${count(total)} are listed. `,
  html("a", { href: address({ all: listsAll() ? null : 1 }) }, listsAll() ? "Show fewer" : "Show all"),
];

function slices(key, title, { rows, total }, isBinary) {
  const line = (row) => ({
    key: JSON.stringify([row.segment, row.name]),
    kind: row.is_in_alert ? "bad" : undefined,
    cells: [[row.segment && soft(`${row.segment} = `), row.name], share(row.recall), `${count(row.hits)} of ${count(row.hits + row.misses)}`,
      share(row.precision), count(row.false_alarms)],
  });
  return total > 0 && card(key, title,
    table(title, [["", "text name"], ["recall"], [isBinary ? "caught" : "right"], ["precision"], ["false alarms"]], rows.map(line)),
    note("Ranked by the evidence that they do worse than the rest. ", cutNote(rows.length, total)));
}

// Each row is shaded by its own total, so that a rare class shows as clearly as a common one.
function matrix({ classes, cells }) {
  const rows = cells.map((row, actual) => {
    const total = row.reduce((sum, cell) => sum + cell, 0) || 1;
    const style = (cell, predicted) => `--tint: var(${predicted === actual ? "--recall" : "--bad"}); --share: ${4 + (42 * cell) / total}%`;
    return { cells: [classes[actual], ...row.map((cell, predicted) => html("div", { class: "cell", style: style(cell, predicted) }, count(cell)))] };
  });
  return table("Confusion matrix", [["actual \\ predicted", "text name"], ...classes.map((name) => [name, "name"])], rows);
}

function confusions(rows) {
  const line = (row) => ({ key: JSON.stringify([row.actual, row.predicted]), cells: [row.actual, row.predicted, count(row.pairs)] });
  return card("confusions", "Commonest confusions",
    table("Commonest confusions", [["actual", "text name"], ["predicted", "text name"], ["pairs"]], rows.map(line)),
    rows.length >= 20 && note("These are the first 20."));
}

function thresholds({ thresholds, metrics }) {
  const hasCosts = "cheapest_cost" in metrics;
  const line = (row) => ({
    key: row.is_cheapest ? "cheapest" : row.threshold,
    kind: row.is_current || row.is_cheapest ? "marked" : undefined,
    cells: [[row.threshold ?? "as logged", " ", row.is_current && pill("recall", "current"), " ", row.is_cheapest && pill("good", "cheapest")],
      share(row.recall), share(row.precision), count(row.misses), count(row.false_alarms), ...(hasCosts ? [count(row.cost)] : [])],
  });
  const columns = [["threshold", "text"], ["recall"], ["precision"], ["misses"], ["false alarms"], ...(hasCosts ? [["cost"]] : [])];
  const isNearMarked = (_, at) => thresholds.slice(Math.max(0, at - 2), at + 3).some((row) => row.is_current || row.is_cheapest);
  const listed = listsAll() || thresholds.length <= 10 ? thresholds : thresholds.filter((row, at) => isNearMarked(row, at) || at % 4 === 3);
  return card("thresholds", "Thresholds", table("Thresholds", columns, listed.map(line)),
    note(cutNote(listed.length, thresholds.length)),
    !hasCosts && note("Set the task's costs to see which is cheapest."),
    hasCosts && !("cheapest_threshold" in metrics) && note("Flagging nothing would have been cheapest."));
}

function rivals(task) {
  const { rivals, other_rivals } = task.details;
  const difference = (found) => {
    if (!isKnown(found?.difference)) return soft(found?.reason ?? "–");
    const [isWorse, isBetter] = [found.upper < 0, found.lower > 0];
    return [html("b", { class: isWorse ? "bad" : isBetter ? "good" : undefined }, signed(found.difference)), " ",
      soft(`${isWorse ? "worse" : isBetter ? "better" : "unclear"} (${signed(found.lower)} to ${signed(found.upper)})`)];
  };
  const line = (rival) => ({
    key: JSON.stringify([rival.model, rival.version]),
    cells: [modelLink(task, rival), count(rival.metrics.pairs), share(rival.metrics.recall), difference(rival.recall),
      share(rival.metrics.precision), difference(rival.precision), rival.recall?.paired ? "yes" : "no"],
  });
  const columns = [["version", "text name"], ["pairs"], ["its recall"], ["this one's is", "text wide"], ["its precision"], ["this one's is", "text wide"], ["same ids"]];
  return card("rivals", "Against other versions", table("Other versions", columns, rivals.map(line)),
    note("Differences have 95% intervals.", other_rivals > 0 && ` ${counted(other_rivals, "more version")} can be compared with streameval compare.`));
}

function examples(rows) {
  const line = (row) => ({
    key: [row.topic, row.partition, row.offset, row.item].join(),
    cells: [time(row.time), row.kind === "mistake" ? `${row.actual} as ${row.predicted}` : row.kind.replace("_", " "), share(row.score),
      Object.values(row.segments).join(", "), `${row.topic}, partition ${row.partition}, offset ${row.offset}`],
  });
  return card("examples", "Recent mistakes",
    table("Recent mistakes", [["predicted at", "line"], ["mistake", "text name"], ["score"], ["segments", "text name"], ["record", "line"]], rows.map(line)),
    note("These are the newest. The command streameval examples lists more, with their ids."));
}

function figures(task, cursor) {
  const { details } = task;
  const [isBinary, hasPairs] = [task.positive !== null, details.metrics.pairs > 0];
  return [
    headline(task),
    details.history.points.length > 0 && card("history", "History", historyChart(task, cursor)),
    hasPairs && html("div", { class: "columns", "data-key": "columns" },
      slices("segments", "Segments", details.segments, isBinary),
      slices("classes", "Classes", details.classes, isBinary),
      details.confusions.length > 0 && confusions(details.confusions),
      details.thresholds.length > 0 && thresholds(details),
      details.matrix && card("matrix", "Confusion matrix", matrix(details.matrix)),
      details.curve?.length > 0 && card("scores", `Scores: ROC AUC ${share(details.metrics.roc_auc)}`, curves(details.curve))),
    details.rivals.length > 0 && rivals(task),
    details.examples.length > 0 && examples(details.examples),
  ];
}

function modelView({ tasks, now }, cursor) {
  const task = tasks.find((task) => task.row) ?? tasks[0];
  const { row, transitions = [] } = task;
  const name = row ?? Object.fromEntries(new URLSearchParams(location.search));
  const log = transitions.map(({ name, opened, at }) => ({ cells: [time(at), `${name} ${opened ? "opened" : "closed"}`] }));
  return [
    html("div", { class: "bar", "data-key": "model" },
      html("h2", {}, name.model, " ", soft(name.version)),
      html("span", { class: "task" }, html("b", {}, task.name), " ", pill(task.health, task.state)),
      task.positive !== null && soft(`positive class: ${task.positive}`),
      windowChoice(task.windows, (window) => window === task.window)),
    taskBanners(task),
    !row && !task.is_elsewhere && html("p", { class: "card", "data-key": "absent" }, "The task has no figures for this model version now."),
    row?.alerts.map((alert) => alertCard(alert, now)),
    task.details && figures(task, cursor),
    log.length > 0 && card("transitions", "Recent alerts", table("Recent alerts", [["at", "text"], ["", "text"]], log)),
    task.events && pipeline(task),
  ];
}
