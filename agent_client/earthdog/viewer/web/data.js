// What every script needs: the page's data, and elements whose text stays text.

export const { document, Plotly } = globalThis;

/** The inverse of `pack` in page.py. */
export function unpack(text) {
  const bytes = Uint8Array.from(atob(text), (letter) => letter.charCodeAt(0));
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
  return new Response(stream).json();
}

export function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

/** Lists of x, y and z from a list of points. */
export function columns(points) {
  return Object.fromEntries([..."xyz"].map((axis, n) => [axis, points.map((point) => point[n])]));
}

export function number(value) {
  const digits = Math.abs(value) < 100
    ? { maximumSignificantDigits: 3 }
    : { maximumFractionDigits: 0 };
  return value?.toLocaleString("en", digits) ?? "–";
}

/** Plotly's own toolbar has a button that uploads the chart, so no drawing has one. */
export const CONFIG = {
  displayModeBar: false,
  showTips: false,
  scrollZoom: false,
  responsive: true,
  typesetMath: false,
};
