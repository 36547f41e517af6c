const ENGINES = ["egraph", "greedy"], STATES = ["before", ...ENGINES];
const NAMES = { before: "before", egraph: "e-graph", greedy: "greedy" };
const MARGINS = [[1, 1], [2, 2], [3, 5], [6, 10], [11, 30], [31, Infinity]];
const PLOTTED_RULES = 8;

const number = (value, digits = 0) => value.toLocaleString("en-US", { minimumFractionDigits: digits, maximumFractionDigits: digits });

// A pair of bars from zero for each row of `[name, value for each engine]`.
function bars(rows, format) {
  if (!rows.length) return html("p", { class: "faint" }, "None.");
  const [left, span, pitch] = [170, 310, 34], top = largest(rows.flatMap(([, values]) => values)) || 1;
  const label = (name) => (name.length > 26 ? "…" + name.slice(-25) : name);
  return svg("svg", { viewBox: `0 0 550 ${rows.length * pitch}`, role: "img" },
    rows.map(([name, values], row) => svg("g", { transform: `translate(${left} ${row * pitch})` },
      svg("title", {}, name),
      svg("text", { x: -8, y: 19, "text-anchor": "end" }, label(name)),
      values.map((value, index) => {
        const [width, y] = [(Math.max(value, 0) / top) * span, 2 + index * 14];
        return [
          svg("rect", { class: ENGINES[index], y, width, height: 12 }),
          svg("text", { class: "faint", x: width + 5, y: y + 10.5 }, format(value)),
        ];
      }))),
    svg("line", { class: "axis", x1: left, x2: left, y2: rows.length * pitch }));
}

const words = (tag, ...children) => html(tag, { class: "words" }, children);
const figures = (values) => values.map((value) => html("td", {}, value));
const sizes = ({ cost, instructions }) => figures([cost, instructions].flatMap((size) => STATES.map((state) => number(size[state]))));

function head(first, groups, last = []) {
  const spans = groups.map(([name, columns]) => html("th", { colspan: columns.length }, name));
  const columns = groups.flatMap(([, columns]) => columns.map((column) => html("th", {}, NAMES[column] ?? column)));
  return [html("tr", {}, html("th"), spans, last.map(() => html("th"))), html("tr", {}, words("th", first), columns, last.map((name) => words("th", name)))];
}

function moduleRow(name, total, attributes = {}) {
  const times = ENGINES.map((engine) => number(total.seconds[engine] * 1000, 1));
  return html("tr", attributes, words("td", name), sizes(total), figures(times), figures([...ENGINES, "tie"].map((who) => number(total.wins[who]))));
}

const perModule = (value) => DATA.modules.map(({ name, total }) => [name, ENGINES.map((engine) => value(total, engine))]);
const margin = ({ cost }) => Math.abs(cost.egraph - cost.greedy);
const decided = DATA.modules
  .flatMap((module) => module.functions.map((entry) => ({ ...entry, module: module.name })))
  .filter(({ winner }) => winner !== "tie")
  .sort((a, b) => margin(b) - margin(a));

function marginRow([least, most]) {
  const name = least === most ? `${least}` : most === Infinity ? `over ${least - 1}` : `${least} to ${most}`;
  const within = decided.filter((entry) => margin(entry) >= least && margin(entry) <= most);
  return [name, ENGINES.map((engine) => within.filter(({ winner }) => winner === engine).length)];
}

function ruleRows() {
  const names = new Set(ENGINES.flatMap((engine) => DATA.rules[engine].map((rule) => rule.name)));
  const wins = (name) => ENGINES.map((engine) => DATA.rules[engine].find((rule) => rule.name === name)?.functions ?? 0);
  return [...names].map((name) => [name, wins(name)]).sort((a, b) => sum(b[1]) - sum(a[1])).slice(0, PLOTTED_RULES);
}

show("verdict", DATA.verdict);
show("saved", bars(perModule(({ cost }, engine) => (100 * (cost.before - cost[engine])) / (cost.before || 1)), (value) => `${number(value, 2)}%`));
show("time", bars(perModule(({ seconds }, engine) => seconds[engine] * 1000), (value) => number(value, 1)));
show("margins", bars(decided.length ? MARGINS.map(marginRow) : [], number));
show("rules", bars(ruleRows(), number));
const SIZES = [["cost", STATES], ["instructions", STATES]];
show("modules",
  head("module", [...SIZES, ["milliseconds", ENGINES], ["functions won", [...ENGINES, "tie"]]]),
  DATA.modules.map(({ name, total }) => moduleRow(name, total)),
  DATA.modules.length > 1 ? moduleRow("total", DATA.total, { class: "total" }) : []);
show("functions", head("function", SIZES, ["winner", "by these rules"]), decided.map((entry) => html("tr", {},
  words("td", html("code", { title: entry.name }, shorten(entry.name, 44)), html("div", { class: "faint" }, entry.module)),
  sizes(entry),
  html("td", {}, NAMES[entry.winner].replace("-", "‑")),
  words("td", entry.rules.map(({ name, uses }) => `${name} (${uses})`).join(", ")))));
