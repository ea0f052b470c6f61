// Draws each .chart from the JSON that follows it, in the colours of the current theme.

function themed(key, value) {
  const variable = /color|^\d$/.test(key) && typeof value === "string" && value.match(/^var\((--[\w-]+)\)$/);
  return variable ? getComputedStyle(document.documentElement).getPropertyValue(variable[1]).trim() : value;
}

const LAYOUT = {
  margin: { l: 8, r: 8, t: 8, b: 8 },
  paper_bgcolor: "rgba(0,0,0,0)",
  plot_bgcolor: "rgba(0,0,0,0)",
  font: { family: "system-ui, sans-serif", size: 12, color: "var(--muted)" },
  hovermode: "x unified",
  hoverlabel: { bgcolor: "var(--card)", bordercolor: "var(--line)", font: { color: "var(--ink)" }, namelength: -1 },
  legend: { orientation: "h", x: 0, y: 1, yanchor: "bottom", traceorder: "normal", itemwidth: 30, font: { size: 11 } },
  bargap: 0.25,
  uirevision: "kept",
  xaxis: { automargin: true, fixedrange: true, showgrid: false, zeroline: false, gridcolor: "var(--line)", ticklabelstandoff: 5 },
  yaxis: { automargin: true, fixedrange: true, gridcolor: "var(--line)", zerolinecolor: "var(--line)", ticklabelstandoff: 6 },
};
const CONFIG = { displayModeBar: false, showSendToCloud: false };

async function draw(chart) {
  const { data, layout } = JSON.parse(chart.nextElementSibling.textContent, themed);
  const base = JSON.parse(JSON.stringify(LAYOUT), themed);
  const merged = ["xaxis", "yaxis", "margin"].map((part) => [part, { ...base[part], ...layout[part] }]);
  await Plotly.react(chart, data, { ...base, ...layout, ...Object.fromEntries(merged) }, CONFIG);
  chart.removeAllListeners("plotly_click");
  chart.on("plotly_click", ({ points }) => {
    const largest = points.filter((point) => point.customdata).sort((a, b) => b.y - a.y)[0];
    if (largest) location.href = largest.customdata;
  });
}

const drawAll = () => document.querySelectorAll(".chart").forEach(draw);
drawAll();
document.addEventListener("htmx:afterSettle", drawAll);

function drawAfresh() {
  document.querySelectorAll(".chart").forEach((chart) => Plotly.purge(chart));
  drawAll();
}

// Plotly does not move a legend that no longer fits, so a new width gets a new drawing.
let width = innerWidth;
addEventListener("resize", () => {
  if (width === innerWidth) return;
  width = innerWidth;
  drawAfresh();
});
// On paper a chart has the page's width and the light theme.
matchMedia("print").addEventListener("change", drawAfresh);
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", drawAll);
