// Small helpers for finding and making elements, and for short messages.

export const $ = (selector) => document.querySelector(selector);
export const all = (selector, root = document) => [...root.querySelectorAll(selector)];

/** Make an element that exists only in the browser. Live updates leave it alone. */
export function local(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.dataset.local = "";
  element.append(...children);
  return element;
}

export const button = (label, onclick) => local("button", { type: "button", onclick }, label);

/** Begin an error with a capital, unless its first word may be an id. */
export function capitalize(text) {
  return text.replace(/^(the|a|no|that|there) /, (word) => word[0].toUpperCase() + word.slice(1));
}

let toastTimer;

export function toast(text, seconds = 3) {
  Object.assign($("#toast"), { textContent: text, hidden: false });
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => ($("#toast").hidden = true), 1000 * seconds);
}
