// Children that are not nodes become text, so no name from a stream is ever parsed as markup.
function build(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) if (value !== undefined) node.setAttribute(name, value);
  node.append(...children.flat(Infinity).filter((child) => child || child === 0));
  return node;
}
const html = (tag, attributes, ...children) => build(document.createElement(tag), attributes, children);
const svg = (tag, attributes, ...children) => build(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

// Makes the children of `shown` like those of `wanted`, and touches only what differs. Nodes stay, and with them
// focus, scroll positions, a selection and a click that is under way. Siblings that come and go need a `data-key`.
function patch(shown, wanted) {
  const keyOf = (node) => `${node.nodeName} ${node.dataset?.key ?? ""}`;
  const spare = Map.groupBy([...shown.childNodes], keyOf);
  const children = [...wanted.childNodes].map((node) => {
    const kept = spare.get(keyOf(node))?.shift();
    if (kept && !kept.isEqualNode(node)) update(kept, node);
    return kept ?? node;
  });
  for (const node of [...spare.values()].flat()) node.remove();
  // A node that is moved loses its focus and its selection, so the others move around those that have one.
  const isInUse = (node) => node.contains(document.activeElement) || node.contains(getSelection().anchorNode);
  let next = shown.firstChild;
  for (const node of children) {
    if (node === next || (node.parentNode === shown && isInUse(node))) next = node.nextSibling;
    else shown.insertBefore(node, next);
  }
}

function update(shown, wanted) {
  if (shown.nodeType === Node.TEXT_NODE) return void (shown.data = wanted.data);
  for (const name of shown.getAttributeNames()) if (!wanted.hasAttribute(name)) shown.removeAttribute(name);
  for (const { name, value } of wanted.attributes) if (shown.getAttribute(name) !== value) shown.setAttribute(name, value);
  patch(shown, wanted);
}

const soft = (...children) => html("span", { class: "soft" }, children);
const note = (...children) => html("p", { class: "note" }, children);
const pill = (kind, text) => html("span", { class: `pill ${kind}` }, text);

const card = (key, title, ...children) =>
  html("section", { class: `card ${key}`, "data-key": key, "aria-label": title }, html("h3", {}, title), children);

// A column is [heading, class]. A row is {key, kind, cells}. The box scrolls sideways, also by keyboard.
function table(label, columns, rows) {
  const line = (tag, cells, attributes) => html("tr", attributes, cells.map((cell, at) => html(tag, { class: columns[at][1] }, cell)));
  return html("div", { class: "scroll", tabindex: 0, role: "group", "aria-label": label },
    html("table", {},
      html("thead", {}, line("th", columns.map(([heading]) => heading), {})),
      html("tbody", {}, rows.map(({ key, kind, cells }) => line("td", cells, { "data-key": key, class: kind })))));
}

// A link to this page with some of its parameters changed. Null removes one.
function address(changes) {
  const query = new URLSearchParams(location.search);
  for (const [name, value] of Object.entries(changes)) value === null ? query.delete(name) : query.set(name, value);
  return `?${query}`;
}

const modelLink = (task, { model, version }) =>
  html("a", { href: address({ task: task.name, model, version, window: task.window, all: null }) }, html("b", {}, model), version && ` ${version}`);
