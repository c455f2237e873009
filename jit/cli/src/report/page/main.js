// Shows what the address names. A function's data is parsed, and its graphs are laid out, only when it is on view.

import { html } from "./dom.js";
import { functionView } from "./function.js";
import { functionList, overviewView } from "./overview.js";
import { currentRoute, linkTo } from "./route.js";

/** @type {Map<string, unknown>} */
const parsed = new Map();

/** The data in the element `id`, if there is one. @param {string} id */
function embedded(id) {
  const text = !parsed.has(id) && document.getElementById(id)?.textContent;
  if (text) parsed.set(id, JSON.parse(text));
  return parsed.get(id);
}

/** Scrolls `pane` so that `target` is in its middle, unless it can be seen. @param {Element} pane @param {Element} target */
function reveal(pane, target) {
  const [frame, box] = [pane.getBoundingClientRect(), target.getBoundingClientRect()];
  if (box.top < frame.top || box.bottom > frame.bottom) pane.scrollTop += box.top - frame.top - frame.height / 3;
  if (target instanceof SVGElement && (box.left < frame.left || box.right > frame.right)) {
    pane.scrollLeft += box.left - frame.left - (frame.width - box.width) / 2;
  }
}

/** Puts `view` in place of `old`. @param {Element} old @param {Element} view @param {boolean} keepsScroll */
function replaceView(old, view, keepsScroll) {
  const panes = (/** @type {Element} */ root) => [root, ...root.querySelectorAll(".scroll")];
  const offsets = keepsScroll ? panes(old).map((pane) => [pane.scrollLeft, pane.scrollTop]) : [];
  old.replaceWith(view);
  panes(view).forEach((pane, index) => {
    if (offsets[index]) pane.scrollTo(offsets[index][0], offsets[index][1]);
  });
  for (const pane of document.querySelectorAll(".scroll")) {
    const target = pane.querySelector(".chosen, .focus");
    if (target) reveal(pane, target);
  }
}

/** The arrow keys go from pass to pass. @param {KeyboardEvent} event */
function stepWithArrows(event) {
  if (event.target instanceof HTMLInputElement || event.altKey || event.ctrlKey || event.metaKey) return;
  const chosen = document.querySelector("#steps .chosen");
  const next = { ArrowLeft: chosen?.previousElementSibling, ArrowRight: chosen?.nextElementSibling }[event.key];
  if (next instanceof HTMLElement) {
    event.preventDefault();
    next.click();
  }
}

function start() {
  const overview = /** @type {Overview} */ (embedded("overview"));
  const list = functionList(overview);
  list.prepend(html("a", { href: linkTo({}), class: "home" }, html("b", {}, "Samovar"), " overview"));
  /** @type {{view: Element, index?: number}} */
  let shown = { view: html("main", {}) };
  document.title = `${overview.title}: Samovar report`;
  document.body.append(list, shown.view);

  const show = () => {
    const route = currentRoute();
    const index = route.function !== undefined && route.function in overview.functions ? route.function : undefined;
    const history = /** @type {PassHistory | undefined} */ (embedded(`history-${index}`));
    const view = index === undefined ? overviewView(overview) : functionView(overview, index, route, history);
    list.querySelectorAll(".entry").forEach((row, position) => {
      row.classList.toggle("chosen", position === index);
    });
    replaceView(shown.view, view, index === shown.index);
    shown = { view, index };
  };
  addEventListener("hashchange", show);
  addEventListener("keydown", stepWithArrows);
  show();
}

start();
