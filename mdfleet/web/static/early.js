// Notes what the user does while the other scripts are on their way, so that they can catch up with it.
// This is not a module, because a module runs only after the page may have been shown.
window.early = { typedInto: new Set(), submit: null };

{
  const isEarly = () => !document.body.classList.contains("started");

  addEventListener("beforeinput", (event) => {
    if (isEarly()) early.typedInto.add(event.target);
  });

  addEventListener("submit", (event) => {
    if (!isEarly() || event.target.getAttribute("method") !== "post") return;
    event.preventDefault(); // The browser would post the form itself, and leave the page for the API's error.
    early.submit = { form: event.target, submitter: event.submitter };
  });
}
