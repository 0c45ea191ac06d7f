// A graph from top to bottom. Only the part that is in view is drawn.

const NODE = { width: 150, height: 36, across: 164, down: 56, margin: 70 };

// Each node after its operands. A cycle, as in TensorFlow 1's loops, is cut where it closes.
function sorted(nodes) {
  const order = [], seen = new Set();
  for (const root of nodes) {
    const path = seen.has(root) ? [] : [[root, 0]];
    seen.add(root);
    while (path.length) {
      const top = path.at(-1), operand = top[0].operands[top[1]++];
      if (!operand) order.push(path.pop()[0]);
      else if (!seen.has(operand)) path.push([operand, 0]), seen.add(operand);
    }
  }
  return order;
}

// Gives each node an `x` and a `y`, and returns the rows.
function layOut(nodes) {
  const order = sorted(nodes), rows = [], hasInputs = nodes.some(({ role }) => role === "input");
  for (const node of order) {
    node.row = greatest(node.operands.map((operand) => (operand.row ?? -1) + 1));
    // What no input reaches only prepares a weight. It stands at the side, just above its user.
    node.isAside = hasInputs && node.role !== "input" && node.operands.every((one) => one.isAside);
  }
  for (const node of order.toReversed()) {
    if (node.latest > node.row && (node.isAside || !node.operands.length)) node.row = node.latest;
    for (const one of node.operands) one.latest = Math.min(one.latest ?? Infinity, node.row - 1);
  }
  for (const node of order) (rows[node.row] ??= []).push(node);

  const mean = (some) => sum(some.map((node) => node.x)) / some.length;
  let middle = 0;
  for (const row of rows.filter(Boolean)) {
    const main = row.filter((node) => !node.isAside);
    for (const node of main) {
      // A node stands under its operands, but an input pulls no line to the side.
      const placed = node.operands.filter((one) => !one.isAside && one.x !== undefined);
      const inner = placed.filter((one) => one.operands.length);
      node.x = placed.length ? mean(inner.length ? inner : placed) : middle + 1;
    }
    main.sort((a, b) => a.x - b.x);
    const led = main.filter((node) => node.operands.length || !node.row), wanted = mean(led);
    let next = -Infinity;
    for (const node of main) next = (node.x = Math.max(node.x, next)) + NODE.across;
    const shift = led.length ? mean(led) - wanted : 0;
    for (const node of main) node.x -= shift;
    middle = led.length ? wanted : middle;
    next = (main.at(-1)?.x ?? middle) + NODE.across;
    for (const node of row) if (node.isAside) next = (node.x = next) + NODE.across;
  }
  const left = nodes.reduce((least, node) => Math.min(least, node.x), Infinity);
  for (const node of nodes) {
    node.x += NODE.margin - left;
    node.y = 12 + node.row * NODE.down;
  }
  return rows;
}

// One that skips rows bends around the nodes between.
function edgePath(from, to) {
  const [x1, y1] = [from.x + NODE.width / 2, from.y + NODE.height];
  const [x2, y2] = [to.x + NODE.width / 2, to.y];
  if (to.row === from.row + 1) return `M${x1} ${y1}C${x1} ${y1 + 12} ${x2} ${y2 - 12} ${x2} ${y2}`;
  const side = Math.min(from.x, to.x) - 8 - 5 * Math.log2(Math.abs(to.row - from.row) + 1);
  return `M${x1} ${y1}C${x1} ${y1 + 14} ${side} ${y1} ${side} ${y1 + 24}` +
    `V${y2 - 24}C${side} ${y2} ${x2} ${y2 - 14} ${x2} ${y2}`;
}

const shortened = (text, most) => (text.length > most ? `…${text.slice(1 - most)}` : text);

class GraphView {
  // `heatOf` gives a name's share of the greatest figure, by which its node is tinted.
  constructor(id, title, outline, onPick, heatOf = () => 0) {
    Object.assign(this, { graphs: outline.graphs, onPick, heatOf, picked: null });
    this.picture = svg("svg", { role: "img", "aria-label": `The graph of ${title}` });
    this.window = html("div", { class: "window", tabindex: 0, onscroll: () => this.draw() },
      this.picture);
    // A file's own graph often does no more than call the largest.
    const sizes = this.graphs.map((graph) => graph.nodes.length);
    const names = this.graphs.map((graph) => `${graph.name} (${graph.nodes.length})`);
    this.list = choice("Subgraph", names, 0, (index) => this.open(index));
    const counts = outline.counts.toSorted((a, b) => b[1] - a[1]);
    const kinds = html("details", {},
      html("summary", {}, `${counted(sum(counts.map(([, count]) => count)), "op")} of ` +
        counted(counts.length, "kind")),
      remark(counts.map(([kind, count], at) => [at > 0 && ", ", `${count} `, isolated(kind)])));
    this.element = html("div", { id }, html("h3", {}, title),
      sizes.length ? [this.window, sizes.length > 1 && this.list, kinds]
                   : remark("The file's ops could not be listed."));
    if (!sizes.length) return;
    this.open(sizes.indexOf(greatest(sizes)));
    new ResizeObserver(() => this.show(this.picked ?? this.first)).observe(this.window);
  }

  open(index) {
    this.list.selectedIndex = this.index = index;
    const nodes = this.graphs[index].nodes;
    this.nodes = nodes.map(([role, kind, name, type]) => ({ role, kind: kind || role, name, type }));
    this.nodes.forEach((node, at) => {
      node.operands = [...new Set(nodes[at][4])].map((operand) => this.nodes[operand]);
    });
    this.rows = layOut(this.nodes);
    this.picked = null;
    this.first = this.rows.flat().find((node) => !node.isAside);
    fill(this.picture, {
      width: greatest(this.nodes.map((node) => node.x)) + NODE.width + NODE.margin,
      height: this.rows.length * NODE.down + 4,
    }, []);
    this.show(this.first);
  }

  // Marks the last op of that name, and returns it.
  find(name) {
    const isIt = ([role, , own]) => role === "op" && own === name;
    const has = (graph) => graph?.nodes.some(isIt);
    const index = has(this.graphs[this.index]) ? this.index : this.graphs.findIndex(has);
    if (index >= 0 && index !== this.index) this.open(index);
    return this.show((this.picked = index < 0 ? null
      : this.nodes[this.graphs[index].nodes.findLastIndex(isIt)]));
  }

  show(node) {
    const { clientWidth, clientHeight } = this.window;
    if (node) this.window.scrollTo(node.x + (NODE.width - clientWidth) / 2, node.y - clientHeight / 2);
    if (this.nodes) this.draw();
    return node;
  }

  draw() {
    const { scrollLeft, scrollTop, clientWidth, clientHeight } = this.window;
    const [top, bottom] = [scrollTop - NODE.down, scrollTop + clientHeight];
    const edges = [];
    for (const to of this.nodes)
      for (const from of to.operands)
        if (Math.max(from.y, to.y) >= top && Math.min(from.y, to.y) <= bottom)
          edges.push(edgePath(from, to));
    const isInView = ({ x, y }) =>
      y >= top && y <= bottom && x >= scrollLeft - NODE.across && x <= scrollLeft + clientWidth;
    this.picture.replaceChildren(svg("path", { class: "edges", d: edges.join("") }),
      ...this.nodes.filter(isInView).map((node) => this.box(node)));
  }

  box(node) {
    const heat = node.role === "op" ? this.heatOf(node.name) : 0;
    const onclick = () => {
      this.picked = node;
      this.draw();
      this.onPick(node);
    };
    return svg("g", {
      class: `node ${node.role}${node === this.picked ? " picked" : ""}`,
      transform: `translate(${node.x} ${node.y})`, style: `--heat:${Math.round(55 * heat)}%`, onclick,
    }, svg("title", {}, `${node.kind} ${node.name} ${node.type}`),
      svg("rect", { width: NODE.width, height: NODE.height, rx: node.role === "op" ? 5 : 18 }),
      svg("text", { x: NODE.width / 2, y: 15, class: "kind" }, shortened(node.kind, 21)),
      svg("text", { x: NODE.width / 2, y: 29 }, shortened(node.name || node.type, 24)));
  }
}
