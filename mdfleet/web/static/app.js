// Keeps the page live by fetching it again and changing what differs, and sends forms to the JSON API.
"use strict";

const $ = (selector) => document.querySelector(selector);
const capitalize = (text) => text.replace(/^(the|a|no|that|there) /, (word) => word[0].toUpperCase() + word.slice(1));

// Live updates

/** Whether removing this node would lose text that the user has typed, or is about to type. */
function inUse(node) {
  const fields = node.querySelectorAll?.("textarea") ?? [];
  return [...fields].some((field) => field.value || field === document.activeElement);
}

const key = (node) => `${node.nodeName}#${node.id ?? ""}`;

/** Make `old` look like `fresh`. Fields keep their text and their focus, since neither is an attribute. */
function morph(old, fresh) {
  if (old.nodeType !== Node.ELEMENT_NODE) {
    if (old.data !== fresh.data) old.data = fresh.data;
    return;
  }
  if (old.isEqualNode(fresh)) return;
  for (const name of old.getAttributeNames()) {
    if (!fresh.hasAttribute(name) && name !== "style") old.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
  const unused = new Map();
  for (const child of old.childNodes) {
    if (!unused.has(key(child))) unused.set(key(child), []);
    unused.get(key(child)).push(child);
  }
  const children = [...fresh.childNodes].map((child) => {
    const match = unused.get(key(child))?.shift();
    if (match) morph(match, child);
    return match ?? child;
  });
  for (const child of [...unused.values()].flat()) {
    if (child.matches?.("[data-keep]") && inUse(child)) child.classList.add("stale");
    else if (!child.matches?.(".error")) child.remove();
  }
  // Place the children from last to first. The child that has the focus stays put, since moving it would blur it.
  let next = null;
  for (const child of children.reverse()) {
    const placed = child.parentNode === old && (!next || precedes(child, next));
    if (!placed && !child.contains(document.activeElement)) old.insertBefore(child, next);
    next = child;
  }
}

const precedes = (a, b) => a.compareDocumentPosition(b) & Node.DOCUMENT_POSITION_FOLLOWING;

/** Change the page. A question card that moves ignores taps for a moment, since they were aimed at another card. */
function changePage(apply) {
  const positions = () => new Map([...document.querySelectorAll(".question")].map((card) => [card, card.offsetTop]));
  const before = positions();
  apply();
  for (const [card, top] of positions()) {
    if (before.get(card) === top) continue;
    card.style.pointerEvents = "none";
    setTimeout(() => (card.style.pointerEvents = ""), 600);
  }
}

const atEnd = (log) => log.scrollHeight - log.scrollTop - log.clientHeight < 40;
const toEnd = () => $("[data-follow]")?.scrollTo(0, 1e9);
let timer;
let latestRequest = 0;
let pressed = false;

async function refresh(forced = false) {
  clearTimeout(timer);
  const request = ++latestRequest;
  if (!document.hidden) {
    let problem = "";
    try {
      const response = await fetch(location.href, { signal: AbortSignal.timeout(30000) });
      const page = new DOMParser().parseFromString(await response.text(), "text/html");
      if (request !== latestRequest) return;
      if (response.status === 401) problem = "The token has changed. Open the link that mdfleet serve printed.";
      else if (!response.ok) problem = capitalize(page.querySelector("#failure").textContent);
      else if (forced || (!pressed && getSelection().isCollapsed) || typing()) show(page);
    } catch {
      problem = "The dashboard cannot be reached. Trying again…";
    }
    $("#offline").textContent = problem;
    $("#offline").hidden = !problem;
  }
  if (request === latestRequest) timer = setTimeout(refresh, 1000 * $("#live").dataset.every);
}

const typing = () => !pressed && document.activeElement.matches("input, textarea");

function show(page) {
  const following = !$("[data-follow]") || atEnd($("[data-follow]"));
  changePage(() => morph($("#live"), page.querySelector("#live")));
  document.title = page.title;
  if (following) toEnd();
}

// Forms

let toastTimer;
const sending = new WeakSet();

function toast(text) {
  Object.assign($("#toast"), { textContent: text, hidden: false });
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => ($("#toast").hidden = true), 3000);
}

function showError(form, text) {
  const container = form.closest("[data-keep], .fields");
  if (!container || !(container.matches(".fields") || inUse(container))) return toast(text);
  const line = Object.assign(document.createElement("p"), { className: "error", role: "alert", textContent: text });
  container.append(line);
}

async function send(form, submitter) {
  const { confirm: question, toast: confirmation, then } = form.dataset;
  const body = Object.fromEntries([...new FormData(form, submitter)].filter(([, value]) => value));
  const action = form.action; // Read this now, because a live update may change it.
  if (sending.has(form) || (question && !confirm(question))) return;
  sending.add(form);
  const card = form.closest("[data-keep]");
  (card ?? form).querySelector(".error")?.remove();
  try {
    const headers = { "Content-Type": "application/json" };
    const response = await fetch(action, { method: "POST", headers, body: JSON.stringify(body) });
    const result = await response.json();
    if (!response.ok) showError(form, capitalize(result.error));
    else if (then) return location.assign(then === "task" ? `/tasks/${encodeURIComponent(result.id)}` : then);
    else {
      if (card?.contains(document.activeElement)) $("#main").focus({ preventScroll: true });
      changePage(() => card?.remove());
      toast(confirmation);
    }
  } catch {
    showError(form, "The dashboard did not answer. Try again.");
  } finally {
    sending.delete(form);
  }
  refresh(true);
}

document.addEventListener("submit", (event) => {
  if (event.target.method !== "post") return;
  event.preventDefault();
  send(event.target, event.submitter);
});

// Keys

const SHORTCUTS = { b: "/", t: "/tasks", l: "/lanes", u: "/usage", r: "/report", n: "/add" };

document.addEventListener("keydown", (event) => {
  const { target } = event;
  if (target.matches("input, textarea, select")) {
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) target.form.requestSubmit();
    if (event.key === "Escape") target.blur();
  } else if (event.altKey || event.ctrlKey || event.metaKey) {
    return;
  } else if (event.key === "j" || event.key === "k") {
    const links = [...document.querySelectorAll(".question h3 a, .row")];
    const current = links.findIndex((link) => (link.closest(".question") ?? link).contains(target));
    links[Math.max(current + (event.key === "j" ? 1 : -1), 0)]?.focus();
  } else if (SHORTCUTS[event.key] && !inUse(document) && !$("#add")) {
    location.assign(SHORTCUTS[event.key]);
  }
});

if ($("#live")) {
  addEventListener("pointerdown", () => (pressed = true));
  for (const name of ["pointerup", "pointercancel", "contextmenu", "blur"]) addEventListener(name, () => (pressed = false));
  document.addEventListener("visibilitychange", () => refresh());
  timer = setTimeout(refresh, 1000 * $("#live").dataset.every);
  toEnd();
  $(".tabs [aria-current]")?.scrollIntoView({ block: "nearest", inline: "center" });
}
