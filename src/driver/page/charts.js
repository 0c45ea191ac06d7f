// Charts whose horizontal axis is the order in which layers run.

// `read(x, y)` describes the place under the pointer, given as shares of the width and the height.
function plot(key, title, top, width, shapes, read, onPick) {
  const readout = html("span", { class: "readout" });
  const placeOf = (event) => {
    const box = picture.getBoundingClientRect();
    const x = (event.clientX - box.left) / box.width, y = (box.bottom - event.clientY) / box.height;
    return [Math.min(Math.max(x, 0), 1 - 1e-9), y];
  };
  const picture = svg("svg", {
    role: "img", "aria-label": title, viewBox: `0 0 ${width} 100`, preserveAspectRatio: "none",
    onpointermove: (event) => readout.replaceChildren(isolated(read(...placeOf(event)))),
    onpointerleave: () => readout.replaceChildren(),
    onclick: (event) => onPick?.(...placeOf(event)),
  }, shapes);
  const caption = html("figcaption", {}, html("b", {}, title), readout, html("span", {}, top));
  return html("figure", { class: key }, caption, picture);
}

// Of several rows that fall into one column, it shows the greatest.
function columnChart({ key, title, text }, rows, onPick) {
  const FEWEST = 12, MOST = 500, MOST_WITH_GAPS = 200;
  if (!rows.some((row) => row[key])) return null;
  const count = Math.min(rows.length, MOST), columns = [];
  rows.forEach((row, index) => {
    const at = Math.floor((index * count) / rows.length);
    if (!columns[at] || (row[key] ?? -1) > (columns[at][key] ?? -1)) columns[at] = row;
  });
  const most = greatest(rows.map((row) => row[key])), width = Math.max(count, FEWEST);
  const thickness = count > MOST_WITH_GAPS ? 1 : 0.8;
  const bars = columns.map((row, x) => {
    const height = row[key] > 0 ? Math.min(100, (100 * row[key]) / most) : 0;
    return `M${x} 100v${-height}h${thickness}v${height}z`;
  });
  const rowAt = (x) => columns[Math.floor(x * width)];
  const read = (x) => {
    const row = rowAt(x), value = row?.[key];
    return row ? `${row.kind} ${row.name}: ${value == null ? "none" : text(Number(value))}` : "";
  };
  return plot(key, title, `up to ${text(most)}`, width, svg("path", { d: bars.join("") }), read,
    (x) => rowAt(x) && onPick?.(rowAt(x)));
}

// A rectangle for each tensor: its lifetime across, and its place in the arena upwards.
function arenaChart(blocks, steps) {
  const SHADES = 4, top = greatest(blocks.map(([, , , offset, bytes]) => offset + bytes));
  const shades = Array.from({ length: SHADES }, () => []);
  blocks.toSorted((a, b) => a[1] - b[1]).forEach(([, first, last, offset, bytes], index) => {
    const y = 100 - (100 * offset) / top, height = (100 * bytes) / top;
    shades[index % SHADES].push(`M${first} ${y}v${-height}H${last + 1}v${height}z`);
  });
  const read = (x, y) => {
    const time = Math.floor(x * steps), byte = y * top;
    const found = blocks.findLast(([, first, last, offset, bytes]) =>
      first <= time && time <= last && offset <= byte && byte < offset + bytes);
    return found ? `${found[0]}: ${bytesText(found[4])} at ${found[3]}` : "";
  };
  const shapes = shades.map((d, shade) => svg("path", { class: `shade${shade}`, d: d.join("") }));
  return plot("arena", "Places in the arena", `up to ${bytesText(top)}`, steps, shapes, read);
}
