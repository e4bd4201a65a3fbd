const MAX_PROBLEMS = 4;

// Windows are [name, length].
function windowChoice(windows, isChosen) {
  const names = new Set(windows.toSorted((one, other) => one[1] - other[1]).map(([name]) => name));
  const choice = (name) => html("a", { href: address({ window: name }), "aria-current": isChosen(name) ? "true" : undefined }, name);
  return html("nav", { "aria-label": "Window" }, [...names].map(choice));
}

function whereFiguresAre({ leader }) {
  const isLink = leader && /^http:\/\//.test(leader.url);
  return html("p", { class: "banner soft", "data-key": "elsewhere" },
    "This replica does not have the task's figures. They are on the one that owns its first shard",
    isLink ? [`, on the host ${leader.host}: `, html("a", { href: leader.url + location.search }, leader.url)] : ".");
}

// The task's state, and whatever stands in the way of its figures.
function taskBanners(task) {
  const banner = (problem) => html("p", { class: `banner ${task.health === "bad" ? "bad" : "warn"}` }, problem);
  const further = task.problems.slice(MAX_PROBLEMS);
  return html("div", { class: "banners", "data-key": task.name },
    task.is_elsewhere && whereFiguresAre(task),
    task.problems.slice(0, MAX_PROBLEMS).map(banner),
    further.length > 0 && html("p", { class: "note", "data-key": "more" }, `${counted(further.length, "more problem")} like these are in the log.`));
}

function coverage({ length, wait, window }, clock) {
  if (!clock) return `The ${window} window waits for the first outcomes to settle.`;
  return isKnown(wait)
    ? `The ${window} window covers the predictions made from ${period(Math.max(0, clock - wait - length), clock - wait)}, since each waits ${span(wait)} for its outcome.`
    : `The ${window} window covers the predictions whose outcome became known from ${period(clock - length, clock)}.`;
}

function pipeline(task) {
  const { events, lag, delay, rejections } = task;
  const results = ["accepted", "duplicate", "filtered", "rejected", "pending", "unmatched"];
  const streams = ["predictions", "outcomes"].map((stream) => ({ cells: [stream, ...results.map((result) => count(events[stream][result]))] }));
  const why = rejections.map((row) => ({ cells: [row.stream, row.reason, count(row.count), row.why, row.example] }));
  return html("section", { class: "card pipeline", "data-key": task.name },
    html("h3", {}, `Events of ${task.name}`),
    table("Events", [["", "text"], ...results.map((result) => [result])], streams),
    note(`${counted(lag, "record")} not read yet.`, delay && ` Half of the outcomes come within ${span(delay[0])}, and 99% within ${span(delay[1])}.`),
    why.length > 0 && html("div", { class: "rejections", "data-key": "rejections" },
      html("h4", {}, "Rejected since the last start"),
      table("Rejections", [["stream", "text"], ["reason", "text"], ["count"], ["why", "text wide"], ["such as", "text"]], why)));
}
