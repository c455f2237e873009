// The whole program: the list of its functions, its totals, the timeline and the call graph.

import { aside, compact, counted, exact, html, legend, panel, percent, shorten } from "./dom.js";
import { drawGraph } from "./graph.js";
import { linkTo } from "./route.js";
import { timelinePanel } from "./timeline.js";

/** How many of the hottest functions the call graph has, besides the callers that join them up. */
const GRAPHED_FUNCTIONS = 20;

/** The list of functions, with a field that filters it. @param {Overview} overview */
export function functionList({ functions, functionCount, work }) {
  const rows = functions.map((summary, index) =>
    html(
      "a",
      {
        class: "entry",
        href: linkTo({ function: index }),
        title: summary.name,
        style: `--share:${summary.work / functions[0].work}`,
      },
      html("span", { class: "name" }, shorten(summary.name, 23)),
      aside(compact(summary.calls)),
      html("span", {}, percent(summary.work, work)),
    ),
  );
  const search = html("input", { type: "search", placeholder: "Find a function", "aria-label": "Find a function" });
  search.addEventListener("input", () => {
    const wanted = search.value.toLowerCase();
    for (const row of rows) row.hidden = !row.title.toLowerCase().includes(wanted);
  });
  const rest = functionCount > rows.length && aside(`and ${exact(functionCount - rows.length)} colder functions`);
  const heading = html("h3", {}, html("span", { class: "caption" }, "Hot functions"), aside("calls"), aside("share"));
  return html("nav", { id: "functions" }, search, heading, html("div", { class: "scroll" }, ...rows, rest));
}

/** @param {Overview} overview */
export function overviewView(overview) {
  const count = (/** @type {string[]} */ ...kinds) => overview.events.filter((it) => kinds.includes(it.kind)).length;
  const totals = [
    [compact(overview.work), "Instructions counted"],
    [exact(overview.functionCount), "Functions run"],
    [exact(count("recompiled", "optimized")), "Optimised versions"],
    [exact(count("loop-entry")), "Loop entries"],
  ].map(([figure, meaning]) => html("span", {}, `${meaning} `, html("b", {}, figure)));
  const leftOut = overview.leftOut.map(({ reason, count, names }) => {
    const more = count > names.length ? ` and ${exact(count - names.length)} more` : "";
    return html("p", {}, `Left out, as ${reason}: ${names.join(", ")}${more}`);
  });
  const heading = html("header", {}, html("h2", {}, overview.title), html("p", {}, ...totals), ...leftOut);
  const { picture, size } = callGraph(overview, [...overview.functions.keys()].slice(0, GRAPHED_FUNCTIONS), true);
  const title = ["Call graph", aside(`the hottest functions and the way to them, ${size} in all`), callLegend()];
  return html("main", { class: "overview" }, heading, timelinePanel(overview), panel("calls", title, picture));
}

/** A function with its commonest callers and callees. @param {Overview} overview @param {number} index */
export function neighboursPanel(overview, index) {
  const calls = overview.calls.filter(({ from, to }) => from === index || to === index).slice(0, GRAPHED_FUNCTIONS);
  const { picture } = callGraph({ ...overview, calls }, [index, ...calls.flatMap(({ from, to }) => [from, to])], false);
  return panel("calls", ["Callers and callees", callLegend()], picture);
}

function callLegend() {
  return legend([
    ["heat", "instructions"],
    ["line", "direct"],
    ["line indirect", "indirect"],
    ["line back", "recursive"],
  ]);
}

/** @param {Overview} overview @param {number[]} wanted @param {boolean} withCallers */
function callGraph({ functions, calls, work }, wanted, withCallers) {
  const shown = new Set(wanted);
  // A set's iteration takes in what is added on the way. The calls come commonest first.
  for (const index of withCallers ? shown : []) {
    const call = calls.find(({ from, to }) => to === index && from !== index);
    if (call && shown.size < 3 * GRAPHED_FUNCTIONS) shown.add(call.from);
  }
  // What is called least is likeliest to be the root.
  const order = [...shown].sort((first, second) => functions[first].calls - functions[second].calls);
  const links = calls
    .filter(({ from, to }) => shown.has(from) && shown.has(to))
    .map(({ from, to, count, indirect }) => {
      return { from: order.indexOf(from), to: order.indexOf(to), count, style: indirect ? "indirect" : "" };
    });
  /** @type {import("./graph.js").GraphNode[]} */
  const nodes = order.map((index) => {
    const { name, calls, work: count } = functions[index];
    const href = linkTo({ function: index });
    const style = index === wanted[0] ? "focus" : "";
    return {
      corners: [shorten(name, 20), "", counted(calls, "call", compact), percent(count, work)],
      tip: name,
      count,
      href,
      style,
    };
  });
  const traces = [...shown].map((index) => [order.indexOf(index)]);
  const picture = drawGraph({ nodes, links, traces, bands: [], hottest: functions[0].work, nodeWidth: 148 });
  return { picture, size: shown.size };
}
