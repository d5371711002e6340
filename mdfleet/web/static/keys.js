// The keyboard's shortcuts.
import { inUse } from "./morph.js";
import { $, all } from "./page.js";

const PAGES = { b: "/", t: "/tasks", e: "/recurring", l: "/lanes", u: "/usage", r: "/report", n: "/add" };
const STEPS = { j: 1, k: -1 };

function moveFocus(from, step) {
  const links = all(".question h3 a, .row");
  const current = links.findIndex((link) => (link.closest(".question") ?? link).contains(from));
  links[Math.max(current + step, 0)]?.focus();
}

function onKey(event) {
  const { target, key } = event;
  if (target.matches("input, textarea, select")) {
    if (key === "Enter" && (event.ctrlKey || event.metaKey)) target.form?.requestSubmit();
    if (key === "Escape") target.blur();
  } else if (event.altKey || event.ctrlKey || event.metaKey) {
    return;
  } else if (STEPS[key]) {
    moveFocus(target, STEPS[key]);
  } else if (PAGES[key] && !inUse(document) && !$("#add")) {
    location.assign(PAGES[key]);
  }
}

export function startKeys() {
  document.addEventListener("keydown", onKey);
}
