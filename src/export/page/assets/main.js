const REFRESH_MS = 2000;
// Windows that end longer ago than this are said to, in the header. The watermark alone takes 95 seconds.
const LATE_SECONDS = 180;
const [header, main] = ["header", "main"].map((tag) => document.querySelector(tag));

// The last answer, the query that it is for, and when it came.
let shown = null;
let hasFailed = false;
// Where the history chart is being read, from 0 to 1.
let cursor = null;

const isOfModel = () => new URLSearchParams(location.search).has("model");

// It is fixed to the top, so that the age of the figures shows wherever the page is scrolled.
function drawHeader() {
  const tasks = shown?.data.tasks ?? [];
  const waited = shown ? (Date.now() - shown.at) / 1000 : 0;
  const age = waited + Math.max(0, ...tasks.map((task) => task.age));
  const behind = (task) => shown.data.now + waited - task.clock;
  const late = tasks.filter((task) => task.clock > 0 && (behind(task) > LATE_SECONDS || task.health === "bad"));
  const oldest = late.toSorted((one, other) => one.clock - other.clock)[0];
  const isStale = hasFailed || waited > 10;
  patch(header, html("div", {},
    html("h1", {}, html("a", { href: address({ task: null, model: null, version: null, all: null }) }, "streameval", isOfModel() && soft(" ‹ all models"))),
    html("span", { role: "status", class: "bad" }, hasFailed && "The service does not answer."),
    html("span", { id: "age", class: isStale ? "bad" : "soft" }, shown ? `Figures are ${span(age)} old.` : !hasFailed && "Loading"),
    html("span", { id: "behind", class: "warn" }, oldest && `The windows of ${oldest.name} end ${span(behind(oldest))} ago.`),
    html("a", { class: "end minor", href: "metrics" }, "Metrics")));
  main.classList.toggle("stale", isStale);
}

function draw() {
  drawHeader();
  if (shown?.query !== location.search) return;
  const { data } = shown;
  const view = data.tasks.length === 0 ? html("p", { class: "card" }, "There is no such task.") : isOfModel() ? modelView(data, cursor) : overview(data);
  patch(main, html("div", {},
    data.reload_error && html("p", { class: "banner bad", "data-key": "reload" }, `The configuration was not reloaded: ${data.reload_error}`), view));
  document.title = [new URLSearchParams(location.search).get("model"), "streameval"].filter(Boolean).join(" · ");
}

async function refresh() {
  const query = location.search;
  try {
    const data = await (await fetch(`status.json${query}`, { signal: AbortSignal.timeout(10000) })).json();
    // The reader may have moved on meanwhile.
    if (query === location.search && data.tasks) [shown, hasFailed] = [{ data, query, at: Date.now() }, false];
  } catch {
    hasFailed = true;
  }
  draw();
}

// Links within the page change its address without loading it again.
addEventListener("click", async (event) => {
  const link = event.target.closest("a[href^='?']");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  const subject = () => ["model", "version"].map((name) => new URLSearchParams(location.search).get(name)).join();
  const before = subject();
  history.pushState(null, "", link.href);
  cursor = null;
  await refresh();
  if (subject() !== before) scrollTo(0, 0);
});

addEventListener("pointermove", (event) => {
  const box = event.target.closest?.("#chart")?.querySelector("svg").getBoundingClientRect();
  if (!box) return;
  cursor = (event.clientX - box.left) / box.width;
  draw();
});

addEventListener("keydown", (event) => {
  const step = { ArrowLeft: -1, ArrowRight: 1, Home: -Infinity, End: Infinity }[event.key];
  if (event.target.id !== "chart" || !step) return;
  event.preventDefault();
  const { points } = historyOf(shown.data.tasks.find((task) => task.row));
  cursor = points[Math.max(0, Math.min(points.length - 1, nearest(points, cursor) + step))].x;
  draw();
});

addEventListener("popstate", refresh);
document.addEventListener("visibilitychange", () => document.hidden || refresh());
setInterval(drawHeader, 1000);
drawHeader();
for (;;) {
  if (!document.hidden) await refresh();
  await new Promise((resolve) => setTimeout(resolve, REFRESH_MS));
}
