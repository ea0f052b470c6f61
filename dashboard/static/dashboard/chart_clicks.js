// A click on a point opens the address in its `customdata`.

import { wasDragged } from "./chart_zoom.js";

const isSideways = (point) => point.data.orientation === "h";
const amountOf = (point) => (isSideways(point) ? point.x : point.y);
const hasLink = (point) => typeof point?.customdata === "string" && point.customdata !== "";

export function openClicked(chart, { points, event }) {
  if (wasDragged() || event.button) return;
  const point = points.length === 1 ? points[0] : pointMeant(points, amountAt(chart, points[0], event));
  if (hasLink(point)) location.href = point.customdata;
}

// Where the hover shows every series of an interval, Plotly reports them all for a click.
function pointMeant(points, clicked) {
  const linked = points.filter(hasLink);
  const segments = points.filter((point) => point.data.type === "bar" && amountOf(point));
  if (!segments.length) return least(linked, (point) => Math.abs(amountOf(point) - clicked));
  // A segment without a link, such as "the rest", must not open its neighbour's.
  return segmentAt(segments, clicked) ?? least(linked, (point) => -Math.abs(amountOf(point)));
}

function least(points, measure) {
  return [...points].sort((a, b) => measure(a) - measure(b))[0];
}

function segmentAt(segments, clicked) {
  // Amounts under zero have a stack of their own.
  const stack = segments.filter((segment) => Math.sign(amountOf(segment)) === Math.sign(clicked));
  stack.sort((a, b) => a.curveNumber - b.curveNumber);
  let stacked = 0;
  for (const segment of stack) {
    stacked += Math.abs(amountOf(segment));
    if (Math.abs(clicked) <= stacked) return segment;
  }
  return undefined;
}

// On the main axis, since marks have one of their own.
function amountAt(chart, point, event) {
  const { clientX, clientY } = event.changedTouches?.[0] ?? event;
  const area = chart.querySelector(".nsewdrag").getBoundingClientRect();
  const { xaxis, yaxis } = chart._fullLayout;
  return isSideways(point) ? xaxis.p2c(clientX - area.left) : yaxis.p2c(clientY - area.top);
}
