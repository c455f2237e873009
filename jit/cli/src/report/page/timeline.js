// What the engine did when: one row for first calls, and one for each function that left its baseline code.

import { aside, counted, exact, legend, panel, shorten, svg } from "./dom.js";
import { linkTo } from "./route.js";

const TIMELINE = { names: 230, width: 1060, row: 19, axis: 22 };

/** @type {Map<string, string>} */
const EVENT_NAMES = new Map([
  ["baseline", "baseline"],
  ["optimized", "optimised at first call"],
  ["recompiled", "recompiled"],
  ["loop-entry", "loop entry"],
  ["stale-profile", "stale profile"],
  ["failed", "failed"],
]);

/** The events after which a function runs other code. */
const TIERS = ["baseline", "optimized", "recompiled", "loop-entry"];

/** @param {Overview} overview */
export function timelinePanel({ events, eventCount }) {
  const kinds = [...EVENT_NAMES].filter(([kind]) => events.some((event) => event.kind === kind));
  const dropped = eventCount > events.length && aside(`${exact(events.length)} of ${exact(eventCount)} events`);
  const picture = events.length > 0 ? drawTimeline(events) : aside("The profile has no events.");
  return panel("timeline", ["Timeline", dropped, legend(kinds)], picture);
}

/** @param {TierEvent[]} events */
function drawTimeline(events) {
  const end = Math.max(1, events[events.length - 1].micros) * 1.05;
  const scale = (/** @type {number} */ micros) => TIMELINE.names + (micros / end) * (TIMELINE.width - TIMELINE.names);
  /** @type {Map<number | string, TierEvent[]>} */
  const lives = new Map(events.filter((it) => it.kind !== "baseline").map((it) => [it.function ?? it.name, []]));
  for (const event of events) lives.get(event.function ?? event.name)?.push(event);

  const firstCalls = events.filter((event) => event.kind === "baseline");
  const ticks = firstCalls.map((event) => eventMark(event, "rect", { x: scale(event.micros), y: -6, height: 12 }));
  const rows = [
    [rowName(counted(firstCalls.length, "baseline compilation")), ...ticks],
    ...[...lives.values()].map((life) => drawLife(life, scale)),
  ];
  const height = TIMELINE.axis + rows.length * TIMELINE.row;
  const placed = rows.map((row, index) =>
    svg("g", { class: "row", transform: `translate(0 ${TIMELINE.axis + (index + 0.5) * TIMELINE.row})` }, ...row),
  );
  return svg("svg", { viewBox: `0 0 ${TIMELINE.width} ${height}` }, ...drawAxis(end, scale, height), ...placed);
}

/** One function's name, tiers and events. @param {TierEvent[]} life @param {(micros: number) => number} scale */
function drawLife(life, scale) {
  const [{ name, function: index }] = life;
  const label = svg(
    "a",
    { href: index !== null && linkTo({ function: index }) },
    svg("title", {}, name),
    rowName(name),
  );
  // Each bar runs to the end, and the next is drawn over it.
  const bars = life
    .filter((event) => TIERS.includes(event.kind))
    .map(({ kind, micros }) => {
      const x = scale(micros);
      return svg("rect", { class: `tier ${kind}`, x, y: -4, width: TIMELINE.width - x, height: 8 });
    });
  return [label, ...bars, ...life.map((event) => eventMark(event, "circle", { cx: scale(event.micros), r: 5 }))];
}

/** @param {string} name */
function rowName(name) {
  return svg("text", { class: "right", x: TIMELINE.names - 12, y: 4 }, shorten(name, 32));
}

/** @param {TierEvent} event @param {string} shape @param {Record<string, number>} place */
function eventMark({ micros, kind, name }, shape, place) {
  const tip = svg("title", {}, `${exact(micros / 1000)} ms: ${name}: ${EVENT_NAMES.get(kind) ?? kind}`);
  return svg(shape, { class: EVENT_NAMES.has(kind) ? `event ${kind}` : "event", ...place }, tip);
}

/** @param {number} end @param {(micros: number) => number} scale @param {number} height */
function drawAxis(end, scale, height) {
  const power = 10 ** Math.floor(Math.log10(end / 2));
  const step = power * ([0.5, 1, 2].find((factor) => end / (power * factor) <= 8) ?? 5);
  return Array.from({ length: Math.ceil((end * 0.95) / step) }, (_, index) => {
    const x = scale(index * step);
    const label = svg("text", { x: x + 4, y: 12 }, `${exact((index * step) / 1000)} ms`);
    return svg("g", { class: "axis" }, svg("line", { x1: x, x2: x, y1: 2, y2: height }), label);
  });
}
