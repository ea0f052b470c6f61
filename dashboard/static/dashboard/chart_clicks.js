// A click on a point opens the address in its `customdata`.

import { wasDragged } from "./chart_zoom.js";

const isSideways = (point) => point.data.orientation === "h";
const amountOf = (point) => (isSideways(point) ? point.x : point.y);

export function openClicked(chart, { points, event }) {
  if (wasDragged() || event.button) return;
  const linked = points.filter((point) => typeof point.customdata === "string" && point.customdata);
  const [largest] = [...linked].sort((a, b) => Math.abs(amountOf(b)) - Math.abs(amountOf(a)));
  // A segment without a link, such as "the rest", must not open its neighbour's.
  const address = (segmentUnder(chart, points, event) ?? largest)?.customdata;
  if (address && typeof address === "string") location.href = address;
}

// Where the hover shows a whole stack, Plotly reports all of its segments for a click.
function segmentUnder(chart, points, event) {
  const segments = points.filter((point) => point.data.type === "bar" && amountOf(point));
  if (segments.length < 2) return undefined;
  segments.sort((a, b) => a.curveNumber - b.curveNumber);
  const clicked = amountAt(chart, segments[0], event);
  // Amounts under zero have a stack of their own.
  let stacked = 0;
  for (const segment of segments) {
    if (Math.sign(amountOf(segment)) !== Math.sign(clicked)) continue;
    stacked += Math.abs(amountOf(segment));
    if (Math.abs(clicked) <= stacked) return segment;
  }
  return undefined;
}

function amountAt(chart, point, event) {
  const { clientX, clientY } = event.changedTouches?.[0] ?? event;
  const area = chart.querySelector(".nsewdrag").getBoundingClientRect();
  return isSideways(point) ? point.xaxis.p2c(clientX - area.left) : point.yaxis.p2c(clientY - area.top);
}
