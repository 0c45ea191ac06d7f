// Elements and numbers. A name from a model only ever becomes a text node.
"use strict";

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else element.setAttribute(name, value);
  }
  // A list may be too long to spread into arguments.
  for (const child of children.flat(Infinity)) if (child || child === 0) element.append(child);
  return element;
}

const html = (tag, attributes = {}, ...children) =>
  fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

// Keeps right-to-left text in a name from turning the text around it.
const isolated = (name) => html("bdi", {}, name);
const remark = (...text) => html("p", { class: "remark" }, text);
const section = (id, title, ...parts) => html("section", { id }, html("h2", {}, title), parts);

function choice(label, names, chosen, onChoose) {
  const options = names.map((name) => html("option", {}, name));
  const onchange = (event) => onChoose(event.target.selectedIndex);
  const list = html("select", { "aria-label": label, onchange }, options);
  list.selectedIndex = chosen;
  return list;
}

const sum = (values) => values.reduce((a, b) => a + (b ?? 0), 0);
const greatest = (values) => values.reduce((a, b) => (isFinite(b) && b > a ? b : a), 0);

function scaled(value, units) {
  let step = 0;
  for (; value >= 999.5 && step + 1 < units.length; ++step) value /= 1000;
  return `${Number(value.toPrecision(3))} ${units[step]}`;
}
const bytesText = (bytes) => scaled(bytes, ["B", "kB", "MB", "GB", "TB"]);
const workText = (flops) => scaled(flops, ["", "k", "M", "G", "T"]) + "FLOP";
const timeText = (seconds) => scaled(seconds * 1e6, ["µs", "ms", "s"]);
const counted = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;

function errorText(error) {
  if (!isFinite(error)) return "infinite";
  if (error >= 1e-3) return `${Number((100 * error).toPrecision(2))}%`;
  return error === 0 ? "0" : error.toExponential(1);
}

// A column has a `title` and a `key`. With `text` it is a number, and gets a bar. Only the first
// rows are drawn, so that a table of thousands opens at once.
function table(id, columns, rows, { sortedBy = null, onPick = null } = {}) {
  const FIRST = 15, MORE = 200;
  columns = columns.filter(({ key }) => rows.some((row) => (row[key] ?? "") !== ""));
  const most = columns.map(({ key, text }) => text && greatest(rows.map((row) => row[key])));
  let count = FIRST, filter = "";

  function cell(row, { key, title, text, mark }, index) {
    if (!text) return html("td", { class: key, title: row[key] }, isolated(row[key]), mark?.(row));
    if (row[key] == null || (row[key] === 0 && text !== errorText)) return html("td", { class: `figure ${key}` });
    const width = row[key] >= most[index] && row[key] > 0 ? 100 : (100 * row[key]) / most[index];
    return html("td", { class: `figure ${key}`, "data-title": title },
      html("span", {}, mark?.(row), text(Number(row[key]))),
      html("div", { class: "bar", style: `width:${width || 0}%` }));
  }

  function header({ key, title, text }) {
    const onclick = () => draw((sortedBy = sortedBy === key ? null : key));
    const order = sortedBy === key ? "descending" : "none";
    return html("th", { "aria-sort": order }, text ? html("button", { onclick }, title) : title);
  }

  const grid = html("table"), footer = html("p");
  function draw() {
    const shown = rows.filter((row) => `${row.name} ${row.kind}`.toLowerCase().includes(filter));
    if (sortedBy) shown.sort((a, b) => (b[sortedBy] ?? -1) - (a[sortedBy] ?? -1));
    const line = (row) =>
      html("tr", onPick ? { class: "pickable", onclick: () => onPick(row) } : {},
        columns.map((column, index) => cell(row, column, index)));
    grid.replaceChildren(html("thead", {}, html("tr", {}, columns.map(header))),
      html("tbody", {}, shown.slice(0, count).map(line)));
    const more = html("button", { class: "more", onclick: () => draw((count += MORE)) },
      `Show more of the ${shown.length}`);
    footer.replaceChildren(shown.length > count ? more : "");
  }
  draw();
  const oninput = (event) => draw((filter = event.target.value.toLowerCase()));
  const label = "Filter by name or kind";
  const search = html("input", { type: "search", placeholder: label, "aria-label": label, oninput });
  return html("div", { id, class: "table" }, rows.length > FIRST && search, grid, footer);
}
