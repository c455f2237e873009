// Lays a graph out on a grid so that each trace is one straight column.
//
// Rows follow the forward edges. Traces take columns from the hottest on, each as near its hottest neighbour as there
// is room. An edge that cannot go straight runs along the gaps between rows and a lane between columns, so it never
// crosses a node; edges to one node share their lane.

/** @typedef {{from: number, to: number, count: number}} Link */
/** @typedef {{x: number, y: number}} Point */
/** @typedef {{row: number, column: number}} Cell */
/** @typedef {{gutter: number, top: number, bottom: number, offset: number}} Lane */

const ROW_GAP = 29;
const GUTTER = 18;
const LANE_WIDTH = 5;

/**
 * @param {number[][]} traces Every node once, in traces along which edges lead; the hottest trace first.
 * @param {Link[]} links
 * @param {{width: number, height: number}} box The size of a node.
 * @returns {{corners: Point[], paths: Point[][], width: number, height: number}}
 */
export function layOut(traces, links, box) {
  const byHeat = [...links].sort((first, second) => second.count - first.count);
  const rows = assignRows(traces, byHeat);
  const cells = assignColumns(traces, byHeat, rows);
  const lanes = assignLanes(links, cells);

  const columnCount = Math.max(...cells.map((cell) => cell.column)) + 1;
  const gutterWidths = Array(columnCount + 1).fill(GUTTER);
  for (const lane of lanes) {
    if (lane) gutterWidths[lane.gutter] = Math.max(gutterWidths[lane.gutter], GUTTER + lane.offset * LANE_WIDTH);
  }
  const gutters = [0];
  for (const width of gutterWidths) gutters.push(gutters[gutters.length - 1] + width + box.width);
  const top = (/** @type {number} */ row) => ROW_GAP + row * (box.height + ROW_GAP);
  const corners = cells.map(({ row, column }) => ({ x: gutters[column + 1] - box.width, y: top(row) }));

  const paths = links.map(({ from, to }, index) => {
    const start = { x: corners[from].x + box.width / 2, y: corners[from].y + box.height };
    const end = { x: corners[to].x + box.width / 2, y: corners[to].y };
    // Neighbours turn at different heights, so that their edges can be told apart.
    const [below, above, lane] = [start.y + 5 + 4 * (cells[from].column % 3), end.y - 12, lanes[index]];
    if (!lane && start.x === end.x) return [start, end];
    const x = lane ? gutters[lane.gutter] + GUTTER / 2 + lane.offset * LANE_WIDTH : end.x;
    start.x += (Math.sign(x - start.x) * box.width) / 4;
    const down = [start, { x: start.x, y: below }, { x, y: below }];
    return lane ? [...down, { x, y: above }, { x: end.x, y: above }, end] : [...down, end];
  });
  return { corners, paths, width: gutters[columnCount + 1] - box.width, height: top(Math.max(...rows) + 1) };
}

/**
 * The nodes in reverse postorder from node 0, then from any that it does not reach.
 * @param {number[][]} successors
 */
function reversePostorder(successors) {
  /** @type {number[]} */
  const order = [];
  const visits = successors.map(() => -1);
  for (const root of successors.keys()) {
    const stack = visits[root] < 0 ? [root] : [];
    visits[root] = Math.max(visits[root], 0);
    while (stack.length > 0) {
      const node = stack[stack.length - 1];
      const next = successors[node][visits[node]++];
      if (next === undefined) {
        order.push(node);
        stack.pop();
      } else if (visits[next] < 0) {
        visits[next] = 0;
        stack.push(next);
      }
    }
  }
  return order.reverse();
}

/** Puts each node below all that lead forward to it. @param {number[][]} traces @param {Link[]} links */
function assignRows(traces, links) {
  const successors = traces.flat().map(() => /** @type {number[]} */ ([]));
  for (const { from, to } of links) successors[from].push(to);
  const rows = successors.map(() => 0);
  const placed = new Set();
  for (const node of reversePostorder(successors)) {
    placed.add(node);
    for (const next of successors[node]) if (!placed.has(next)) rows[next] = Math.max(rows[next], rows[node] + 1);
  }
  return rows;
}

/** @param {number[][]} traces @param {Link[]} links The hottest first. @param {number[]} rows @returns {Cell[]} */
function assignColumns(traces, links, rows) {
  /** @type {Map<number, number>} */
  const columns = new Map();
  /** @type {Map<number, [number, number][]>} */
  const taken = new Map();
  // Where a trace goes up, in a graph with several ways into a cycle, it is cut so that no two nodes share a cell.
  for (const run of traces.flatMap((trace) => splitWhere(trace, (node, before) => rows[node] <= rows[before]))) {
    const [top, bottom, members] = [rows[run[0]], rows[run[run.length - 1]], new Set(run)];
    const tie = links.find(
      ({ from, to }) => (members.has(to) && columns.has(from)) || (members.has(from) && columns.has(to)),
    );
    let column = (tie && (columns.get(tie.from) ?? columns.get(tie.to))) ?? 0;
    for (let tries = 1; taken.get(column)?.some((span) => span[0] <= bottom && top <= span[1]); tries++) {
      column += tries % 2 ? tries : -tries;
    }
    taken.set(column, [...(taken.get(column) ?? []), [top, bottom]]);
    for (const node of run) columns.set(node, column);
  }
  const leftmost = Math.min(...taken.keys());
  return rows.map((row, node) => ({ row, column: (columns.get(node) ?? 0) - leftmost }));
}

/** Each link's lane, or none if it can go straight down. @param {Link[]} links @param {Cell[]} cells */
function assignLanes(links, cells) {
  /** @type {Map<string, Lane>} */
  const shared = new Map();
  const lanes = links.map(({ from, to }) => {
    const [start, end] = [cells[from], cells[to]];
    const isInTheWay = (/** @type {Cell} */ cell) =>
      cell.column === end.column && start.row < cell.row && cell.row < end.row;
    const isForward = start.row < end.row;
    if (isForward && !cells.some(isInTheWay)) return undefined;
    const gutter = end.column + Number(start.column > end.column || (start.column === end.column && isForward));
    const key = `${to} ${gutter} ${isForward}`;
    const lane = shared.get(key) ?? { gutter, top: end.row, bottom: end.row, offset: 0 };
    [lane.top, lane.bottom] = [Math.min(lane.top, start.row + 1), Math.max(lane.bottom, start.row + 1)];
    shared.set(key, lane);
    return lane;
  });
  /** For each gutter, the last row that is in use at each offset. @type {number[][]} */
  const ends = [];
  for (const lane of [...shared.values()].sort((first, second) => first.top - second.top)) {
    ends[lane.gutter] ??= [];
    while (ends[lane.gutter][lane.offset] >= lane.top) lane.offset++;
    ends[lane.gutter][lane.offset] = lane.bottom;
  }
  return lanes;
}

/**
 * Cuts `nodes` before each that `begins` a new run.
 * @param {number[]} nodes @param {(node: number, before: number) => boolean} begins
 */
export function splitWhere(nodes, begins) {
  /** @type {number[][]} */
  const runs = [];
  nodes.forEach((node, index) => {
    if (index === 0 || begins(node, nodes[index - 1])) runs.push([]);
    runs[runs.length - 1].push(node);
  });
  return runs;
}
