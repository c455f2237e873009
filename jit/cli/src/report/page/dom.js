// Making elements and writing numbers. A string always becomes text, never markup.

/** @typedef {Node | string | false | null | undefined} Child */
/** @typedef {Record<string, string | number | false | undefined>} Attributes */

/**
 * @template {Element} T
 * @param {T} element @param {Attributes} attributes @param {Child[]} children
 */
function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (value !== false && value !== undefined) element.setAttribute(name, String(value));
  }
  for (const child of children) if (child) element.append(child);
  return element;
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag @param {Attributes} attributes @param {...Child} children
 */
export function html(tag, attributes, ...children) {
  return fill(document.createElement(tag), attributes, children);
}

/** @param {string} tag @param {Attributes} attributes @param {...Child} children */
export function svg(tag, attributes, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

/** The names that are given, as a class attribute. @param {...(string | false | undefined)} names */
export function classes(...names) {
  return names.filter(Boolean).join(" ");
}

/** A titled box. @param {string} id @param {Child[]} heading @param {...Child} children */
export function panel(id, heading, ...children) {
  return html("section", { id }, html("h3", {}, ...heading), html("div", { class: "scroll" }, ...children));
}

/** Text of less weight. @param {...Child} children */
export function aside(...children) {
  return html("small", {}, ...children);
}

/** A key to a picture: each entry's class and meaning. @param {[string, string][]} entries */
export function legend(entries) {
  const items = entries.map(([style, meaning]) => html("span", {}, html("i", { class: style }), meaning));
  return html("small", { class: "legend" }, ...items);
}

const compactFormat = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });
const exactFormat = new Intl.NumberFormat("en");

/** @param {number} count */
export const compact = (count) => compactFormat.format(count);

/** @param {number} count */
export const exact = (count) => exactFormat.format(count);

/** @param {number} count @param {string} noun @param {(count: number) => string} format */
export const counted = (count, noun, format = exact) => `${format(count)} ${noun}${count === 1 ? "" : "s"}`;

/** @param {number} part @param {number} whole */
export const percent = (part, whole) => `${((100 * part) / (whole || 1)).toFixed(1)}%`;

/**
 * `name` in `width` characters. Template arguments and parameters go first, then the beginning.
 * @param {string} name @param {number} width
 */
export function shorten(name, width) {
  let text = name;
  for (let longer = ""; text.length > width && text !== longer; ) {
    [longer, text] = [text, text.replace(/\[abi:\w+\]|(?<=[\w\]])(<[^<>]*>|\([^()]*\)( const)?)/g, "")];
  }
  return text.length > width ? `…${text.slice(1 - width)}` : text;
}

/** From 0 to 1, over the three powers of ten below the hottest. @param {number} count @param {number} hottest */
export const heatOf = (count, hottest) => Math.max(0, Math.min(1, 1 + Math.log10(count / (hottest || 1)) / 3));

/** A style that colours by count. @param {number} count @param {number} hottest */
export const heatStyle = (count, hottest) => `--heat:${heatOf(count, hottest).toFixed(2)}`;
