// Draws a `Chart` of results/charts.py: each panel alone, so that they can flow on a narrow screen.

import { CONFIG, document, element, Plotly } from "data.js";

const SHAPES = [
  "circle",
  "square",
  "triangle-up",
  "diamond",
  "triangle-down",
  "star",
  "cross",
  "x",
];
const SHAPE_SIGNS = [..."●■▲◆▼★✚✖"];
const DASHES = ["dash", "dashdot", "dot"];
const DASH_SIGNS = ["– –", "–·–", "····"];
const MOST_MARKERS = 20;

// Plotly follows a window's size, but not the paper's.
globalThis.matchMedia("print").onchange = () => {
  for (const plot of document.querySelectorAll(".js-plotly-plot")) {
    if (!plot.clientWidth) continue;
    Plotly.relayout(plot, { width: plot.clientWidth, height: plot.clientHeight });
    Object.assign(plot.layout, { width: undefined, height: undefined });
  }
};

/** Plotly reads tags and entities in its text. */
function plain(text) {
  return text.replaceAll("&", "&amp;").replaceAll("<", "&lt;");
}

function wrapped(text) {
  return text.match(/\S.{0,23}(?=\s|$)|\S{24}/g)?.map(plain).join("<br>") ?? "";
}

const TRACES = {
  Line({ x, y, band }, { color, symbol }) {
    const known = y.filter((value) => value !== null).length;
    const size = 6;
    const mode = known > MOST_MARKERS ? "lines" : "lines+markers";
    const line = {
      x,
      y,
      mode,
      connectgaps: true,
      line: { color, width: 2 },
      marker: { symbol, size },
    };
    if (!band) return [line];
    const edge = { x, mode: "lines", line: { width: 0 }, hoverinfo: "skip", hovertemplate: "" };
    const shade = { ...edge, y: band[1], fill: "tonexty", fillcolor: `${color}26` };
    return [{ ...edge, y: band[0] }, shade, line];
  },

  Dots({ x, y, spans, faint }, { color, symbol }) {
    const marker = { color, symbol, size: faint ? 4 : 9, opacity: faint ? 0.45 : 1 };
    if (!spans) return [{ x, y, mode: "markers", marker }];
    const [arrayminus, array] = spans.map((ends) =>
      ends.map((end, n) => Math.abs((end ?? x[n]) - x[n]))
    );
    const customdata = x.map((_, n) => spans.map((ends) => ends[n] ?? x[n]));
    const hovertemplate =
      "%{x:.3~r} (%{customdata[0]:.3~r} to %{customdata[1]:.3~r})<extra></extra>";
    const error_x = { array, arrayminus, color, thickness: 2 };
    return [{ x, y, mode: "markers", marker, error_x, customdata, hovertemplate }];
  },

  Level: () => [],

  Map({ quantity, x, y, values, colours }) {
    const [zmin, zmax] = [colours[0][0], colours.at(-1)[0]];
    const colorscale = colours.map(([value, colour]) => [(value - zmin) / (zmax - zmin), colour]);
    const title = { text: plain(quantity), side: "bottom" };
    const colorbar = {
      title,
      orientation: "h",
      thickness: 10,
      y: -0.35,
      yanchor: "top",
      nticks: 5,
    };
    const hovertemplate = "%{x:.2f}, %{y:.2f}: <b>%{z:.3~f}</b><extra></extra>";
    const scale = { zmin, zmax, colorscale, colorbar };
    return [{ type: "heatmap", x, y, z: values, hoverongaps: false, hovertemplate, ...scale }];
  },
};

function axis({ label, ends, ticks }) {
  const named = {
    tickvals: ticks.map(([at]) => at),
    ticktext: ticks.map(([, text]) => wrapped(text)),
  };
  const title = { text: plain(label), standoff: 6 };
  const range = ends ? { range: [...ends] } : {};
  const look = { automargin: true, zeroline: false, gridcolor: "#e6e9eb", ticklabelstandoff: 4 };
  return { title, ...look, ...range, ...(ticks.length ? named : {}) };
}

export function rule(value, upright, line) {
  const [along, across] = upright ? "yx" : "xy";
  const place = {
    [`${across}0`]: value,
    [`${across}1`]: value,
    [`${along}0`]: 0,
    [`${along}1`]: 1,
  };
  return { type: "line", [`${along}ref`]: "paper", ...place, line };
}

function drawPanel(plot, panel, styles, hidden) {
  const marks = panel.marks.filter((mark) => !hidden.has(mark.label));
  const data = marks.flatMap((mark) => {
    const [color, shape] = styles.get(mark.label) ?? [];
    const name = wrapped(mark.label ?? "");
    const hovertemplate = "%{fullData.name}<br>%{x:,.4~r}: <b>%{y:,.4~r}</b><extra></extra>";
    const traces = TRACES[mark.kind](mark, { color, symbol: SHAPES[shape] });
    return traces.map((trace) => ({ name, hovertemplate, ...trace }));
  });
  const shapes = marks.filter((mark) => mark.kind === "Level").map(({ label, value, upright }) => {
    const [color, , dash] = styles.get(label);
    return rule(value, upright, { color, width: 1.5, dash: DASHES[dash ?? 0] });
  });
  const isMap = marks.some((mark) => mark.kind === "Map");
  const layout = {
    xaxis: axis(panel.x),
    yaxis: { ...axis(panel.y), ...(isMap && { scaleanchor: "x" }) },
    plot_bgcolor: isMap ? "#cccccc" : "#ffffff",
    shapes,
    showlegend: false,
    margin: { l: 10, r: 10, t: 6, b: 10 },
    font: { family: "system-ui, sans-serif", color: "#1c2226" },
    // On a touch screen a drag must scroll the page.
    dragmode: globalThis.matchMedia("(pointer: coarse)").matches ? false : "zoom",
  };
  return Plotly.react(plot, data, layout, CONFIG);
}

/** Fills `place`, and gives the plots. A tick box in the key hides its series in every panel. */
export async function drawChart(place, chart, heightPx) {
  for (const plot of place.querySelectorAll(".js-plotly-plot")) Plotly.purge(plot);
  const [styles, hidden] = [new Map(Object.entries(chart.styles)), new Set()];
  const plots = chart.panels.map(() => element("div", { style: `height: ${heightPx}px` }));
  const draw = () =>
    Promise.all(plots.map((plot, n) => drawPanel(plot, chart.panels[n], styles, hidden)));
  const key = [...styles].filter(([label]) => label).map(([label, [colour, shape, dash]]) => {
    const box = element("input", { type: "checkbox", checked: true });
    box.onchange = () => {
      hidden[box.checked ? "delete" : "add"](label);
      draw();
    };
    const sign = element(
      "b",
      { style: `color: ${colour}` },
      DASH_SIGNS[dash] ?? SHAPE_SIGNS[shape],
    );
    return element("label", {}, box, sign, label);
  });
  const figures = plots.map((plot, n) =>
    element("figure", {}, element("figcaption", {}, chart.panels[n].title), plot)
  );
  place.replaceChildren(
    element("div", { className: "key" }, ...key),
    element("div", { className: "panels", style: `--columns: ${chart.columns}` }, ...figures),
  );
  await draw();
  return plots;
}
