// Draws a `Terrain` of scenes.py, in 3D.

import { columns, CONFIG, element, number, Plotly } from "data.js";
import { excavator, truck } from "machines.js";

const [CUT, , KEEP_OUT, UNSEEN, NO_GROUND] = [0, 1, 2, 3, 4];
const [UNTOUCHED, HATCH, ARC, INK] = ["#b3b8b0", "#4a4f54", "#d6006e", "#1c2226"];
// Lines are drawn this far above their places, or the ground would hide them.
const LIFT_M = 0.05;
// The route and the numbers of any more would hide the work.
const MOST_STANDS = 12;
const USUAL_ELEVATION = 0.68;

/** One point of view, for every scene on the page. */
export class Camera {
  /** It starts south of a surveyed site, and otherwise to the right of the machine. */
  reset({ north, scene }) {
    this.north = north;
    this.view = { center: { x: 0, y: 0, z: -0.04 }, up: { x: 0, y: 0, z: 1 } };
    const bearing = scene.coordinates.has_north ? north - 2.8 : scene.machines[0].heading_rad - 1.1;
    this.place(bearing, USUAL_ELEVATION, scene.route_m.length > 1 ? 0.98 : 1.15);
  }

  place(bearing, elevation, distance) {
    const { center } = this.view;
    const flat = distance * Math.cos(elevation);
    const [x, y] = [center.x + flat * Math.cos(bearing), center.y + flat * Math.sin(bearing)];
    this.view = { ...this.view, eye: { x, y, z: center.z + distance * Math.sin(elevation) } };
  }

  press(key, zoom = 1.25) {
    const [x, y, z] = [..."xyz"].map((axis) => this.view.eye[axis] - this.view.center[axis]);
    const [bearing, elevation, distance] = [
      Math.atan2(y, x),
      Math.atan2(z, Math.hypot(x, y)),
      Math.hypot(x, y, z),
    ];
    const moves = {
      "a": [bearing - Math.PI / 8, elevation, distance],
      "d": [bearing + Math.PI / 8, elevation, distance],
      "+": [bearing, elevation, distance / zoom],
      "-": [bearing, elevation, distance * zoom],
      "t": elevation > 1.5
        ? [bearing, USUAL_ELEVATION, distance]
        : [this.north + Math.PI, 1.56, distance],
    };
    this.place(...moves[key]);
  }
}

export class Terrain {
  constructor(plot, scene, camera) {
    Object.assign(this, { plot, scene, camera, frame: -1 });
    let total = 0;
    this.designMm = Int32Array.from(scene.design_rises_mm, (rise) => total += rise);
    this.aboveMm = new Int32Array(this.designMm.length);
    // Colours blend with their neighbours in this list, so each is beside those that it may meet.
    this.graded = scene.bands.findIndex(([top]) => top > 0);
    this.colours = [
      ...scene.bands.map(([, colour]) => colour).toSpliced(this.graded, 0, UNTOUCHED),
      UNTOUCHED,
      HATCH,
    ];
    const [[a, b], [c, d]] = scene.coordinates.matrix;
    this.north = Math.atan2(a * Math.sign(a * d - b * c), -b * Math.sign(a * d - b * c));

    let [low, high] = [Infinity, -Infinity];
    for (const frame of [0, scene.changes.length - 1]) {
      this.seek(frame);
      for (const height of this.image((at) => this.height(at)).flat().filter((h) => h !== null)) {
        [low, high] = [Math.min(low, height), Math.max(high, height)];
      }
    }
    // With as much room below as the arm needs above, the ground is in the middle of the view.
    const ends = (values) => [values[0], values.at(-1)];
    this.ranges = {
      x: ends(scene.x_m),
      y: ends(scene.y_m),
      z: [low - 8 * scene.scale, high + 7 * scene.scale],
    };
  }

  /** Takes the ground forwards or backwards through its changes. */
  seek(frame) {
    while (this.frame !== frame) {
      const sign = Math.sign(frame - this.frame);
      const [gaps, rises] = this.scene.changes[this.frame + (sign > 0)];
      for (let n = 0, at = 0; n < gaps.length; n++) this.aboveMm[at += gaps[n]] += sign * rises[n];
      this.frame += sign;
    }
  }

  image(valueAt) {
    const { x_m, y_m } = this.scene;
    return y_m.map((_, row) =>
      x_m.map((_, column) => valueAt(row * x_m.length + column, row + column))
    );
  }

  height(at) {
    return this.scene.kinds[at] === NO_GROUND
      ? null
      : (this.designMm[at] + this.aboveMm[at]) / 1000;
  }

  colour(at, diagonal) {
    const kind = this.scene.kinds[at];
    if (kind === KEEP_OUT) return this.colours.length - (diagonal % 6 < 2 ? 1 : 2);
    const aboveM = this.aboveMm[at] / 1000;
    const band = this.scene.bands.findIndex(([top]) => aboveM < top || (aboveM === top && top > 0));
    return band + (band > this.graded || (band === this.graded && kind === CUT));
  }

  nearest(x, y) {
    const { x_m, y_m } = this.scene;
    const [column, row] = [[x, x_m], [y, y_m]].map(([value, all]) =>
      Math.min(Math.max(Math.round((value - all[0]) / (all[1] - all[0])), 0), all.length - 1)
    );
    return { x: x_m[column], y: y_m[row], at: row * x_m.length + column };
  }

  /** What is under the pointer, in the survey's coordinates and units. */
  describe(point) {
    const { x, y, at } = this.nearest(point.x, point.y);
    const { names, matrix, unit, height_unit, height_m } = this.scene.coordinates;
    if (this.scene.kinds[at] >= UNSEEN) return "";
    const place = matrix.map(([a, b, c], n) =>
      `${names[n]} ${(a * x + b * y + c).toFixed(2)} ${unit}`
    );
    const tall = (metres) => `${(metres / height_m).toFixed(2)} ${height_unit}`;
    const above = `${tall(Math.abs(this.aboveMm[at]) / 1000)} ${
      this.aboveMm[at] < 0 ? "below" : "above"
    }`;
    const datum = this.scene.kinds[at] === CUT ? "the design" : "the survey";
    return [...place, `height ${tall(this.height(at))}`, `${above} ${datum}`].join(" · ");
  }

  legend() {
    const { bands, coordinates, kinds, route_m } = this.scene;
    const edges = bands.slice(0, -1).map(([top]) => number(Math.abs(top) / coordinates.height_m));
    const entries = bands.map(([top, colour], n) => {
      if (n === this.graded) return [colour, `on grade, ±${edges[n]}`];
      if (top < 0) {
        return [colour, n ? `${edges[n]} to ${edges[n - 1]} below` : `over ${edges[n]} below`];
      }
      return [colour, n < edges.length ? `${edges[n - 1]} to ${edges[n]}` : `over ${edges[n - 1]}`];
    });
    entries.push([UNTOUCHED, "not to be dug"], [ARC, "this dig"]);
    if (kinds.includes(KEEP_OUT)) {
      entries.push([
        `repeating-linear-gradient(45deg, ${HATCH} 0 2px, ${UNTOUCHED} 2px 5px)`,
        "keep-out",
      ]);
    }
    if (route_m.length > 1) {
      entries.push([`linear-gradient(#fff 40%, ${INK} 0 60%, #fff 0)`, "route and stands"]);
    }
    const swatch = ([fill, text]) =>
      element("li", {}, element("i", { style: `background: ${fill}` }), text);
    return [
      element("li", {}, `Height above the design (${coordinates.height_unit}):`),
      ...entries.map(swatch),
    ];
  }

  ground() {
    const last = this.colours.length - 1;
    const noLines = { highlight: false };
    return {
      type: "surface",
      name: "ground",
      x: this.scene.x_m,
      y: this.scene.y_m,
      z: this.image((at) => this.height(at)),
      surfacecolor: this.image((at, diagonal) => this.colour(at, diagonal)),
      colorscale: this.colours.map((colour, n) => [n / last, colour]),
      cmin: 0,
      cmax: last,
      showscale: false,
      hoverinfo: "none",
      contours: { x: noLines, y: noLines, z: noLines },
      lighting: { ambient: 0.58, diffuse: 0.55, specular: 0, fresnel: 0 },
      lightposition: { x: -5e4, y: 2e4, z: 0 },
    };
  }

  /** All but the ground. */
  *things(frame, step) {
    const { scene } = this;
    const machine = scene.machines[frame];
    const lifted = (points, by = LIFT_M) => columns(points.map(([x, y, z]) => [x, y, z + by]));
    const line = (name, points, color, width) => (
      { type: "scatter3d", mode: "lines", name, ...lifted(points), line: { color, width } }
    );
    const words = (name, points, text) => (
      {
        type: "scatter3d",
        mode: "text",
        name,
        ...lifted(points, 0.3),
        text,
        textfont: { color: INK, size: 14 },
      }
    );
    const onGround = (x, y) => [x, y, this.height(this.nearest(x, y).at) ?? machine.place_m[2]];
    yield excavator(machine, scene);
    yield line("arc", machine.arc_m, ARC, 9);
    if (scene.route_m.length > 1) {
      const count = scene.stand_steps.findLastIndex((first) => first <= step) + 1;
      const skipped = Math.max(count - MOST_STANDS, 0);
      const since = scene.stand_steps[skipped - 1] ?? 0;
      const route = scene.route_m.filter((_, n) =>
        since <= scene.route_steps[n] && scene.route_steps[n] <= step
      );
      const stands = scene.stands_m.slice(skipped, count);
      yield line("route", route, INK, 4);
      yield words("stands", stands, stands.map((_, n) => `${skipped + n + 1}`));
    }
    if (scene.coordinates.has_north) {
      const size = (this.ranges.x[1] - this.ranges.x[0]) / 25;
      const at = (out, turn) => {
        const [x, y] = [Math.cos, Math.sin].map((part) => size * out * part(this.north + turn));
        return onGround(this.ranges.x[0] + 2 * size + x, this.ranges.y[1] - 2 * size + y);
      };
      yield line("north", [at(-1, 0), at(1, 0), at(0.6, 0.5), at(1, 0), at(0.6, -0.5)], INK, 4);
      yield words("N", [at(1.4, 0)], ["N"]);
    }
    if (machine.dump_m && scene.has_trucks) {
      yield truck(onGround(...machine.dump_m), machine.place_m, scene.scale);
    }
  }

  draw(frame, step) {
    this.seek(frame);
    const sizes = Object.entries(this.ranges).map(([axis, [low, high]]) => [axis, high - low]);
    // The scene shrinks to fit a plot that is narrow.
    const fit = Math.min(this.plot.clientWidth / this.plot.clientHeight / 1.45, 1);
    const longest = Math.max(sizes[0][1], sizes[1][1]) / fit;
    const scene = {
      aspectmode: "manual",
      aspectratio: Object.fromEntries(sizes.map(([axis, size]) => [axis, size / longest])),
      camera: structuredClone(this.camera.view),
      dragmode: "turntable",
    };
    for (const [axis, range] of Object.entries(this.ranges)) {
      scene[`${axis}axis`] = { range: [...range], visible: false, showspikes: false };
    }
    const things = [...this.things(frame, step)].map((thing) => ({ ...thing, hoverinfo: "skip" }));
    const layout = {
      scene,
      showlegend: false,
      margin: { l: 0, r: 0, t: 0, b: 0 },
      paper_bgcolor: "#e6edf2",
    };
    return Plotly.react(this.plot, [this.ground(), ...things], layout, CONFIG);
  }
}
