// Lists what is wrong with the open page on a phone, with every folded part unfolded.
() => {
  const WIDTH = 390;
  const FINGER = 43.5;
  const faults = new Set();
  const all = (selector) => [...document.querySelectorAll(selector)].filter((element) => element.checkVisibility());
  const name = (element) => `<${element.localName}> ${(element.textContent || element.name).trim().slice(0, 40)}`;
  for (const details of document.querySelectorAll("details")) details.open = true;

  if (document.documentElement.scrollWidth > WIDTH) faults.add("the page scrolls sideways");
  // Only code, and a table in somebody's markdown, may scroll sideways within its own box.
  const mayScroll = "pre, pre *, textarea, input, select, .visually-hidden, .prose:not(.stacked) table";
  for (const element of all(`main *:not(${mayScroll})`)) {
    const scrolls = getComputedStyle(element).overflowX === "auto" && element.scrollWidth > element.clientWidth + 1;
    const isCutOff = element.matches("table") && element.getBoundingClientRect().right > WIDTH;
    if (scrolls || isCutOff) faults.add(`${name(element)} is wider than the screen`);
  }

  // A link within a sentence is as tall as its line.
  const hasText = (node) => node.nodeType === Node.TEXT_NODE && /\w\w/.test(node.data);
  const isInSentence = (element) =>
    element.localName === "a" && (element.closest(".prose") || (element.closest("p") && [...element.parentNode.childNodes].some(hasText)));
  const controls = all("a[href]:not(.skip), button, input:not([type=hidden]), select, textarea, summary");
  for (const control of controls.filter((each) => !isInSentence(each))) {
    const box = (control.closest("label") ?? control).getBoundingClientRect();
    if (box.width < FINGER || box.height < FINGER) faults.add(`${name(control)} is ${Math.round(box.width)} by ${Math.round(box.height)}`);
    if (box.left < 0 || box.right > WIDTH) faults.add(`${name(control)} is off screen`);
  }

  scrollTo(0, document.documentElement.scrollHeight);
  const bar = document.querySelector(".top nav").getBoundingClientRect().top;
  for (const element of all("main > *, .toast")) {
    if (element.getBoundingClientRect().bottom > bar) faults.add(`${name(element)} is under the bottom bar`);
  }
  return [...faults];
}
