const rowKey = ({ task, row }) => JSON.stringify([task.name, row.model, row.version]);
let shownOrder = { keys: new Map(), severities: "" };

// Worst first. While the reader is on the table its rows stay where they are, unless an alert opens or closes.
function inOrder(entries) {
  const severities = entries.map((entry) => rowKey(entry) + Math.floor(entry.row.rank)).sort().join() + location.search;
  const isInUse = document.querySelector(".versions tbody:is(:hover, :focus-within)");
  const position = isInUse && severities === shownOrder.severities ? (entry) => shownOrder.keys.get(rowKey(entry)) : (entry) => entry.row.rank;
  const sorted = entries.toSorted((one, other) => position(one) - position(other));
  shownOrder = { keys: new Map(sorted.map((entry, at) => [rowKey(entry), at])), severities };
  return sorted;
}

function versionRow(entry, now) {
  const { task, row } = entry;
  const metrics = row.metrics ?? {};
  const projected = row.has_late_labels && metrics.projected_recall;
  const alert = (alert) => html("div", {}, pill(severity(alert), alert.name), " ",
    html("span", { class: "soft minor" }, `${alert.slices[0].subject}: ${change(alert.slices[0])}, for ${span(now - beganAt(alert))}`));
  const quiet = metrics.unfair_sample ? pill("warn", "figures withheld") : !metrics.pairs && soft(`no pairs in ${task.window}`);
  return {
    key: rowKey(entry),
    kind: row.alerts.length > 0 ? severity(row.alerts[0]) : undefined,
    cells: [
      [modelLink(task, row), " ", soft(task.name)],
      row.alerts.length > 0 ? row.alerts.map(alert) : quiet,
      [row.has_late_labels && html("small", { class: "soft" }, isKnown(metrics.projected_recall) ? "projected " : "so far "), share(projected || metrics.recall)],
      share(task.positive === null ? null : row.baseline[0]),
      share(metrics.precision),
      share(metrics.f1),
      share(metrics.balanced_accuracy),
      count(metrics.pairs),
    ],
  };
}

function overview({ tasks, now }) {
  const entries = inOrder(tasks.flatMap((task) => task.rows.map((row) => ({ task, row }))));
  const alerting = entries.filter(({ row }) => row.alerts.length > 0).length;
  const chosen = [...new Set(tasks.map((task) => task.window))];
  const columns = [["model", "text name"], ["alerts", "text"], ["recall"], ["usual recall", "minor"], ["precision", "minor"],
    ["F1", "minor"], ["balanced accuracy", "minor"], ["pairs", "minor"]];
  const state = (task) => html("span", { class: "task", "data-key": task.name },
    html("b", {}, task.name), " ", pill(task.health, task.state), chosen.length > 1 && soft(` over ${task.window}`));
  const troubled = tasks.filter((task) => task.problems.length > 0 || task.is_elsewhere);
  return [
    html("div", { class: "bar", "data-key": "tasks" }, tasks.map(state), windowChoice(tasks.flatMap((task) => task.windows), (name) => chosen.includes(name))),
    troubled.map((task) => html("div", { "data-key": `problems ${task.name}` }, tasks.length > 1 && html("h4", {}, task.name), taskBanners(task))),
    entries.length > 0 && card("versions", `${counted(entries.length, "model version")}, ${alerting || "none"} with an open alert`,
      table("Model versions, worst first", columns, entries.map((entry) => versionRow(entry, now))),
      tasks.filter((task) => task.rows.length > 0 && task.events).map((task) => note(`${task.name}: ${coverage(task, task.clock)}`))),
    tasks.filter((task) => task.events).map(pipeline),
  ];
}
