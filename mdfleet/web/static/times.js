// Shows each <time> in the viewer's time zone and language. The server writes its own zone, and names it.

const CLOCK = { hour: "numeric", minute: "2-digit" };
const DAY = { weekday: "short", day: "numeric", month: "short" };

function short(date) {
  const now = new Date();
  if (date.toDateString() === now.toDateString()) return date.toLocaleString([], CLOCK);
  if (date.getFullYear() === now.getFullYear()) return date.toLocaleString([], { ...DAY, ...CLOCK });
  return date.toLocaleString([], { ...DAY, year: "numeric", ...CLOCK });
}

export function localizeTimes(page) {
  for (const element of page.querySelectorAll("time[datetime]")) {
    const date = new Date(element.dateTime);
    element.textContent = short(date);
    element.title = date.toLocaleString([], { dateStyle: "full", timeStyle: "long" });
  }
}
