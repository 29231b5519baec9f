// Making elements. Text only ever enters the page as text nodes and attribute values.

/** `tag` may carry classes, as in "p.note". An attribute that starts with "on" is a listener. */
function element(tag, attributes = {}, ...children) {
  const [name, ...classes] = tag.split(".");
  const node = document.createElement(name);
  node.classList.add(...classes);
  for (const [key, value] of Object.entries(attributes)) {
    if (key.startsWith("on")) node.addEventListener(key.slice(2), value);
    else if (value != null) node.setAttribute(key, value);
  }
  return fill(node, children);
}

/** Replaces the children. Lists are flattened, and what is null, false or empty is left out. */
function fill(node, ...children) {
  const fragment = document.createDocumentFragment();
  for (const child of children.flat(Infinity)) if (child) fragment.append(child);
  node.replaceChildren(fragment);
  return node;
}

/** As `fill`, but elements that stay are not taken out, so one that has the focus keeps it. */
function arrange(node, children) {
  const wanted = new Set(children);
  for (const child of [...node.children]) if (!wanted.has(child)) child.remove();
  children.forEach((child, at) => {
    if (node.children[at] !== child) node.insertBefore(child, node.children[at] ?? null);
  });
}

/** `name` says what a button does whose label is only a sign. */
function button(label, onclick, name = null) {
  return element("button", { type: "button", onclick, title: name, "aria-label": name }, label);
}

/** A report's sentence, with what it quotes in backticks set as code. */
function prose(text) {
  return text.split(/`([^`]*)`/).map((part, at) => (at % 2 ? element("code", {}, part) : part));
}

/** Runs `redraw`, and gives the focus back to whatever then has the same `data-key`. */
function keepingFocus(redraw) {
  const before = document.activeElement;
  redraw();
  if (!before || before === document.activeElement) return;
  const key = before.dataset?.key;
  const twin = key && document.querySelector(`[data-key="${CSS.escape(key)}"]`);
  (before.isConnected ? before : twin)?.focus({ preventScroll: true });
}

const byId = (id) => document.getElementById(id);
const clamp = (value, low, high) => Math.max(low, Math.min(high, value));
