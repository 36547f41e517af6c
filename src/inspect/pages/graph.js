// Draws each connected part of a graph in rows: a node lies above its operands, and level with its forms if it can.
const CHARACTER = 7.3, NODE_HEIGHT = 36, ROW = 92, GAP = 26, MARGIN = 16, HEADROOM = 44;
// A graph with more nodes starts with only those that a rule touched.
const SMALL = 80;

function readGraph({ nodes, edges }) {
  nodes = nodes.map(([label, type, names, facts, operands, group, cost, isConstant, isRoot, isChosen], id) =>
    ({ id, label, type, names, facts, operands, group, cost, isConstant, isRoot, isChosen }));
  for (const node of nodes) node.operands = node.operands.map((id) => nodes[id]);
  edges = edges.map(([from, to, rule, isEquality, isLocal]) =>
    ({ from: nodes[from], to: nodes[to], rule: DATA.rules[rule] ?? ["congruence", "equal operands"], isEquality, isLocal }));
  // A constant would tie unrelated parts together, so each edge gets its own copy.
  for (const edge of edges.filter((edge) => edge.to.isConstant)) nodes.push((edge.to = { ...edge.to, isCopy: true }));
  return { nodes, edges };
}

// The connected parts of the nodes to be shown, those with most rewrites first.
function findParts({ nodes, edges }, showAll) {
  const touched = edges.flatMap((edge) => [edge.from, edge.to]);
  const shown = new Set(showAll ? nodes.filter((node) => node.operands.length) : []);
  for (const node of touched) shown.add(node);
  for (const node of [...shown]) node.operands.filter((operand) => !operand.isConstant).forEach((operand) => shown.add(operand));
  const links = new Map([...shown].map((node) => [node, []]));
  const link = (a, b) => links.get(a).push(b) && links.get(b).push(a);
  for (const node of shown) node.operands.filter((operand) => shown.has(operand)).forEach((operand) => link(node, operand));
  for (const edge of edges) link(edge.from, edge.to);
  const partOf = new Map(), parts = [];
  for (const first of shown) {
    if (partOf.has(first)) continue;
    const part = { nodes: [], edges: [], links };
    for (const pending = [first]; pending.length; ) {
      const node = pending.pop();
      if (partOf.has(node)) continue;
      partOf.set(node, part);
      part.nodes.push(node);
      for (const other of links.get(node)) pending.push(other);
    }
    parts.push(part);
  }
  for (const edge of edges) partOf.get(edge.from).edges.push(edge);
  return parts.sort((a, b) => b.edges.length - a.edges.length);
}

function caption(node) {
  const operand = (other) => (other.operands.length ? other.names[0] ?? "·" : other.label);
  return shorten([node.label, ...node.operands.map(operand)].join(" "), 36);
}

const detail = (node) => shorten([...node.names, node.type].join(" "), 30);

function layOut({ nodes, edges, links }) {
  const members = new Set(nodes), ordered = [...nodes].sort((a, b) => a.id - b.id);
  const below = (node) => node.operands.filter((operand) => members.has(operand));
  for (const node of nodes) node.row = 0;
  const stack = () => ordered.forEach((node) => (node.row = largest(below(node).map((operand) => operand.row + 1), node.row)));
  stack();
  // A form that nothing is built on rises to the node that it stands for.
  const used = new Set(nodes.flatMap(below));
  for (const { from, to } of edges) if (!used.has(to) && (to.operands.length || to.isCopy)) to.row = Math.max(to.row, from.row);
  const rows = [];
  for (const node of nodes) {
    node.width = Math.max(caption(node).length * CHARACTER, detail(node).length * 6.1) + 16;
    (rows[node.row] ??= []).push(node);
  }
  const rowWidth = (row) => sum(row.map((node) => node.width + GAP)) - GAP;
  const width = largest(rows.filter(Boolean).map(rowWidth), largest(edges.map((edge) => edge.rule[0].length * 6.1))) + 2 * MARGIN;
  const place = (row) => {
    const gap = Math.min(GAP + (width - 2 * MARGIN - rowWidth(row)) / row.length, 5 * GAP);
    let x = (width - rowWidth(row) - (gap - GAP) * (row.length - 1)) / 2;
    for (const node of row) {
      [node.x, node.y] = [x + node.width / 2, HEADROOM + (rows.length - 1 - node.row) * ROW + NODE_HEIGHT / 2];
      x += node.width + gap;
    }
  };
  rows.forEach(place);
  // Moving each node towards its neighbours takes out most crossings.
  for (let sweep = 0; sweep < 6; sweep++) {
    rows.forEach((row) => {
      for (const node of row) node.pull = (node.x + sum(links.get(node).map((other) => other.x))) / (1 + links.get(node).length);
      place(row.sort((a, b) => a.pull - b.pull));
    });
  }
  return { width, height: HEADROOM + (rows.length - 1) * ROW + NODE_HEIGHT + MARGIN, below };
}

function drawRewrite({ from, to, rule, isEquality, isLocal }) {
  const half = NODE_HEIGHT / 2, side = Math.sign(to.x - from.x) || 1, down = Math.sign(to.y - from.y);
  const start = [from.x + (side * from.width) / 4, from.y + (down || -1) * half];
  const end = [to.x + ((down ? 1 : -1) * side * to.width) / 4, to.y - (down || 1) * half];
  const middle = [(start[0] + end[0]) / 2, (start[1] + end[1]) / 2];
  const control = down ? [middle[0] + side * 30, middle[1]] : [middle[0], middle[1] - Math.min(30 + Math.abs(end[0] - start[0]) / 10, 60)];
  const arrow = ([x, y]) => {
    const angle = (Math.atan2(y - control[1], x - control[0]) * 180) / Math.PI;
    return svg("polygon", { points: "0,0 -9,-4 -9,4", transform: `translate(${x} ${y}) rotate(${angle})` });
  };
  return svg("g", { class: `rewrite${isEquality ? " equals" : ""}${isLocal ? " local" : ""}` },
    svg("title", {}, `${rule[0]} (${rule[1]})`),
    svg("path", { d: `M${start} Q${control} ${end}` }),
    (isEquality ? [start, end] : [end]).map(arrow),
    svg("text", { x: (middle[0] + control[0]) / 2, y: (middle[1] + control[1]) / 2 - 3 }, rule[0]));
}

function drawNode(node) {
  const lines = [`${node.label}: ${node.type}, cost ${node.cost}`, node.names.join(" "), node.facts];
  return svg("g", { class: `node${node.isChosen ? " chosen" : ""}${node.isRoot ? " root" : ""}`, transform: `translate(${node.x} ${node.y})` },
    svg("title", {}, lines.filter(Boolean).join("\n")),
    svg("rect", { x: -node.width / 2, y: -NODE_HEIGHT / 2, width: node.width, height: NODE_HEIGHT, rx: node.isRoot ? 0 : 8 }),
    svg("text", { y: -2 }, caption(node)),
    svg("text", { y: 12, class: "detail faint" }, detail(node)));
}

function drawPart(part) {
  const { width, height, below } = layOut(part);
  // Each thing that is drawn, with the nodes that it belongs to.
  const drawn = [];
  for (const node of part.nodes) {
    node.operands.forEach((operand, position) => {
      if (!below(node).includes(operand)) return;
      const x = node.x + ((position + 1) / (node.operands.length + 1) - 0.5) * node.width;
      const [top, bottom] = [node.y + NODE_HEIGHT / 2, operand.y - NODE_HEIGHT / 2];
      const d = `M${x} ${top} C${x} ${top + 26} ${operand.x} ${bottom - 26} ${operand.x} ${bottom}`;
      drawn.push([svg("path", { class: "operand", d }), [node, operand]]);
    });
  }
  for (const edge of part.edges) drawn.push([drawRewrite(edge), [edge.from, edge.to]]);
  const focus = (node) => drawn.forEach(([element, owners]) => element.classList.toggle("dim", !!node && !owners.includes(node)));
  for (const node of part.nodes) {
    const element = drawNode(node);
    element.onmouseenter = () => focus(node);
    element.onmouseleave = () => focus(null);
    drawn.push([element, [node, ...part.links.get(node)]]);
  }
  return svg("svg", { width, height, role: "img" }, drawn.map(([element]) => element));
}

// Code, with the lines that the other version lacks marked.
function listing(text, other, mark) {
  const others = new Set(other.split("\n"));
  return text.split("\n").map((line) => html("div", others.has(line) ? {} : { class: mark }, line || " "));
}

const current = () => DATA.functions[byId("function").selectedIndex];

function showGraph() {
  const parts = findParts(readGraph(current()), byId("all").checked);
  show("parts", parts.length ? parts.map(drawPart) : html("p", { class: "faint" }, "No rule matched in this function."));
}

function showFunction() {
  const { cost, before, after, changes, nodes, edges } = current();
  show("summary", `cost ${cost[0]} → ${cost[1]}, ${nodes.length} nodes, ${edges.length} rewrites`);
  show("before", listing(before, after ?? before, "removed"));
  show("after", listing(after ?? before, before, "added"));
  show("changes", changes.map(([summary, cost, steps]) =>
    html("li", {}, `${summary}, cost ${cost[0]} → ${cost[1]}`, steps.map((step) => html("div", { class: "faint" }, `by ${step}`)))));
  byId("all").checked = nodes.length <= SMALL;
  showGraph();
}

show("file", DATA.file);
show("function", DATA.functions.map(({ name, cost }) => html("option", {}, `${shorten(name, 90)} (${cost[0]} → ${cost[1]})`)));
byId("function").selectedIndex = Math.max(DATA.functions.findIndex(({ edges }) => edges.length), 0);
byId("function").onchange = showFunction;
byId("all").onchange = showGraph;
if (DATA.functions.length) showFunction();
else show("summary", "The module defines no function.");
