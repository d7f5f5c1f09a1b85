// The report: it draws each chart.

import { drawChart } from "charts.js";
import { document, unpack } from "data.js";

for (const place of document.querySelectorAll(".chart")) {
  const chart = await unpack(place.dataset.packed);
  const [{ y, marks }] = chart.panels;
  const isList = y.ticks.length && marks.some((mark) => mark.spans);
  const usualPx = chart.is_tall ? 380 : marks[0]?.kind === "Map" ? 280 : 230;
  await drawChart(place, chart, isList ? 70 + 36 * y.ticks.length : usualPx);
}
document.body.ariaBusy = false;
