// Keeps a tap that was meant for one thing from acting on another, when the page has changed under it.
import { $, all, button, local } from "./page.js";

const MOVED_MS = 600;
const REPLACED_MS = 2000;
const CHANGED = "This has changed since you last saw it. Read it again before you decide.";

const timers = new WeakMap();

function ignoreTaps(form, milliseconds) {
  form.style.pointerEvents = "none";
  clearTimeout(timers.get(form));
  timers.set(form, setTimeout(() => form.removeAttribute("style"), milliseconds));
}

function positionOf(form) {
  const { left, top } = form.getBoundingClientRect();
  return `${Math.round(left)} ${Math.round(top)}`;
}

const positions = () => new Map(all('form[method="post"]').map((form) => [form, positionOf(form)]));

/** Change the page. A form that moves or appears ignores taps for a moment, since they were aimed at another. */
export function changePage(apply) {
  const before = positions();
  apply();
  const vacated = [...before].filter(([form]) => !form.isConnected).map(([, position]) => position);
  for (const [form, position] of positions()) {
    if (!before.has(form) && vacated.includes(position)) {
      form.style.opacity = 0.5;
      ignoreTaps(form, REPLACED_MS);
    } else if (before.get(form) !== position && !form.style.opacity) {
      ignoreTaps(form, MOVED_MS);
    }
  }
}

// For each task, the approval that the user has seen. One that was read on the task's own page is remembered on the
// way back to the board, whose card shows no diff.
const seen = new Map();
const isBoard = location.pathname === "/";

function inSession(use) {
  try {
    return use(sessionStorage);
  } catch {
    return null; // The storage is turned off.
  }
}

function markSeen({ task, question }) {
  seen.set(task, question);
  if (!isBoard) inSession((storage) => storage.setItem(`seen ${task}`, question));
}

/** The user has acted on a task's card, and so expects its next one to differ. */
export function forgetSeen(task) {
  seen.delete(task);
  inSession((storage) => storage.removeItem(`seen ${task}`));
}

function lastSeen(task) {
  if (seen.has(task) || !isBoard) return seen.get(task);
  return inSession((storage) => storage.getItem(`seen ${task}`));
}

function setLocked(card, isLocked) {
  for (const option of all(".option", card)) option.disabled = isLocked;
}

function acknowledge(card) {
  forgetSeen(card.dataset.task);
  markSeen(card.dataset);
  changePage(() => card.querySelector(".changed").remove());
  setLocked(card, false);
  $("#main").focus({ preventScroll: true });
}

/** Lock the buttons of each approval that is not the one that the user saw, until they say that they have noticed. */
export function lockChangedCards() {
  for (const card of all(".question[data-approves]:not(.stale, [aria-busy])")) {
    const { task, question } = card.dataset;
    if ((lastSeen(task) ?? question) === question) {
      markSeen(card.dataset);
      continue;
    }
    setLocked(card, true);
    if (card.querySelector(".changed")) continue;
    const unlock = button("Review this version", () => acknowledge(card));
    card.prepend(local("div", { className: "notice changed", role: "status" }, CHANGED, unlock));
  }
}
