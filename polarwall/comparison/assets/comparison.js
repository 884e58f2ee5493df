// The sections and plots of each artery. All share their scales, so that they can be compared by eye.

const WIDTH = 620;
const CELL_MM = 2;
const LEAST_CHANGE_MM = 0.4; // Shown on either side of zero.
const DASHED = { strokeDasharray: "5 3", strokeWidth: 1.2 };

const cells = DATA.flatMap((pair) => [...pair.baseline, ...pair.follow_up]);
const windows = DATA.flatMap((pair) => pair.windows);
const domain = d3.extent(cells, (cell) => cell.position_mm).map((end, index) => end + (index - 0.5) * CELL_MM);
const reach = Math.max(LEAST_CHANGE_MM, 1.1 * (d3.max(windows, (each) => Math.max(Math.abs(each.change) + each.interval, each.limit)) ?? 0));

/** With null wherever the line through the rows must break. */
const withGaps = (rows) => rows.flatMap((row, at) => (at && row.position_mm - rows[at - 1].position_mm > 1.5 * CELL_MM ? [null, row] : row));

const halfWidth = 1.1 * d3.max(cells, (cell) => d3.max(cell.contours[1].flat(), Math.abs));
const outline = (contour) => `M${contour.join("L")}Z`;

/** Both visits' contours in one cell, and the smallest change that a window over it could show. */
function showSections(card, pair, index) {
  const both = [pair.baseline[index], pair.follow_up[index]];
  card.querySelectorAll(".sections figure").forEach((figure, visit) => {
    const [lumen, outer] = both[visit].contours.map(outline);
    const other = visit ? outline(both[0].contours[1]) : "";
    find("svg", figure).setAttribute("viewBox", [-halfWidth, -halfWidth, 2 * halfWidth, 2 * halfWidth].join(" "));
    for (const [name, path] of Object.entries({ wall: outer + lumen, lumen, outer, other })) find(`.${name}`, figure).setAttribute("d", path);
    const [image, { picture }, size] = [find("image", figure), both[visit], pair.picture_mm];
    if (picture) d3.select(image).attr("href", picture).attr("x", -size / 2).attr("y", -size / 2).attr("width", size).attr("height", size);
    find("span", figure).textContent = `${number(both[visit].thickness, 2)} mm`;
  });
  const distance = (row) => Math.abs(row.position_mm - both[0].position_mm);
  const nearest = d3.least(pair.windows.filter((row) => distance(row) < pair.window_mm / 2), distance);
  find(".place", card).textContent = `At ${number(both[0].position_mm, 0, true)} mm`;
  find(".detectable", card).textContent = nearest
    ? `Smallest detectable change: ${number(nearest.detectable, 2)}\u00a0mm`
    : "Too little was seen here to find a local change.";
}

/** It starts in the first finding, or else at the greatest change. */
function addSlider(card, pair) {
  const slider = find("input", card);
  const greatest = d3.greatest(pair.windows, (row) => Math.abs(row.change));
  const start = d3.mean(pair.findings[0] ?? [greatest?.position_mm ?? 0]);
  slider.max = pair.baseline.length - 1;
  slider.value = d3.minIndex(pair.baseline, (cell) => Math.abs(cell.position_mm - start));
  slider.addEventListener("input", () => showSections(card, pair, slider.valueAsNumber));
  showSections(card, pair, slider.valueAsNumber);
}

for (const card of document.querySelectorAll(".pair")) {
  const pair = DATA[card.dataset.pair];
  addSlider(card, pair);
  const found = Plot.rectX(pair.findings, { x1: "0", x2: "1", fill: "var(--marked)", fillOpacity: 0.14 });
  const plot = (name, y, marks, axisLabel) =>
    plotAlong(find(`.plot${name}`, card), { domain, fromBifurcation: true, axisLabel }, { width: WIDTH, height: 105, y: { grid: true, ...y }, marks: [found, marks] });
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
