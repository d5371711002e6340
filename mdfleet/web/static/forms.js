// Sends forms to the JSON API: once each, showing that a request is under way, and what went wrong.
import { bodyOf } from "./body.js";
import { discard, drafts, keyOf, store } from "./drafts.js";
import { changePage, forgetSeen } from "./guards.js";
import { refresh } from "./live.js";
import { $, all, button, capitalize, local, toast } from "./page.js";

const NO_REPLY = "The dashboard did not answer. Try again: nothing is done twice.";
const SIGNED_OUT = "Not sent, since the token has changed. Reload the page to sign in. What you typed is kept.";
const CHANGED_WHILE_LOADING = "Not sent, since the form changed as the page loaded. Read it, and send it again.";
const ERROR_SECONDS = 8;
const EFFECT_SECONDS = 5;

/** The forms of one card share its text box, so they are sent, locked and cleared together. */
const scopeOf = (form) => form.closest(".question") ?? form;
const draftKeyOf = (form) => keyOf(scopeOf(form).querySelector("form.reply") ?? form);

/** Show that a request is under way, and return the function that ends that. */
function showBusy(scope) {
  const buttons = all("button:enabled", scope);
  const boxes = all("textarea:read-write, input:read-write", scope);
  const status = local("span", { className: "sending", role: "status" }, "Sending…");
  const setBusy = (isBusy) => {
    for (const each of buttons) each.disabled = isBusy;
    for (const each of boxes) each.readOnly = isBusy;
  };
  scope.setAttribute("aria-busy", "true");
  scope.append(status);
  setBusy(true);
  return () => {
    scope.removeAttribute("aria-busy");
    status.remove();
    setBusy(false);
  };
}

/** The server acts once on each key. A draft keeps its key, even over a reload, until a reply has come. */
function idempotencyKey(draftKey) {
  const fresh = crypto.getRandomValues(new Uint32Array(4)).join("-");
  const draft = drafts.get(draftKey);
  if (!draft) return fresh;
  store(draftKey, { request: fresh, ...draft });
  return drafts.get(draftKey).request;
}

function forgetIdempotencyKey(draftKey) {
  const draft = drafts.get(draftKey);
  if (!draft) return;
  delete draft.request;
  store(draftKey, draft);
}

/** Return the `result` or the `error` of a request. */
async function post(action, body, draftKey) {
  const headers = { "Content-Type": "application/json", "Idempotency-Key": idempotencyKey(draftKey) };
  try {
    const options = { method: "POST", headers, body: JSON.stringify(await body), signal: AbortSignal.timeout(120000) };
    const response = await fetch(action, options);
    if (response.status === 401) return { error: SIGNED_OUT };
    const result = await response.json();
    if (response.ok) return { result };
    forgetIdempotencyKey(draftKey);
    return { error: capitalize(result.error) };
  } catch {
    return { error: NO_REPLY };
  }
}

/** A button beside a text box sends the text too, as the field that `data-text-as` names. */
async function withTextBeside(form, body) {
  const text = scopeOf(form).querySelector("textarea")?.value.trim();
  if (!form.dataset.textAs || !text) return body;
  return { ...(await body), [form.dataset.textAs]: text };
}

function actionOf(form) {
  const hasText = scopeOf(form).querySelector("textarea")?.value.trim();
  if (hasText && form.dataset.actionWithText) return form.dataset.actionWithText;
  return form.getAttribute("action");
}

async function send(form, submitter) {
  const scope = scopeOf(form);
  const settings = form.dataset;
  if (scope.hasAttribute("aria-busy") || (settings.confirm && !confirm(settings.confirm))) return;
  const draftKey = draftKeyOf(form);
  const body = withTextBeside(form, bodyOf(form, submitter)); // A button that is disabled is left out, so this is first.
  scope.querySelector(".error")?.remove();
  const endBusy = showBusy(scope);
  const { result, error } = await post(actionOf(form), body, draftKey);
  if (error) {
    endBusy();
    await showError(form, error);
    return;
  }

  discard(draftKey);
  form.reset();
  if (settings.then === "task") {
    addEventListener("pagehide", endBusy, { once: true });
    location.assign(`/tasks/${encodeURIComponent(result.id)}`);
    return;
  }
  if (result?.effect) toast(result.effect, EFFECT_SECONDS);
  else toast(settings.toast ?? "Sent");
  if (scope !== form) removeCard(scope);
  endBusy();
  refresh(true);
}

function removeCard(card) {
  forgetSeen(card.dataset.task);
  if (card.contains(document.activeElement)) $("#main").focus({ preventScroll: true });
  changePage(() => card.remove());
}

/** Show an error under its form. If there is no room there, or the form goes away, show it over the page. */
async function showError(form, text) {
  const line = local("p", { className: "error", role: "alert" }, text);
  if (form.querySelector("[data-pinned]") && drafts.has(keyOf(form))) {
    line.append(button("Discard my text", () => startAgain(form, line)));
  }
  if (!form.closest("header")) scopeOf(form).append(line);
  line.scrollIntoView({ block: "center" });
  if (line.isConnected) await refresh(true);
  if (line.isConnected) line.scrollIntoView({ block: "nearest" });
  else toast(text, ERROR_SECONDS);
}

function startAgain(form, line) {
  discard(keyOf(form));
  line.remove();
  refresh(true);
}

function stateOf(form) {
  const fields = all("[name]:not([type=file])", scopeOf(form));
  return JSON.stringify(fields.map((field) => [field.value, field.checked, field.disabled]));
}

/**
 * Return the function that sends the form that was submitted before the scripts started, if one was.
 * Starting may put a draft into that form, or lock its buttons. The user has not seen that, so it is then not sent.
 */
export function holdEarlySubmit() {
  if (!window.early.submit) return () => {};
  const { form, submitter } = window.early.submit;
  const seen = stateOf(form);
  return () => {
    if (stateOf(form) === seen) form.requestSubmit(submitter);
    else toast(CHANGED_WHILE_LOADING, ERROR_SECONDS);
  };
}

export function startForms() {
  document.addEventListener("submit", (event) => {
    if (event.target.getAttribute("method") !== "post") return;
    event.preventDefault();
    send(event.target, event.submitter);
  });
}
