// Dragging across a chart over time opens the same page for those intervals.

// In pixels. A hand that moves less than this meant to click.
const SHORTEST_DRAG = 8;
const intervalsOf = new WeakMap();
// The press that is under way, on any chart.
let press = null;
let lastPressMoved = false;

// Plotly takes the end of a drag or of a scroll for a click.
export const wasDragged = () => lastPressMoved;

// `intervals` is from Timeline.figure, and is undefined for a chart that is not over time.
export function watchDrags(chart, intervals) {
  intervalsOf.set(chart, intervals);
  chart.classList.toggle("zooms", Boolean(intervals?.x.length));
}

function begin(event) {
  cancel(); // a second finger pinches
  const chart = event.target.closest(".chart");
  if (!chart || !event.isPrimary || event.button || !event.target.matches(".nsewdrag")) return;
  lastPressMoved = false;
  const area = event.target.getBoundingClientRect();
  press = { chart, area, x: event.clientX, y: event.clientY };
  if (!chart.matches(".zooms")) return;
  const { x, edges } = intervalsOf.get(chart);
  // Plotly has no public way from a value to its pixel.
  const middles = x.map((place) => area.left + chart._fullLayout.xaxis.d2p(place));
  Object.assign(press, { middles, edges });
}

function move(event) {
  if (!press) return;
  const across = Math.abs(event.clientX - press.x);
  if (Math.max(across, Math.abs(event.clientY - press.y)) >= SHORTEST_DRAG) lastPressMoved = true;
  if (!press.middles) return;
  press.chosen = across >= SHORTEST_DRAG ? intervalsBetween(press.x, event.clientX) : null;
  drawBand();
}

function intervalsBetween(oneEnd, otherEnd) {
  const nearest = (pixel) => {
    const distances = press.middles.map((middle) => Math.abs(middle - pixel));
    return distances.indexOf(distances.reduce((least, distance) => Math.min(least, distance)));
  };
  return { first: nearest(Math.min(oneEnd, otherEnd)), last: nearest(Math.max(oneEnd, otherEnd)) };
}

function drawBand() {
  const { chart, area, middles, chosen } = press;
  press.band?.remove();
  if (!chosen) return;
  const halfStep = middles.length > 1 ? (middles[1] - middles[0]) / 2 : area.width / 2;
  const left = Math.max(middles[chosen.first] - halfStep, area.left);
  const right = Math.min(middles[chosen.last] + halfStep, area.right);
  const corner = chart.getBoundingClientRect();
  press.band = document.createElement("div");
  press.band.className = "band";
  Object.assign(press.band.style, {
    left: `${left - corner.left}px`,
    width: `${right - left}px`,
    top: `${chart.querySelector(".nsewdrag").getBoundingClientRect().top - corner.top}px`,
    height: `${area.height}px`,
  });
  chart.append(press.band);
}

function finish() {
  if (press?.chosen) zoom(press.edges[press.chosen.first], press.edges[press.chosen.last + 1]);
  end();
}

function cancel() {
  if (press) lastPressMoved = true;
  end();
}

function end() {
  press?.band?.remove();
  press = null;
}

function zoom(from, to) {
  const address = new URL(location.href);
  const query = address.searchParams;
  if (query.get("from") === from && query.get("to") === to) return;
  query.delete("range");
  query.delete("through");
  query.set("from", from);
  query.set("to", to);
  location.assign(address);
}

addEventListener("pointerdown", begin);
addEventListener("pointermove", move);
addEventListener("pointerup", finish);
// The browser has taken a swipe for scrolling.
addEventListener("pointercancel", cancel);
addEventListener("keydown", (event) => {
  if (event.key === "Escape") cancel();
});

// A refresh would move the chart under the pointer. The next poll brings the same news.
document.addEventListener("htmx:beforeSwap", (event) => {
  if (press && event.detail.target.contains(press.chart)) event.detail.shouldSwap = false;
});
