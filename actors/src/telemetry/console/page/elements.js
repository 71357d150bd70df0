// Makes elements, and carries only their differences into the document, so a refresh keeps focus, selection and scroll.
//
// Names are users' text. They reach the document as text nodes and attribute values, and never as markup.

export const byId = (id) => document.getElementById(id);

/** Attributes named `--x` set that CSS variable, `onclick` is the handler, and `data-key` identifies a list's item. */
export function element(tag, attributes, ...children) {
  const made = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (name === "onclick") made.action = value;
    else if (name.startsWith("--")) made.style.setProperty(name, value);
    else made.setAttribute(name, value);
  }
  made.append(...children.flat().filter(Boolean));
  return made;
}

/** Makes the children of `parent` look like `wanted`, and keeps each node that is still there. */
export function patch(parent, wanted) {
  const present = keyed([...parent.childNodes]);
  const fresh = keyed(wanted.filter(Boolean));
  for (const [key, node] of present) if (!fresh.has(key)) node.remove();
  let next = parent.firstChild;
  for (const [key, model] of fresh) {
    const node = present.get(key) ?? model;
    if (node !== model) imitate(node, model);
    if (node === next) next = next.nextSibling;
    else parent.insertBefore(node, next);
  }
}

function keyed(nodes) {
  let unnamed = 0;
  return new Map(nodes.map((node) => [`${node.nodeName} ${node.dataset?.key ?? `#${unnamed++}`}`, node]));
}

function imitate(node, model) {
  if (node.nodeType === Node.TEXT_NODE) {
    if (node.data !== model.data) node.data = model.data;
    return;
  }
  for (const name of node.getAttributeNames()) if (!model.hasAttribute(name)) node.removeAttribute(name);
  for (const { name, value } of model.attributes) {
    if (node.getAttribute(name) === value) continue;
    // The content security policy forbids the attribute, and allows the property.
    if (name === "style") node.style.cssText = value;
    else node.setAttribute(name, value);
  }
  node.action = model.action;
  patch(node, [...model.childNodes]);
}
