// Makes the page look like a fresh copy of it, by changing only what differs.
import { keyOf } from "./drafts.js";
import { all } from "./page.js";

// The user or a script sets these attributes, and the server knows nothing of them.
const LOCAL_ATTRIBUTES = ["style", "open"];

/** Whether removing this element would take away text that the user has typed, or is about to type. */
export function inUse(element) {
  return all("textarea:not([readonly])", element).some((box) => box.value || box === document.activeElement);
}

/** A form is never turned into one that does something else, since it may hold text or be under a finger. */
function identity(node) {
  const name = `${node.nodeName}#${node.getAttribute?.("id") ?? ""}`;
  if (node.nodeName === "FORM") return `${name} ${keyOf(node)}`;
  return name;
}

const precedes = (a, b) => a.compareDocumentPosition(b) & Node.DOCUMENT_POSITION_FOLLOWING;

export function morph(old, fresh) {
  if (old.nodeType !== Node.ELEMENT_NODE) {
    if (old.data !== fresh.data) old.data = fresh.data;
    return;
  }
  if (old.hasAttribute("aria-busy") || old.isEqualNode(fresh)) return;
  morphAttributes(old, fresh);
  morphChildren(old, fresh);
}

function morphAttributes(old, fresh) {
  for (const name of old.getAttributeNames()) {
    if (!fresh.hasAttribute(name) && !LOCAL_ATTRIBUTES.includes(name)) old.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (old.getAttribute(name) !== value && !LOCAL_ATTRIBUTES.includes(name)) old.setAttribute(name, value);
  }
}

function morphChildren(old, fresh) {
  const unused = new Map();
  for (const child of old.childNodes) {
    if (child.hasAttribute?.("data-local")) continue;
    if (!unused.has(identity(child))) unused.set(identity(child), []);
    unused.get(identity(child)).push(child);
  }
  const children = [...fresh.childNodes].map((child) => {
    const match = unused.get(identity(child))?.shift();
    if (match) morph(match, child);
    return match ?? child;
  });
  for (const child of [...unused.values()].flat()) {
    if (child.matches?.(".question[aria-busy]")) continue;
    if (child.matches?.(".question") && inUse(child)) child.classList.add("stale");
    else child.remove();
  }
  // Place the children from last to first. The child that has the focus stays put, since moving it would blur it.
  let next = null;
  for (const child of children.reverse()) {
    const placed = child.parentNode === old && (!next || precedes(child, next));
    if (!placed && !child.contains(document.activeElement)) old.insertBefore(child, next);
    next = child;
  }
}
