// Collects the files for a form. Each choice adds to the earlier ones, since a phone's camera gives one at a time.
import { $, button, local } from "./page.js";

const MIB = 2 ** 20;

/** The files that each file field holds. The field itself keeps only the latest choice. */
const chosen = new WeakMap();

export const filesOf = (field) => chosen.get(field) ?? [];

/** A file as the JSON API takes it. */
export function encode(file) {
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve({ name: file.name, data: reader.result.replace(/^data:(.*,)?/, "") });
    reader.onerror = reject;
    reader.readAsDataURL(file);
  });
}

function sizeOf(file) {
  if (file.size < MIB) return `${Math.ceil(file.size / 1024)} KiB`;
  return `${(file.size / MIB).toFixed(1)} MiB`;
}

/** The server would refuse these too, but only after a long upload. */
function whyRefused(field, file, others) {
  const { limit, totalLimit } = field.dataset;
  if (file.size > limit) return `it is ${sizeOf(file)}, and the limit is ${limit / MIB} MiB`;
  const total = others.reduce((sum, other) => sum + other.size, file.size);
  if (total > totalLimit) return `the files would be over the limit of ${totalLimit / MIB} MiB together`;
  return "";
}

function show(field, files, refusals = []) {
  chosen.set(field, files);
  const rows = files.map((file) => {
    const remove = button("Remove", () => show(field, files.filter((other) => other !== file)));
    return local("li", {}, local("span", {}, `${file.name} · ${sizeOf(file)}`), remove);
  });
  const errors = refusals.map((text) => local("li", { className: "error", role: "alert" }, text));
  const list = local("ul", { className: "chosen" }, ...rows, ...errors);
  field.form.querySelector(".chosen")?.remove();
  field.closest("label").after(list);
  errors[0]?.scrollIntoView({ block: "center" });
}

function add(field, added) {
  const files = [...filesOf(field)];
  const refusals = [];
  for (const file of added) {
    const why = whyRefused(field, file, files);
    if (why) refusals.push(`${file.name} is not attached: ${why}.`);
    else files.push(file);
  }
  show(field, files, refusals);
}

export function startFiles() {
  const field = $("input[type=file]");
  if (!field) return;
  const takeChoice = () => {
    add(field, field.files);
    field.value = "";
  };
  takeChoice(); // A file may have been chosen while the page loaded.
  field.addEventListener("change", takeChoice);
  field.form.addEventListener("reset", () => show(field, []));
  field.form.addEventListener("paste", ({ clipboardData }) => {
    // Text that is copied from a document often comes with a picture of itself.
    if (!clipboardData.getData("text/plain")) add(field, clipboardData.files);
  });
}
