// The viewer: one frame of one episode, and the controls that choose them.

import { drawChart, rule } from "charts.js";
import { document, element, number, Plotly, unpack } from "data.js";
import { Field } from "field.js";
import { Camera, Terrain } from "terrain.js";

const { cancelAnimationFrame, print, requestAnimationFrame } = globalThis;
const PLAY_S = 25;
const LEAST_FRAMES_A_SECOND = 5;

const find = (id) => document.getElementById(id);
const [viewer, picker, slider] = ["viewer", "episode", "slider"].map(find);
const figures = [...document.querySelectorAll(".side")];
const camera = new Camera();
let showing, scenes, plots, loaded, playing, drawing, stale;

async function load() {
  loaded = picker.selectedOptions[0];
  showing = await unpack(loaded.dataset.packed);
  const kind = { Terrain, Field }[showing.sides[0].take.scene?.kind];
  scenes = figures.map((figure, n) => {
    const { about, take } = showing.sides[n];
    const plot = figure.querySelector(".scene");
    figure.querySelector(".about").textContent = about;
    plot.hidden = !kind;
    return kind && new kind(plot, take.scene, camera);
  });
  if (kind === Terrain && !camera.view) camera.reset(scenes[0]);
  slider.max = showing.steps.length - 1;
  find("camera").hidden = kind !== Terrain;
  find("legend").replaceChildren(...scenes[0]?.legend() ?? []);
  find("notes").replaceChildren(
    ...showing.notes.map((note) => element("p", { className: "note" }, note)),
  );
  find("domain").hidden = !showing.domain.length;
  find("domain").open ||= estimating().length > 0;
  plots = await drawChart(find("plots"), showing.chart, 140);
  for (const plot of plots) {
    plot.previousSibling.append(element("output"));
    plot.on("plotly_click", ({ points }) => go(showing.steps.indexOf(points[0].x)));
  }
}

const estimating = () => showing.sides.filter(({ take }) => Object.keys(take.estimates).length);
/** A side whose episode has ended stays at its last frame. */
const frameOf = (side, frame) => Math.min(frame, side.frames - 1);

async function drawSide(figure, n, frame) {
  const [side, plot] = [showing.sides[n], figure.querySelector(".scene")];
  const own = frameOf(side, frame);
  const ended = own < frame ? `Ended at step ${showing.steps[own]}` : null;
  figure.querySelector(".caption").textContent = ended ?? side.take.captions[own] ?? "";
  const [isFirst, readout] = [!plot.on, figure.querySelector(".readout")];
  readout.textContent = "";
  await scenes[n]?.draw(own, showing.steps[own]);
  if (!isFirst || !scenes[n]) return;
  plot.on("plotly_hover", ({ points }) => readout.textContent = scenes[n].describe(points[0]));
  plot.on("plotly_unhover", () => readout.textContent = "");
  if (!camera.view) return;
  // Plotly's own zoom by the wheel would be forgotten at the next step.
  plot.onwheel = (event) => {
    event.preventDefault();
    look("-", Math.exp(event.deltaY / 600));
  };
  plot.on("plotly_relayouting", (change) => camera.view = change["scene.camera"] ?? camera.view);
  plot.on("plotly_relayout", (change) => {
    camera.view = change["scene.camera"] ?? camera.view;
    if (change["scene.camera"] && figures.length > 1) redraw();
  });
}

function drawCursor(plot, panel, frame) {
  const lines = panel.marks.filter((mark) => mark.kind === "Line");
  const values = lines.map(({ y }) => number(y[Math.min(frame, y.length - 1)]));
  plot.previousSibling.lastChild.textContent = values.join(" | ");
  const cursor = {
    name: "cursor",
    ...rule(showing.steps[frame], true, { color: "#1c2226", width: 1 }),
  };
  return Plotly.relayout(plot, {
    shapes: [...plot.layout.shapes.filter((shape) => !shape.name), cursor],
    // So that a click need not be on the line.
    hovermode: "x",
    hoverdistance: -1,
  });
}

function drawDomain(frame) {
  const sides = estimating();
  const row = (tag, [name, ...cells]) =>
    element("tr", {}, element("th", {}, name), ...cells.map((cell) => element(tag, {}, cell)));
  const names = sides.map(({ run }) => figures.length > 1 ? `estimated in ${run}` : "estimated");
  const rows = showing.domain.map(([name, value]) => {
    const estimates = sides.map((side) => side.take.estimates[name][frameOf(side, frame)]);
    return row("td", [name, ...[value, ...estimates].map(number)]);
  });
  const header = element("thead", {}, row("th", ["parameter", "true", ...names]));
  find("estimated").hidden = !sides.length;
  find("parameters").replaceChildren(header, element("tbody", {}, ...rows));
}

/** Draws what the controls now say. Calls that come meanwhile make one more drawing. */
async function redraw() {
  stale = true;
  if (drawing) return;
  viewer.ariaBusy = drawing = true;
  while (stale) {
    stale = false;
    if (loaded !== picker.selectedOptions[0]) await load();
    const frame = slider.valueAsNumber;
    const [step, last] = [showing.steps[frame], showing.steps.at(-1)].map((n) =>
      n.toLocaleString("en")
    );
    slider.ariaValueText = find("step").textContent = `Step ${step} of ${last}`;
    drawDomain(frame);
    await Promise.all([
      ...figures.map((figure, n) => drawSide(figure, n, frame)),
      ...plots.map((plot, n) => drawCursor(plot, showing.chart.panels[n], frame)),
    ]);
  }
  viewer.ariaBusy = drawing = false;
}

function pause() {
  cancelAnimationFrame(playing);
  playing = null;
  find("play").textContent = "Play";
}

function go(frame) {
  pause();
  slider.value = frame;
  redraw();
}

/** By the clock, so that a slow computer skips frames. */
function play() {
  if (playing) return pause();
  const first = slider.value === slider.max ? 0 : slider.valueAsNumber;
  const [began, rate] = [performance.now(), Math.max(slider.max / PLAY_S, LEAST_FRAMES_A_SECOND)];
  const tick = () => {
    const before = slider.value;
    slider.value = first + Math.floor(rate * (performance.now() - began) / 1000);
    if (slider.value !== before) redraw();
    if (slider.value === slider.max) pause();
    else playing = requestAnimationFrame(tick);
  };
  find("play").textContent = "Pause";
  tick();
}

function pick(by) {
  picker.selectedIndex = (picker.selectedIndex + by + picker.length) % picker.length;
  go(0);
}

function look(key, zoom) {
  if (camera.view) camera.press(key, zoom);
  redraw();
}

const keys = {
  " ": play,
  "arrowleft": (by) => go(slider.valueAsNumber - by),
  "arrowright": (by) => go(slider.valueAsNumber + by),
  "n": () => pick(1),
  "p": () => pick(-1),
  "=": () => look("+"),
};
for (const button of find("camera").children) {
  button.onclick = keys[button.dataset.key] = () => look(button.dataset.key);
}
addEventListener("keydown", (event) => {
  const action = keys[event.key.toLowerCase()];
  const isPress = event.key === " " &&
    event.target.matches("button, select, summary, [type=checkbox]");
  // Above the viewer on a plan's page, the keys go on scrolling.
  const isBelow = viewer.getBoundingClientRect().top > globalThis.innerHeight;
  if (!action || isPress || isBelow || event.ctrlKey || event.metaKey || event.altKey) return;
  event.preventDefault();
  action(event.shiftKey ? 10 : 1);
});
addEventListener("resize", redraw);
find("play").onclick = play;
find("back").onclick = () => keys.arrowleft(1);
find("forward").onclick = () => keys.arrowright(1);
slider.oninput = () => go(slider.value);
find("plots").onchange = redraw; // A tick in the key draws the plots without their cursors.
picker.onchange = () => go(0);
find("print")?.addEventListener("click", () => print());
document.querySelectorAll("#stands button").forEach((button, n) => {
  button.onclick = () => {
    const first = showing.sides[0].take.scene.stand_steps[n];
    go(showing.steps.findIndex((step) => step >= first));
    viewer.scrollIntoView();
    slider.focus({ preventScroll: true });
  };
});
redraw();
