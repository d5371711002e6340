// Keeps the page live by fetching it again, and says so whenever it cannot.
import { restoreDrafts } from "./drafts.js";
import { changePage, lockChangedCards } from "./guards.js";
import { morph } from "./morph.js";
import { $, capitalize } from "./page.js";
import { localizeTimes } from "./times.js";
import { showUnsent } from "./unsent.js";

const SELECTED = "Updates are paused while text is selected.";
const SIGNED_OUT = "The token has changed. Open the link that mdfleet serve printed. What you typed is kept.";
const UNREACHABLE = "The dashboard cannot be reached. Trying again…";

let timer;
let latestRequest = 0;
let isPressed = false;
let isFollowing = true; // Only scrolling changes this, since a log also leaves its end when its box shrinks.

const atEnd = (log) => log.scrollHeight - log.scrollTop - log.clientHeight < 40;
const toEnd = () => $("[data-follow]")?.scrollTo(0, 1e9);
const hasSelection = () => !getSelection().isCollapsed && !document.activeElement.matches("input, textarea");

function noteFollowing({ target }) {
  if (target === $("[data-follow]")) isFollowing = atEnd(target);
}

function schedule() {
  timer = setTimeout(refresh, 1000 * $("#live").dataset.every);
}

/** Fetch the page and show it. Unless that is `forced`, a selection or a finger on the page holds it back. */
export async function refresh(forced = false) {
  clearTimeout(timer);
  const request = ++latestRequest;
  if (!document.hidden) {
    const { page, problem } = await fetchPage();
    if (request !== latestRequest) return;
    if (problem) {
      tell(problem);
    } else if (!forced && hasSelection()) {
      tell(SELECTED);
    } else {
      tell("");
      if (forced || !isPressed) show(page);
    }
  }
  schedule();
}

async function fetchPage() {
  try {
    const response = await fetch(location.href, { signal: AbortSignal.timeout(30000) });
    if (response.status === 401) return { problem: SIGNED_OUT };
    const page = new DOMParser().parseFromString(await response.text(), "text/html");
    if (response.ok && page.querySelector("#live")) return { page };
    return { problem: capitalize(page.querySelector("#failure").textContent) };
  } catch {
    return { problem: UNREACHABLE };
  }
}

function tell(problem) {
  Object.assign($("#offline"), { textContent: problem, hidden: !problem });
}

function show(page) {
  localizeTimes(page);
  changePage(() => {
    morph($("#live"), page.querySelector("#live"));
    restoreDrafts();
    showUnsent();
    lockChangedCards();
  });
  document.title = page.title;
  if (isFollowing) toEnd();
}

export function startLiveUpdates() {
  addEventListener("pointerdown", () => (isPressed = true));
  for (const name of ["pointerup", "pointercancel", "contextmenu", "blur"]) {
    addEventListener(name, () => (isPressed = false));
  }
  addEventListener("scroll", noteFollowing, { capture: true });
  document.addEventListener("visibilitychange", () => refresh());
  lockChangedCards();
  schedule();
  toEnd();
}
