// Draws a `Field` of scenes.py, from above.

import { columns, CONFIG, element, Plotly } from "data.js";

const [GRASS, GOAL, FENCE, DOG, WOOL, INK] = [
  "#dfead3",
  "#f3dc96",
  "#5c4630",
  "#b8400a",
  "#ffffff",
  "#1c2226",
];
// In frames.
const [DOG_TRAIL, SHEEP_TRAIL] = [40, 15];

function flat(points) {
  const { x, y } = columns(points);
  return { x, y };
}

/** Lines as one trace, with a gap after each. */
function lines(name, all, color, width) {
  const points = all.flatMap((line) => [...line, [null, null]]);
  return { name, ...flat(points), mode: "lines", line: { color, width }, hoverinfo: "skip" };
}

export class Field {
  constructor(plot, scene) {
    Object.assign(this, { plot, scene });
    const points = [scene.goal_m, ...scene.fences_m, ...scene.dogs_m, ...scene.sheep_m].flat();
    this.ranges = [0, 1].map((axis) => {
      const [low, high] = [Math.min, Math.max].map((pick) =>
        points.reduce((end, at) => pick(end, at[axis]), 0)
      );
      return [low - (high - low) / 25, high + (high - low) / 25];
    });
  }

  describe({ data, pointNumber, x, y }) {
    return `${data.name} ${pointNumber + 1} · x ${x.toFixed(2)} m · y ${y.toFixed(2)} m`;
  }

  legend() {
    const sign = (colour, text) => element("b", { style: `color: ${colour}` }, text);
    const goal = element("i", { style: `background: ${GOAL}` });
    const entries = [[sign(DOG, "▲"), "dog"], [sign(INK, "○"), "sheep"], [goal, "goal"]];
    return [...entries, ["Lines trail their last steps."]].map((parts) =>
      element("li", {}, ...parts)
    );
  }

  draw(frame) {
    const { fences_m, goal_m, dogs_m, sheep_m } = this.scene;
    const trails = (places, length) => {
      const recent = places.slice(Math.max(frame - length, 0), frame + 1);
      return places[0].map((_, animal) => recent.map((all) => all[animal]));
    };
    const size = Math.max(18 / sheep_m[0].length ** 0.2, 5);
    const animals = (name, places, marker) => (
      { name, ...flat(places[frame]), mode: "markers", marker, hoverinfo: "none" }
    );
    const data = [
      { ...lines("goal", [goal_m], GOAL, 0), fill: "toself", fillcolor: GOAL },
      lines("fences", fences_m, FENCE, 3),
      lines("sheep's trails", trails(sheep_m, SHEEP_TRAIL), "#5f6b7388", size / 8),
      lines("dogs' trails", trails(dogs_m, DOG_TRAIL), `${DOG}99`, 2),
      animals("sheep", sheep_m, { size, color: WOOL, line: { color: INK, width: 1.2 } }),
      animals("dog", dogs_m, { size: size + 6, color: DOG, symbol: "triangle-up" }),
    ];
    const [xaxis, yaxis] = this.ranges.map((range) => (
      {
        range: [...range],
        ticksuffix: " m",
        gridcolor: "#ffffff99",
        zeroline: false,
        fixedrange: true,
      }
    ));
    const look = {
      paper_bgcolor: GRASS,
      plot_bgcolor: GRASS,
      margin: { l: 52, r: 8, t: 8, b: 26 },
    };
    const layout = {
      xaxis,
      yaxis: { ...yaxis, scaleanchor: "x" },
      showlegend: false,
      dragmode: false,
      ...look,
    };
    return Plotly.react(this.plot, data, layout, CONFIG);
  }
}
