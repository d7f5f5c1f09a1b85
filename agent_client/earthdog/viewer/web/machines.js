// An excavator and a truck, made of boxes. Sizes are the 13 t machine's, in metres.

import { columns } from "data.js";

const [YELLOW, DARK, GLASS, TRUCK] = ["#f2b705", "#33383c", "#9ccbe6", "#2f6fb0"];
// A box's corners are numbered by three bits: across, up and along.
const FACES = [[0, 1, 3, 2], [4, 6, 7, 5], [0, 4, 5, 1], [2, 3, 7, 6], [0, 2, 6, 4], [1, 5, 7, 3]];

/** A box about the line between two points of radius and height, `aside` to the left of it. */
function box([x, y, z], bearing, [from, to], [thick, wide, aside], colour) {
  const slope = Math.atan2(to[1] - from[1], to[0] - from[0]);
  const corners = [from, to].flatMap(([radius, height]) =>
    [-thick / 2, thick / 2].flatMap((up) =>
      [aside - wide / 2, aside + wide / 2].map((left) => {
        const out = radius - up * Math.sin(slope);
        const [cos, sin] = [Math.cos(bearing), Math.sin(bearing)];
        return [
          x + out * cos - left * sin,
          y + out * sin + left * cos,
          z + height + up * Math.cos(slope),
        ];
      })
    )
  );
  return { corners, colour };
}

function mesh(name, boxes) {
  const triangles = boxes.flatMap((_, n) =>
    FACES.flatMap(([a, b, c, d]) => [[a, b, c], [a, c, d]]).map((corners) =>
      corners.map((at) => 8 * n + at)
    )
  );
  const { x: i, y: j, z: k } = columns(triangles);
  const facecolor = boxes.flatMap(({ colour }) => Array(2 * FACES.length).fill(colour));
  const look = {
    facecolor,
    flatshading: true,
    lighting: { ambient: 0.65, diffuse: 0.5, specular: 0 },
  };
  return {
    type: "mesh3d",
    name,
    ...columns(boxes.flatMap(({ corners }) => corners)),
    i,
    j,
    k,
    ...look,
  };
}

/** A level block: its back, front, bottom, top, width and offset to the left. */
function block(place, bearing, scale, sizes, colour) {
  const [back, front, bottom, top, wide, aside = 0] = sizes.map((size) => size * scale);
  const middle = (bottom + top) / 2;
  return box(
    place,
    bearing,
    [[back, middle], [front, middle]],
    [top - bottom, wide, aside],
    colour,
  );
}

export function excavator({ place_m, heading_rad, swing_rad, arm_m }, { scale, bucket_width_m }) {
  const bearing = heading_rad + swing_rad;
  const links = [[0.38 * scale, 0.3 * scale, 0], [0.28 * scale, 0.24 * scale, 0], [
    0.5 * scale,
    bucket_width_m,
    0,
  ]];
  return mesh("machine", [
    ...[-1, 1].map((side) =>
      block(place_m, heading_rad, scale, [-1.75, 1.75, 0, 0.75, 0.5, side], DARK)
    ),
    block(place_m, bearing, scale, [-2, 0.9, 0.85, 1.75, 2.3], YELLOW),
    block(place_m, bearing, scale, [-0.3, 1.1, 1.3, 2.6, 0.9, 0.75], GLASS),
    block(place_m, bearing, scale, [-0.35, 1.15, 2.6, 2.72, 1, 0.75], YELLOW),
    ...links.map((size, n) =>
      box(place_m, bearing, arm_m.slice(n, n + 2), size, n < 2 ? YELLOW : DARK)
    ),
  ]);
}

/** It stands side on to the machine. The simulator knows only its middle. */
export function truck(place, [x, y], scale) {
  const bearing = Math.atan2(place[1] - y, place[0] - x) + Math.PI / 2;
  const parts = [[[-2, 2.2, 0, 0.8, 1.7], DARK], [[-2.1, 1.1, 0.8, 1.7, 2], TRUCK], [[
    1.25,
    2.4,
    0.6,
    2.1,
    1.9,
  ], "#ffffff"]];
  return mesh("truck", parts.map(([sizes, colour]) => block(place, bearing, scale, sizes, colour)));
}
