// Helpers for the DOM. Python joins the files of this folder into one script.

const SVG_TAGS = new Set(["svg", "g", "rect", "path", "text"]);

/** An element. Strings among its children become text, never markup. */
function h(tag, attributes = {}, ...children) {
  const el = SVG_TAGS.has(tag)
    ? document.createElementNS("http://www.w3.org/2000/svg", tag)
    : document.createElement(tag);
  set(el, attributes);
  el.append(...children.filter((child) => child || child === 0));
  return el;
}

function set(el, attributes) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) el[name] = value;
    else if (value === false || value == null) el.removeAttribute(name);
    else el.setAttribute(name, value === true ? "" : value);
  }
}

/** True if `el` was last drawn from something else. Redrawing loses focus and scrolling. */
function changed(el, what) {
  const key = typeof what === "string" ? what : JSON.stringify(what);
  if (el.drawnFrom === key) return false;
  el.drawnFrom = key;
  return true;
}

/** Shows markup that Python has made and escaped. True if it is new. */
function put(el, html) {
  if (!changed(el, html)) return false;
  el.innerHTML = html;
  return true;
}

function say(el, text) {
  if (el.textContent !== text) el.textContent = text;
}

function note(text) {
  return h("p", { class: "kit-note" }, text).outerHTML;
}

function menu(select, pairs, value) {
  if (changed(select, pairs)) {
    select.replaceChildren(...pairs.map(([label, own]) => h("option", { value: own }, label)));
  }
  select.value = value;
}

/** Scrolls a pane, and never the page, to the first match. */
function reveal(pane, selector) {
  const inner = pane.querySelector(selector)?.getBoundingClientRect();
  const outer = pane.getBoundingClientRect();
  if (!inner || (inner.top >= outer.top && inner.bottom <= outer.bottom)) return;
  // A history is read from its top, so that pane moves no further than it must.
  const share = pane.matches(".kit-why") && inner.top >= outer.top ? 0.92 : 0.5;
  pane.scrollTop += inner.top - outer.top - Math.max(0, outer.height - inner.height) * share;
}

function clamp(value, low, high) {
  return Math.max(low, Math.min(high, value));
}
