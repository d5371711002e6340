// Keeps what is typed into any form, in the browser's storage, until the server accepts it or the user discards it.
import { all } from "./page.js";

const PREFIX = "draft ";
const FORMS = 'form[method="post"]';
const FIELDS = "textarea, select, input:not([type=hidden], [type=password], [type=file])";
// These hidden fields tell apart forms that have the same action.
const ADDRESSES = ["to", "question_id"];

/** Each form's draft, by its key. The page works from this copy, so it needs no storage until it is closed. */
export const drafts = new Map();
let hasStorageFailed = false; // It may be full, or turned off.

export function keyOf(form) {
  const addresses = ADDRESSES.map((name) => form.querySelector(`input[type=hidden][name=${name}]`)?.value ?? "");
  return [form.getAttribute("action"), ...addresses].join(" ");
}

export const formsWith = (key) => all(FORMS).filter((form) => keyOf(form) === key);
const isTickable = (field) => field.type === "checkbox";
const isText = (field) => !isTickable(field) && !field.matches("select");

function nameOf(field) {
  if (isTickable(field)) return `${field.name}=${field.value}`;
  return field.name;
}

function read(field) {
  if (isTickable(field)) return field.checked;
  if (field.matches("select")) return [...field.selectedOptions].map((option) => option.value);
  return field.value;
}

function write(field, value) {
  if (isTickable(field)) field.checked = value;
  else if (field.matches("select")) for (const option of field.options) option.selected = value.includes(option.value);
  else field.value = value;
}

/** All the text in a draft, without its ticks and choices. */
export function textOf(draft) {
  const texts = Object.values(draft?.values ?? {}).filter((value) => typeof value === "string");
  return texts.join("\n\n").trim();
}

/** Save a form's draft. Without a draft, delete the one that it has. */
export function store(key, draft) {
  if (draft) drafts.set(key, draft);
  else drafts.delete(key);
  try {
    if (draft) localStorage.setItem(PREFIX + key, JSON.stringify(draft));
    else localStorage.removeItem(PREFIX + key);
  } catch {
    hasStorageFailed = true;
  }
}

export function discard(key) {
  store(key, null);
  for (const form of formsWith(key)) form.reset();
}

/** Note where a draft was typed and what it answers, so that it can be shown after its form has gone. */
function newDraft(form) {
  const card = form.closest(".question");
  const pinned = all("[data-pinned]", form).map((field) => [field.name, field.value]);
  return { values: {}, pinned: Object.fromEntries(pinned), page: location.pathname, ...card?.dataset };
}

export function remember(field) {
  if (!field.matches(FIELDS) || !field.name || !field.form?.matches(FORMS)) return;
  const key = keyOf(field.form);
  const draft = drafts.get(key) ?? newDraft(field.form);
  if (isText(field) && field.value === field.defaultValue) delete draft.values[nameOf(field)];
  else draft.values[nameOf(field)] = read(field);
  if (Object.keys(draft.values).length) store(key, draft);
  else store(key, null);
}

/** Make every form show its draft, and no other text. A browser may have put back text that was sent long ago. */
export function restoreDrafts() {
  for (const form of all(FORMS)) {
    const draft = drafts.get(keyOf(form));
    for (const field of all(FIELDS, form)) {
      const value = draft?.values[nameOf(field)];
      if (value === undefined) {
        if (isText(field) && field.value !== field.defaultValue) field.value = field.defaultValue;
      } else if (String(value) !== String(read(field))) {
        write(field, value);
        unfold(field);
      }
    }
    for (const field of all("[data-pinned]", form)) field.value = draft?.pinned[field.name] ?? field.value;
  }
}

function unfold(element) {
  const details = element.parentElement.closest("details");
  if (!details) return;
  details.open = true;
  unfold(details);
}

function load() {
  if (hasStorageFailed) return; // The drafts in memory are newer.
  try {
    const names = Object.keys(localStorage).filter((name) => name.startsWith(PREFIX));
    drafts.clear();
    for (const name of names) drafts.set(name.slice(PREFIX.length), JSON.parse(localStorage.getItem(name)));
  } catch {
    hasStorageFailed = true;
  }
}

export function startDrafts() {
  load();
  for (const field of window.early.typedInto) remember(field);
  restoreDrafts();
  document.addEventListener("input", (event) => remember(event.target));
  addEventListener("beforeunload", (event) => {
    if (hasStorageFailed && drafts.size) event.preventDefault(); // The browser then asks before it leaves the page.
  });
  // Another tab, or a later page of this one, may have changed a draft or sent it.
  for (const name of ["storage", "pageshow"]) {
    addEventListener(name, () => {
      load();
      restoreDrafts();
    });
  }
}
