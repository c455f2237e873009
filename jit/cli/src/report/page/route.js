// What is on view is kept in the address, so that every control is a link and the back button works.

/**
 * @typedef {object} Route
 * @property {number} [function] Its position among the hottest. Without one, the overview is shown.
 * @property {number} [step] Without one, the profiled body is compared with the final one.
 * @property {number} [block]
 * @property {number} [cold] 1 to unfold the blocks that never ran.
 * @property {number} [fit] 1 to shrink the graphs to their panels.
 */

/** @returns {Route} */
export function currentRoute() {
  const pairs = [...new URLSearchParams(location.hash.slice(1))].filter(([, value]) => /^\d+$/.test(value));
  return Object.fromEntries(pairs.map(([key, value]) => [key, Number(value)]));
}

/** @param {Route} route */
export function linkTo(route) {
  const given = Object.entries(route).filter(([, value]) => value !== undefined);
  return `#${given.map((pair) => pair.join("=")).join("&")}`;
}
