// Shows text that was typed for a question or a form that has since changed or gone.
import { discard, drafts, formsWith, keyOf, remember, textOf } from "./drafts.js";
import { $, all, button, local } from "./page.js";

const NOT_SENT = "Not sent. What you typed this for has changed, or is no longer on this page.";
const MAYBE_SENT = "This may have been sent, but no reply came. The task's text shows whether it arrived.";
const rebuilt = new Map(); // The cards that were made here, by the key of their draft.

/** An answer is shown on the board and on its task's pages. Other text is shown where it was typed. */
function belongsHere(draft) {
  const path = location.pathname;
  if (draft.url && (path === "/" || `${path}/`.startsWith(`${draft.url}/`))) return true;
  return path === draft.page;
}

function currentBox(task) {
  const card = all(".question:not(.stale)").find((each) => each.dataset.task === task);
  return card?.querySelector("textarea");
}

function drop(card, key) {
  discard(key);
  card.remove();
  rebuilt.delete(key);
}

function moveText(card, key) {
  const draft = drafts.get(key);
  const box = currentBox(draft?.task);
  if (!box) return;
  box.value = [box.value, textOf(draft)].filter(Boolean).join("\n\n");
  remember(box);
  drop(card, key);
  box.focus();
}

function addButtons(card, key) {
  if (!card.querySelector(".unsent-buttons")) {
    const move = button("Use for the new question", () => moveText(card, key));
    const remove = button("Discard", () => drop(card, key));
    card.prepend(local("p", { className: "notice unsent-notice" }));
    card.append(local("div", { className: "options unsent-buttons" }, move, remove));
  }
  const draft = drafts.get(key);
  card.querySelector(".unsent-notice").textContent = draft?.request ? MAYBE_SENT : NOT_SENT;
  card.querySelector(".unsent-buttons button").hidden = !currentBox(draft?.task);
}

function rebuild(draft) {
  const card = local("article", { className: "card question stale" });
  if (draft.url) card.append(local("a", { href: draft.url }, draft.about));
  card.append(local("textarea", { readOnly: true, value: textOf(draft), ariaLabel: "Your unsent text" }));
  $("main").prepend(card);
  return card;
}

export function showUnsent() {
  for (const element of all(".question:not(.stale) > :is(.unsent-notice, .unsent-buttons)")) element.remove();
  for (const form of all(".stale form.reply")) addButtons(form.closest(".stale"), keyOf(form));

  const isHomeless = (key) => textOf(drafts.get(key)) && !formsWith(key).length;
  for (const [key, card] of rebuilt) {
    if (isHomeless(key)) continue;
    card.remove();
    rebuilt.delete(key);
  }
  for (const [key, draft] of drafts) {
    if (!isHomeless(key) || !belongsHere(draft)) continue;
    if (!rebuilt.has(key)) rebuilt.set(key, rebuild(draft));
    addButtons(rebuilt.get(key), key);
  }
}
