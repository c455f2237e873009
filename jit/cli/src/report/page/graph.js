// Draws a graph whose nodes and edges have counts: the call graph, or a function's blocks.

import { classes, exact, heatOf, heatStyle, svg } from "./dom.js";
import { layOut } from "./layout.js";

/**
 * @typedef {object} GraphNode
 * @property {[string, string, string, string]} corners The text at its top left and right, and bottom left and right.
 * @property {string} tip
 * @property {number} count
 * @property {string} href
 * @property {string} [style] Its classes.
 */
/**
 * @typedef {object} Graph
 * @property {GraphNode[]} nodes The first is the root.
 * @property {(import("./layout.js").Link & {style?: string})[]} links
 * @property {number[][]} traces
 * @property {{nodes: number[], style: string, margin: number}[]} bands Runs of a trace that are marked.
 * @property {number} hottest The count that gets the strongest colour.
 * @property {number} nodeWidth
 */

const NODE_HEIGHT = 34;
const CORNER_RADIUS = 4;

/** @param {Graph} graph */
export function drawGraph({ nodes, links, traces, bands, hottest, nodeWidth }) {
  const { corners, paths, width, height } = layOut(traces, links, { width: nodeWidth, height: NODE_HEIGHT });
  const drawnBands = bands.map(({ nodes: run, style, margin }) => {
    const [first, last] = [corners[run[0]], corners[run[run.length - 1]]];
    const size = { width: nodeWidth + 2 * margin, height: Math.max(0, last.y - first.y) + NODE_HEIGHT + 2 * margin };
    return first.x === last.x && svg("rect", { class: style, x: first.x - margin, y: first.y - margin, ...size });
  });
  const busiest = links.reduce((most, link) => Math.max(most, link.count), 0);
  const hottestLast = [...links.keys()].sort((first, second) => links[first].count - links[second].count);
  const drawnLinks = hottestLast.map((index) => {
    const { from, to, count, style } = links[index];
    const kind = classes("link", style, count === 0 && "cold", corners[to].y <= corners[from].y && "back");
    const tip = svg("title", {}, `${nodes[from].corners[0]} → ${nodes[to].corners[0]}: ${exact(count)}`);
    const end = paths[index][paths[index].length - 1];
    const line = svg("path", { d: rounded(paths[index]), "stroke-width": 1 + 2 * heatOf(count, busiest) ** 2 });
    const head = svg("polygon", { points: `${end.x - 4},${end.y - 7} ${end.x + 4},${end.y - 7} ${end.x},${end.y}` });
    return svg("g", { class: kind, style: heatStyle(count, busiest) }, tip, line, head);
  });
  const drawnNodes = nodes.map((node, index) => drawNode(node, corners[index], nodeWidth, hottest));
  return svg(
    "svg",
    { class: "graph", width, height, viewBox: `0 0 ${width} ${height}` },
    ...drawnBands,
    ...drawnLinks,
    ...drawnNodes,
  );
}

/** @param {GraphNode} node @param {import("./layout.js").Point} at @param {number} width @param {number} hottest */
function drawNode({ corners, tip, count, href, style }, at, width, hottest) {
  const texts = corners.map((text, index) => {
    const [isRight, isBottom] = [index % 2 === 1, index >= 2];
    const place = { x: at.x + (isRight ? width - 6 : 6), y: at.y + (isBottom ? 28 : 14) };
    return text && svg("text", { class: classes(isRight && "right", isBottom && "detail"), ...place }, text);
  });
  const attributes = { href, class: classes("node", style, count === 0 && "cold"), style: heatStyle(count, hottest) };
  return svg("a", attributes, svg("title", {}, tip), svg("rect", { ...at, width, height: NODE_HEIGHT }), ...texts);
}

/** A path through `points`, which turns at right angles. @param {import("./layout.js").Point[]} points */
function rounded(points) {
  const steps = points.map((point, index) => {
    const [before, after] = [points[index - 1], points[index + 1]];
    if (!before) return `M${point.x} ${point.y}`;
    // The arrowhead covers the rest.
    if (!after) return `L${point.x} ${point.y - 5}`;
    const [enter, leave] = [before, after].map(
      ({ x, y }) =>
        `${point.x + Math.sign(x - point.x) * CORNER_RADIUS} ${point.y + Math.sign(y - point.y) * CORNER_RADIUS}`,
    );
    return `L${enter}Q${point.x} ${point.y} ${leave}`;
  });
  return steps.join("");
}
