// What every page's script starts with: its data, and plots along an artery that line up under each other.

const DATA = JSON.parse(document.getElementById("data").textContent);
const PLOT = { width: 860, marginLeft: 44, marginRight: 12, marginTop: 7, marginBottom: 5 };
const FEW_SECTIONS = 60; // Up to this many, each gets a dot.

const find = (selector, within = document) => within.querySelector(selector);
const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
const copyOf = (id) => find(`#${id}`).content.firstElementChild.cloneNode(true);

/** With a true minus, and with a plus if `signed`. */
function number(value, decimals = 0, signed = false) {
  const text = Math.abs(value).toFixed(decimals);
  return (Number(text) === 0 ? "" : value < 0 ? "−" : signed ? "+" : "") + text;
}

/** Replaces the plot in `figure`. Only the lowest of a stack gets an `axisLabel`, and with it the axis. */
function plotAlong(figure, { domain, fromBifurcation, axisLabel }, { marks, y, height, ...options }) {
  const plot = Plot.plot({
    ...PLOT,
    ...(axisLabel && { marginBottom: 34 }),
    height: height + (axisLabel ? 29 : 0),
    x: { domain, axis: axisLabel ? "bottom" : null, label: axisLabel, labelAnchor: "center", labelArrow: false, tickSize: 4 },
    y: { label: null, ticks: 4, tickSize: 0, ...y },
    marks: [marks, fromBifurcation ? Plot.ruleX([0], { strokeDasharray: "2 3", strokeOpacity: 0.8 }) : null],
    ...options,
  });
  find(":scope > svg", figure)?.remove();
  figure.append(plot);
}

/** A line in the band of its interval. A row that is null, or that gives no number, makes a gap. */
function band(rows, value, interval, hue, options = {}) {
  const at = (read) => (row) => (row ? (read(row) ?? NaN) : NaN);
  const [x, y] = [at((row) => row.position_mm), at(value)];
  const edge = (sign) => (row) => y(row) + sign * at(interval)(row);
  return [
    Plot.areaY(rows, { x, y1: edge(-1), y2: edge(1), fill: hue, fillOpacity: 0.18, clip: true }),
    Plot.line(rows, { x, y, stroke: hue, strokeWidth: 1.6, clip: true, ...options }),
    rows.length <= FEW_SECTIONS ? Plot.dot(rows, { x, y, fill: hue, r: 2, clip: true }) : null,
  ];
}
