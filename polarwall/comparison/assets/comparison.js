// The plots of each artery. All share their scales, so that they can be compared by eye.

const WIDTH = 620;
const CELL_MM = 2;
const LEAST_CHANGE_MM = 0.4; // Shown on either side of zero.
const DASHED = { strokeDasharray: "5 3", strokeWidth: 1.2 };

const cells = DATA.flatMap((pair) => [...pair.baseline, ...pair.follow_up]);
const windows = DATA.flatMap((pair) => pair.windows);
const domain = d3.extent(cells, (cell) => cell.position_mm).map((end, index) => end + (index - 0.5) * CELL_MM);
const reach = Math.max(LEAST_CHANGE_MM, 1.1 * (d3.max(windows, (each) => Math.abs(each.change) + each.interval) ?? 0));

/** With null wherever the line through the rows must break. */
const withGaps = (rows) => rows.flatMap((row, at) => (at && row.position_mm - rows[at - 1].position_mm > 1.5 * CELL_MM ? [null, row] : row));

for (const card of document.querySelectorAll(".pair")) {
  const pair = DATA[card.dataset.pair];
  const found = Plot.rectX(pair.findings, { x1: "0", x2: "1", fill: "var(--marked)", fillOpacity: 0.14 });
  const plot = (name, y, marks, axisLabel) =>
    plotAlong(find(name, card), { domain, fromBifurcation: true, axisLabel }, { width: WIDTH, height: 105, y: { grid: true, ...y }, marks: [found, marks] });
  const both = (name, hue) => [
    band(withGaps(pair.baseline), (cell) => cell[name], () => 0, "var(--quiet)", DASHED),
    band(withGaps(pair.follow_up), (cell) => cell[name], () => 0, hue),
  ];
  const upTo = (name) => ({ domain: [0, 1.1 * d3.max(cells, (cell) => cell[name])] });
  const rows = withGaps(pair.windows);
  const limit = (sign) => ({ x: (row) => row?.position_mm, y: (row) => (row ? sign * row.limit : NaN) });

  plot(".thickness", upTo("thickness"), both("thickness", "var(--outer)"));
  plot(".difference", { domain: [-reach, reach], tickFormat: (mm) => number(mm, 1, true) }, [
    Plot.ruleY([0]),
    [1, -1].map((sign) => Plot.line(rows, { ...limit(sign), stroke: "var(--marked)", ...DASHED, clip: true })),
    band(rows, (row) => row.change, (row) => row.interval, "var(--peak)"),
  ]);
  plot(".lumen", upTo("lumen"), both("lumen", "var(--lumen)"), "mm from the bifurcation, towards the head →");
}
