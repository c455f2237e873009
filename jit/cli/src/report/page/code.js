// The text below a function's graphs: a block's instructions, the remarks, and the source lines.

import { aside, classes, compact, counted, exact, heatStyle, html, panel } from "./dom.js";
import { linkTo } from "./route.js";

/** The most remarks that are listed at once. */
const LISTED_REMARKS = 500;

/** A place in the source, as `file:line`. @param {PassHistory} history @param {number | null} source */
function place({ sources }, source) {
  if (source === null) return null;
  const [file, line, text] = sources.lines[source];
  const title = `${sources.files[file]}:${line}\n${text?.trim() ?? ""}`;
  return html("small", { class: "place", title }, `${sources.files[file].split("/").pop()}:${line}`);
}

/**
 * The instructions of `block`. Those that `other`, the same block on the other side, lacks are marked.
 * @param {PassHistory} history @param {"before" | "after"} side
 * @param {Block | undefined} block @param {Block | undefined} other
 */
export function codePanel(history, side, block, other) {
  if (!block) return panel(`code-${side}`, [`Block ${side}`], aside("It is not in this graph."));
  const shared = new Set(other?.lines.map((line) => history.lines[line][0]));
  const rows = block.lines.map((line, index) => {
    const [text, source] = history.lines[line];
    const style = classes("line", index === 0 && "label", !shared.has(text) && `only-${side}`);
    return html("div", { class: style }, html("code", {}, text), place(history, source));
  });
  const missing = block.size + 1 - rows.length;
  const heading = [`b${block.id} ${side}`, aside(`ran ${counted(block.count, "time")}`)];
  return panel(`code-${side}`, heading, ...rows, missing > 0 && aside(`and ${exact(missing)} more`));
}

/**
 * The remarks of the step on view, or of all; what was done comes first.
 * @param {PassHistory} history @param {import("./route.js").Route} route
 */
export function remarksPanel(history, route) {
  const steps = [...history.steps.entries()].filter(([index]) => (route.step ?? index) === index);
  const remarks = steps.flatMap(([step, { pass, remarks }]) => remarks.map((remark) => ({ step, pass, ...remark })));
  remarks.sort((first, second) => Number(second.applied) - Number(first.applied));
  const rows = remarks.slice(0, LISTED_REMARKS).map(({ step, pass, applied, block, source, message }) => {
    const attributes = { href: linkTo({ ...route, step, block }), class: classes("remark", !applied && "declined") };
    const verdict = html("b", {}, applied ? pass : `${pass} declined`);
    return html("a", attributes, verdict, ` b${block}: ${message} `, place(history, source));
  });
  const total = steps.reduce((sum, [, step]) => sum + step.remarkCount, 0);
  const extent = total > rows.length ? `the first ${rows.length} of ${exact(total)}` : String(total);
  return panel("remarks", ["Remarks", aside(extent)], ...rows);
}

/**
 * The source lines of `blocks`, each with the count of the hottest block that has code from it.
 * @param {PassHistory} history @param {import("./route.js").Route} route @param {Block[]} blocks
 */
export function sourcePanel(history, route, blocks) {
  const sourcesOf = (/** @type {Block} */ block) => block.lines.flatMap((line) => history.lines[line][1] ?? []);
  const coldestFirst = [...blocks].sort((first, second) => first.count - second.count);
  const owners = new Map(coldestFirst.flatMap((block) => sourcesOf(block).map((source) => [source, block])));
  if (owners.size === 0) return panel("source", ["Source"], aside("Compile with -g to see source lines."));

  const chosen = new Set(blocks.filter((block) => block.id === route.block).flatMap(sourcesOf));
  const hottest = coldestFirst[coldestFirst.length - 1].count;
  const { files, lines } = history.sources;
  const inOrder = [...owners].sort(([a], [b]) => lines[a][0] - lines[b][0] || lines[a][1] - lines[b][1]);
  const rows = inOrder.flatMap(([source, { id, count }], index) => {
    const [file, line, text] = lines[source];
    const beginsFile = index === 0 || lines[inOrder[index - 1][0]][0] !== file;
    const row = html(
      "a",
      { href: linkTo({ ...route, block: id }), class: classes("line", chosen.has(source) && "chosen") },
      html("span", { class: "count", style: heatStyle(count, hottest) }, compact(count)),
      aside(String(line)),
      html("code", {}, text ?? "(the file could not be read)"),
    );
    return [beginsFile && html("h4", { title: files[file] }, files[file]), row];
  });
  return panel("source", ["Source"], ...rows);
}
