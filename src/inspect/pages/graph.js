// The forms of one value share a card, a row for each. Cards stand in columns, with users left of their operands.
const CHARACTER = 7.25, SMALL_CHARACTER = 6.05, ROW = 22, GUTTER = 34, PADDING = 6, GAP = 14, COLUMN_GAP = 44;
// A graph with more nodes starts with only those that a rule touched.
const SMALL = 120;

const isLeaf = (node) => !node.operands.length;
const nameOf = (node) => (isLeaf(node) ? node.label : node.names[0] ?? `n${node.id}`);
const note = (node) => (node.arrivals.length ? node.arrivals[0].rule[0] + (node.arrivals.length > 1 ? ", …" : "") : "");

function caption(node) {
  const term = [node.label, ...node.operands.map((operand) => shorten(nameOf(operand), 22))].join(" ");
  return shorten(isLeaf(node) || (node.isRoot && !node.names.length) ? term : `${shorten(nameOf(node), 22)} = ${term}`, 60);
}

// The sets of items that are joined through `neighbours`.
function components(items, neighbours) {
  const seen = new Set(), found = [];
  for (const first of items) {
    const members = [];
    for (const pending = [first]; pending.length; ) {
      const item = pending.pop();
      if (seen.has(item)) continue;
      seen.add(item);
      members.push(item);
      for (const other of neighbours(item)) pending.push(other);
    }
    if (members.length) found.push(members);
  }
  return found;
}

function makeCards({ nodes, edges }, showAll) {
  nodes = nodes.map(([label, type, names, facts, operands, group, cost, isConstant, isRoot, isChosen], id) =>
    ({ id, label, type, names, facts, operands, group, cost, isConstant, isRoot, isChosen, arrivals: [], forms: [] }));
  for (const node of nodes) node.operands = node.operands.map((id) => nodes[id]);
  for (const [source, target, rule, isEquality, isLocal, isTaken] of edges) {
    const from = nodes[source];
    // A leaf would tie unrelated values together, so each edge gets its own copy.
    const to = isLeaf(nodes[target]) ? { ...nodes[target], id: Infinity, isChosen: isTaken, arrivals: [], forms: [] } : nodes[target];
    to.arrivals.push({ from, to, rule: DATA.rules[rule] ?? ["congruence", "equal operands"], isEquality, isLocal });
    from.forms.push(to);
    to.forms.push(from);
  }
  const touched = nodes.filter((node) => node.forms.length);
  const shown = showAll ? nodes : touched.flatMap((node) => [node, ...node.operands]);
  return components(shown.filter((node) => node.forms.length || !isLeaf(node)), (node) => node.forms).map((members) => {
    const card = { nodes: members.sort((a, b) => a.id - b.id || 0), users: [], operands: [] };
    for (const node of members) node.card = card;
    return card;
  });
}

// The connected parts of the graph, those with most rewrites first.
function findParts(cards) {
  for (const card of cards) {
    card.operands = card.nodes.flatMap((node) => node.operands.map((operand) => operand.card)).filter((other) => other && other !== card);
    for (const other of card.operands) other.users.push(card);
  }
  const forms = (part) => sum(part.map((card) => card.nodes.length - 1));
  return components(cards, (card) => [...card.users, ...card.operands]).sort((a, b) => forms(b) - forms(a));
}

// Each card after its users, as far as cycles allow.
function usersFirst(cards) {
  const order = [], seen = new Set();
  for (const first of cards) {
    for (const pending = [[first, false]]; pending.length; ) {
      const [card, isDone] = pending.pop();
      if (isDone) order.push(card);
      if (seen.has(card)) continue;
      seen.add(card);
      pending.push([card, true]);
      for (const user of card.users) pending.push([user, false]);
    }
  }
  return order;
}

function layOut(cards) {
  const columns = [];
  for (const card of usersFirst(cards)) {
    card.column = largest(card.users.map((user) => (user.column ?? -1) + 1));
    card.gutter = card.nodes.length > 1 ? GUTTER : 0;
    const widths = card.nodes.map((node) => caption(node).length * CHARACTER + (note(node).length + 2) * SMALL_CHARACTER);
    [card.width, card.height] = [card.gutter + largest(widths) + 3 * PADDING, card.nodes.length * ROW + 2 * PADDING];
    (columns[card.column] ??= []).push(card);
  }
  let [x, height] = [GAP, 0];
  for (const column of columns) {
    // Each card lies as near to the height of its users as those above it allow.
    for (const card of column) {
      const placed = card.users.filter((user) => user.column < card.column);
      card.pull = placed.length ? sum(placed.map((user) => user.y)) / placed.length : 0;
    }
    let y = GAP;
    for (const card of column.sort((a, b) => a.pull - b.pull)) {
      [card.x, card.y] = [x, Math.max(y, card.pull)];
      card.nodes.forEach((node, row) => (node.y = card.y + PADDING + (row + 0.5) * ROW));
      y = card.y + card.height + GAP;
    }
    [x, height] = [x + largest(column.map((card) => card.width)) + COLUMN_GAP, Math.max(height, y)];
  }
  return { width: x - COLUMN_GAP + GAP, height };
}

function drawRewrite({ from, to, rule, isEquality, isLocal }) {
  const x = from.card.x + PADDING + GUTTER, bend = x - Math.min(14 + Math.abs(to.y - from.y) / 5, GUTTER * 1.3);
  const [start, end] = [from.y + (isEquality ? 0 : 5), to.y - 2];
  const arrow = (y) => svg("polygon", { points: "0,0 -6,-3 -6,3", transform: `translate(${x} ${y})` });
  return svg("g", { class: `rewrite${isEquality ? " equals" : ""}${isLocal ? " local" : ""}` },
    svg("title", {}, `${rule[0]} (${rule[1]})`),
    svg("path", { d: `M${x} ${start} C${bend} ${start} ${bend} ${end} ${x} ${end}` }),
    (isEquality ? [start, end] : [end]).map(arrow));
}

function drawOperand(node, operand) {
  const [start, end] = [node.card.x + node.card.width, operand.card.x];
  const d = `M${start} ${node.y} C${start + COLUMN_GAP} ${node.y} ${end - COLUMN_GAP} ${operand.y} ${end} ${operand.y}`;
  return svg("path", { class: `operand${node.isChosen ? " chosen" : ""}`, d });
}

function drawNode(node) {
  const { x, gutter, width } = node.card, inner = width - gutter - 2 * PADDING;
  const arrivals = node.arrivals.map(({ from, rule }) => `from ${nameOf(from)} by ${rule[0]} (${rule[1]})`);
  const lines = [`${node.label}: ${node.type}, cost ${node.cost}`, node.names.join(" "), node.facts, ...arrivals];
  const kind = `node${node.isChosen ? " chosen" : ""}${node.isRoot ? " root" : ""}`;
  return svg("g", { class: kind, transform: `translate(${x + gutter + PADDING} ${node.y})` },
    svg("title", {}, lines.filter(Boolean).join("\n")),
    svg("rect", { y: 1 - ROW / 2, width: inner, height: ROW - 2, rx: 4 }),
    svg("text", { x: PADDING, y: 4 }, caption(node)),
    svg("text", { x: inner - PADDING, y: 4, class: "note" }, note(node)));
}

function drawPart(cards) {
  const { width, height } = layOut(cards), nodes = cards.flatMap((card) => card.nodes);
  const operands = (node) => node.operands.filter((operand) => operand.card && operand.card !== node.card);
  // Each thing that is drawn, with the nodes that it belongs to.
  const lines = nodes.flatMap((node) => operands(node).map((operand) => [drawOperand(node, operand), [node, operand]]));
  const arcs = nodes.flatMap((node) => node.arrivals.map((edge) => [drawRewrite(edge), [edge.from, edge.to]]));
  const rows = nodes.map((node) => [drawNode(node), [node]]);
  const focus = (node) => {
    const near = node && new Set([node, ...node.forms, ...node.operands]);
    for (const [element, owners] of [...lines, ...arcs]) element.classList.toggle("dim", !!node && !owners.includes(node));
    for (const [element, [owner]] of rows) element.classList.toggle("dim", !!node && !near.has(owner) && !owner.operands.includes(node));
  };
  for (const [element, [node]] of rows) [element.onmouseenter, element.onmouseleave] = [() => focus(node), () => focus(null)];
  const frames = cards.map(({ x, y, width, height }) => svg("rect", { class: "card", x, y, width, height, rx: 8 }));
  const elements = (drawn) => drawn.map(([element]) => element);
  return svg("svg", { width, height, role: "img" }, elements(lines), frames, elements(arcs), elements(rows));
}

// Code, with the lines that the other version lacks marked.
function listing(text, other, mark) {
  const bare = (line) => line.replace(/\s*;[^"]*$/, "");
  const others = new Set(other.split("\n").map(bare));
  return text.split("\n").map((line) => html("div", others.has(bare(line)) || !line ? {} : { class: mark }, line || " "));
}

const current = () => DATA.functions[byId("function").selectedIndex];

function showGraph() {
  const parts = findParts(makeCards(current(), byId("all").checked));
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
