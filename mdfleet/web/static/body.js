// Turns a form into the JSON body of its request.

/** Empty fields are left out. A field with `data-json` holds JSON, and a ticked box without a value is `true`. */
export async function bodyOf(form, submitter) {
  const body = {};
  for (const [name, value] of new FormData(form, submitter)) {
    const field = form.querySelector(`[name="${name}"]`);
    if (!value) continue;
    if (field.matches("[data-json]")) body[name] = JSON.parse(value);
    else if (field.matches("[type=checkbox]:not([value])")) body[name] = true;
    else body[name] = value;
  }
  return body;
}
