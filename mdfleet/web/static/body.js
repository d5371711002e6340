// Turns a form into the JSON body of its request.
import { encode, filesOf } from "./files.js";
import { all } from "./page.js";

/**
 * Empty fields are left out. A field with `data-json` holds JSON, and those with `data-list` make a list together.
 * A ticked box without a value is `true`.
 */
export async function bodyOf(form, submitter) {
  const body = {};
  for (const [name, value] of new FormData(form, submitter)) {
    const field = form.querySelector(`[name="${name}"]`);
    if (!value || field.type === "file") continue;
    if (field.matches("[data-json]")) body[name] = JSON.parse(value);
    else if (field.matches("[data-list]")) body[name] = [...(body[name] ?? []), value];
    else if (field.matches("[type=checkbox]:not([value])")) body[name] = true;
    else body[name] = value;
  }
  for (const field of all("input[type=file]", form)) {
    body[field.name] = await Promise.all(filesOf(field).map(encode));
  }
  return body;
}
