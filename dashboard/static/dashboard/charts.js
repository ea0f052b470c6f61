// Draws each .chart from the JSON that follows it, in the colours of the current theme.

import { openClicked } from "./chart_clicks.js";
import { drawLegend } from "./chart_legend.js";
import { watchDrags } from "./chart_zoom.js";

function themed(key, value) {
  const variable = /color|^\d+$/.test(key) && typeof value === "string" && value.match(/^var\((--[\w-]+)\)$/);
  return variable ? getComputedStyle(document.documentElement).getPropertyValue(variable[1]).trim() : value;
}

const AXIS = { automargin: true, fixedrange: true, gridcolor: "var(--line)" };
const LAYOUT = {
  margin: { l: 8, r: 8, t: 8, b: 8 },
  paper_bgcolor: "rgba(0,0,0,0)",
  plot_bgcolor: "rgba(0,0,0,0)",
  font: { family: "system-ui, sans-serif", size: 12, color: "var(--muted)" },
  hovermode: "x unified",
  hoverlabel: { bgcolor: "var(--card)", bordercolor: "var(--line)", font: { color: "var(--ink)" }, namelength: -1 },
  legend: { traceorder: "normal" },
  bargap: 0.25,
  // Plotly's own dragging would stop a finger from scrolling the page.
  dragmode: false,
  xaxis: { ...AXIS, showgrid: false, zeroline: false, ticklabelstandoff: 8 },
  yaxis: { ...AXIS, zerolinecolor: "var(--line)", ticklabelstandoff: 6 },
};
const CONFIG = { displayModeBar: false, showSendToCloud: false };
const PIXELS_PER_TICK = 64;

function layoutOf(figure, chart) {
  const base = JSON.parse(JSON.stringify(LAYOUT), themed);
  const layout = { ...base, ...figure.layout, showlegend: false };
  for (const part of ["xaxis", "yaxis", "margin"]) layout[part] = { ...base[part], ...figure.layout[part] };
  if (figure.intervals) {
    // Ticks closer than the intervals would repeat a label.
    const fitting = Math.floor(chart.clientWidth / PIXELS_PER_TICK);
    layout.xaxis.nticks = Math.min(fitting + 1, figure.intervals.x.length - 1);
  }
  return layout;
}

async function draw(chart) {
  const figure = JSON.parse(chart.nextElementSibling.textContent, themed);
  const layout = layoutOf(figure, chart);
  layout.margin.t += drawLegend(chart, figure, () => draw(chart));
  await Plotly.react(chart, figure.data, layout, CONFIG);
  watchDrags(chart, figure.intervals);
  chart.removeAllListeners("plotly_click");
  chart.on("plotly_click", (click) => openClicked(chart, click));
}

function drawAll() {
  for (const chart of document.querySelectorAll(".chart")) draw(chart);
}

function drawAfresh() {
  for (const chart of document.querySelectorAll(".chart")) Plotly.purge(chart);
  drawAll();
}

drawAll();
document.addEventListener("htmx:afterSettle", drawAll);

// A new width needs other ticks, and may wrap the legend.
let width = innerWidth;
addEventListener("resize", () => {
  if (width === innerWidth) return;
  width = innerWidth;
  drawAfresh();
});
// On paper a chart has the page's width and the light theme.
matchMedia("print").addEventListener("change", drawAfresh);
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", drawAll);
