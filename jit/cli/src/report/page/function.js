// One function: its passes, and its control-flow graph before and after the one that is chosen.

import { codePanel, remarksPanel, sourcePanel } from "./code.js";
import { aside, classes, compact, counted, exact, html, legend, panel, percent } from "./dom.js";
import { drawGraph } from "./graph.js";
import { splitWhere } from "./layout.js";
import { neighboursPanel } from "./overview.js";
import { linkTo } from "./route.js";

/** @typedef {import("./route.js").Route} Route */
/** @typedef {{step: Step, blocks: Block[], byId: Map<number, Block>}} Version */

/**
 * @param {Overview} overview @param {number} index @param {Route} route
 * @param {PassHistory | undefined} history Only the hottest functions have one.
 */
export function functionView(overview, index, route, history) {
  const { name, calls, work, size, sampled } = overview.functions[index];
  const facts = [
    `${percent(work, overview.work)} of all instructions`,
    counted(calls, "call"),
    `${counted(size, "instruction")} long`,
    sampled && "inferred from samples",
    history?.failure,
    !history && `Make the report with --top ${index + 1} to see this function pass by pass.`,
  ].map((fact) => fact && html("span", {}, fact));
  const heading = html("header", {}, html("h2", { title: name }, name), html("p", {}, ...facts));
  const neighbours = neighboursPanel(overview, index);
  if (!history) return html("main", { class: "brief" }, heading, neighbours);
  const step = route.step !== undefined && route.step in history.steps ? route.step : undefined;
  return html(
    "main",
    { class: classes("function", route.fit ? "fit" : "") },
    heading,
    ...passPanels(overview, history, { ...route, step }),
    neighbours,
  );
}

/** @param {Overview} overview @param {PassHistory} history @param {Route} route */
function passPanels(overview, history, route) {
  const before = versionAt(history, Math.max(0, (route.step ?? 0) - 1));
  const after = versionAt(history, route.step ?? history.steps.length - 1);
  const block = route.block ?? mostTelling(after, before).id;
  const [old, changed] = [before.byId.get(block), after.byId.get(block)];
  const pass = route.step ? history.steps[route.step].pass : undefined;
  const hottest = Math.max(...[...before.blocks, ...after.blocks].map(({ count }) => count));
  const view = { route: { ...route, block }, hottest };
  return [
    stepsPanel(overview, history, route),
    graphKey(route, pass && `${pass}: ${overview.passes[pass]}`),
    graphPanel("before", pass ? `Before ${pass}` : "As profiled", before, after, view),
    graphPanel("after", pass ? `After ${pass}` : "After all passes", after, before, view),
    codePanel(history, "before", old, changed),
    codePanel(history, "after", changed, old),
    remarksPanel(history, route),
    sourcePanel(history, view.route, (changed ? after : before).blocks),
  ];
}

/** The function as step `index` left it. @param {PassHistory} history @param {number} index @returns {Version} */
function versionAt(history, index) {
  const graph = history.steps.slice(0, index + 1).findLast((step) => step.graph)?.graph ?? [];
  const blocks = graph.map((position) => history.blocks[position]);
  return { step: history.steps[index], blocks, byId: new Map(blocks.map((block) => [block.id, block])) };
}

/** Whether `block` has other code in `other`, or is not there. @param {Block} block @param {Version} other */
function differs(block, other) {
  return String(block.lines) !== String(other.byId.get(block.id)?.lines);
}

/** The hottest block that changed, or else the hottest. @param {Version} version @param {Version} other */
function mostTelling(version, other) {
  const changed = version.blocks.filter((block) => block.count > 0 && differs(block, other));
  const kept = changed.filter((block) => other.byId.has(block.id));
  const candidates = [kept, changed].find((blocks) => blocks.length > 0) ?? version.blocks;
  return candidates.reduce((best, block) => (block.count * block.size > best.count * best.size ? block : best));
}

/** @param {Overview} overview @param {PassHistory} history @param {Route} route */
function stepsPanel(overview, { steps }, route) {
  /** @param {number | undefined} step @param {string} name @param {Step} from @param {Step} to */
  const row = (step, name, from, to) => {
    const change = (100 * (to.work - from.work)) / (from.work || 1);
    const figure = Math.abs(change) >= 0.05 && `${change > 0 ? "+" : "−"}${Math.abs(change).toFixed(1)}%`;
    const style = classes(step === route.step && "chosen", step !== undefined && !to.graph && "idle");
    const attributes = {
      href: linkTo({ ...route, step, block: undefined }),
      class: style,
      title: overview.passes[name],
    };
    return html("a", attributes, name, html("small", { class: change > 0 ? "more" : "less" }, figure));
  };
  const rows = steps.slice(1).map((step, index) => row(index + 1, step.pass, steps[index], step));
  const all = row(undefined, "all passes", steps[0], steps[steps.length - 1]);
  return panel("steps", ["Passes", aside("instructions run")], all, ...rows);
}

/** @param {Route} route @param {string | undefined} summary */
function graphKey(route, summary) {
  /** @param {"cold" | "fit"} key @param {string} label */
  const toggle = (key, label) => {
    const href = linkTo({ ...route, [key]: route[key] ? undefined : 1 });
    return html("a", { href, class: classes("button", route[key] ? "pressed" : "") }, label);
  };
  return html(
    "div",
    { id: "key" },
    html("span", { class: "summary", title: summary }, summary),
    legend([
      ["heat", "count"],
      ["trace", "trace"],
      ["superblock", "superblock"],
      ["line back", "back edge"],
      ["changed", "changed"],
    ]),
    toggle("cold", "Never-run blocks"),
    toggle("fit", "Fit"),
  );
}

/**
 * @param {string} side @param {string} title @param {Version} version @param {Version} other
 * @param {{route: Route, hottest: number}} view
 */
function graphPanel(side, title, version, other, { route, hottest }) {
  const blocks = version.blocks.filter((block) => block.count > 0 || route.cold || block.id === route.block);
  const positions = new Map(blocks.map((block, position) => [block.id, position]));
  /** @type {import("./graph.js").GraphNode[]} */
  const nodes = blocks.map((block) => {
    const { id, count, size, edges } = block;
    const folded = edges.filter(([target]) => !positions.has(target)).length;
    const mark = differs(block, other) ? " ●" : "";
    return {
      corners: [`b${id}${mark}`, compact(count), `${size} instr.`, folded > 0 ? `+${folded}` : ""],
      tip: `b${id} ran ${counted(count, "time")}${folded > 0 ? `; ${folded} of its successors are folded` : ""}`,
      count,
      href: linkTo({ ...route, block: id }),
      style: classes(id === route.block && "chosen focus"),
    };
  });
  const links = blocks.flatMap(({ edges }, from) =>
    edges.flatMap(([target, count]) => {
      const to = positions.get(target);
      return to === undefined ? [] : [{ from, to, count }];
    }),
  );
  const traces = tracesOf(blocks, positions);
  const superblocks = traces.flatMap((trace) => splitWhere(trace, (node) => !blocks[node].sealed));
  const bands = [
    ...traces.map((run) => ({ nodes: run, style: "trace", margin: 7 })),
    ...superblocks.map((run) => ({ nodes: run, style: "superblock", margin: 4 })),
  ].filter((band) => band.nodes.length > 1 && blocks[band.nodes[0]].count > 0);

  const { blockCount, size } = version.step;
  const folded = blockCount > blocks.length ? ` (${exact(blockCount - blocks.length)} folded)` : "";
  const heading = [title, aside(`${counted(blockCount, "block")}${folded}, ${counted(size, "instruction")}`)];
  const picture = blocks.length > 0 && drawGraph({ nodes, links, traces, bands, hottest, nodeWidth: 104 });
  return panel(`graph-${side}`, heading, picture);
}

/** The traces as positions in `blocks`, the hottest first. @param {Block[]} blocks @param {Map<number, number>} positions */
function tracesOf(blocks, positions) {
  const next = new Map(blocks.map((block, position) => [block.follows, position]));
  const heads = [...blocks.keys()].filter((position) => !positions.has(blocks[position].follows ?? -1));
  const traces = heads.map((head) => {
    const trace = [];
    for (let at = /** @type {number | undefined} */ (head); at !== undefined; at = next.get(blocks[at].id)) {
      trace.push(at);
    }
    return trace;
  });
  const heat = (/** @type {number[]} */ trace) => Math.max(...trace.map((position) => blocks[position].count));
  return traces.sort((first, second) => heat(second) - heat(first));
}
