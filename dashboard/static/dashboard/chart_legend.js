// A legend of buttons that show and hide series. Plotly's own gives each a line on a phone, and takes no keyboard.

const MOST_LINES = 2;
// For each chart, whether the reader has chosen to see a series, by its name.
const choices = new WeakMap();

// Applies the reader's choices to the figure, and returns the legend's height.
export function drawLegend(chart, figure, redraw) {
  if (!choices.has(chart)) choices.set(chart, new Map());
  const chosen = choices.get(chart);
  const traces = figure.data.filter((trace) => trace.name && trace.showlegend !== false);
  const old = chart.querySelector(".key");
  if (!(figure.layout.showlegend ?? traces.length > 1) || !traces.length) {
    old?.remove();
    return 0;
  }

  const legend = document.createElement("div");
  legend.className = "key";
  for (const trace of traces) {
    const isShown = chosen.get(trace.name) ?? trace.visible !== "legendonly";
    trace.visible = isShown;
    const button = buttonFor(trace);
    button.addEventListener("click", () => {
      chosen.set(trace.name, !isShown);
      redraw();
    });
    legend.append(button);
  }

  const focused = [...(old?.children ?? [])].indexOf(document.activeElement);
  const scrolled = old?.scrollLeft ?? 0;
  old?.remove();
  chart.append(legend);
  const lines = new Set([...legend.children].map((button) => button.offsetTop));
  legend.classList.toggle("crowded", lines.size > MOST_LINES);
  legend.scrollLeft = scrolled;
  legend.children[focused]?.focus({ preventScroll: true });
  return legend.offsetHeight;
}

function buttonFor(trace) {
  const swatch = document.createElement("i");
  swatch.style.setProperty("--mark", trace.marker?.color ?? trace.line?.color);
  const direction = trace.marker?.symbol?.match(/-(up|down)$/);
  if (direction) swatch.className = `points-${direction[1]}`;

  const button = document.createElement("button");
  button.type = "button";
  button.title = unescaped(trace.name);
  button.setAttribute("aria-pressed", trace.visible);
  button.append(swatch, button.title);
  return button;
}

// Undoes `label` in charts/figure.py. The result is only ever used as text.
function unescaped(name) {
  const characters = { "&lt;": "<", "&gt;": ">", "&amp;": "&", "&#37;": "%" };
  return name.replace(/&(lt|gt|amp|#37);/g, (entity) => characters[entity]);
}
