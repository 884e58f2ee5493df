// Images along an artery, made from a column of values for each section: the straightened view and the unrolled wall.

const STRIP_COLUMNS = 800;
const CUT_STEP_MM = 0.2;
const CUT_ACROSS_MM = [-0.35, 0, 0.35]; // The cut is about a voxel thick, which calms the noise.
const UNROLLED_ROWS = 48;
const THICKEST_COLOUR_MM = 4; // The same in every report, so that they can be compared by eye.
const ANTERIOR = -Math.PI / 2;
const VIRIDIS = paletteOf(d3.interpolateViridis);

const extentOf = (sections) => [startOf(sections[0]), endOf(sections.at(-1))];

/** Values row by row, blended between neighbouring sections, and NaN where there is none. */
function stripOf(sections, columnOf) {
  const columns = sections.map(columnOf);
  const positions = sections.map((section) => section.position_mm);
  const position = d3.scaleLinear([-0.5, STRIP_COLUMNS - 0.5], extentOf(sections));
  const values = new Float32Array(STRIP_COLUMNS * columns[0].length).fill(NaN);
  for (let x = 0; x < STRIP_COLUMNS; x++) {
    const own = d3.bisectCenter(positions, position(x));
    const offset = position(x) - positions[own];
    const other = own + Math.sign(offset);
    const blended = offset && sections[other] && joined(sections[Math.min(own, other)], sections[Math.max(own, other)]);
    if (!blended && Math.abs(offset) > sections[own].length_mm / 2) continue;
    const share = blended ? offset / (positions[other] - positions[own]) : 0;
    columns[own].forEach((value, y) => {
      values[y * STRIP_COLUMNS + x] = value + ((share && share * (columns[other][y] - value)) || 0);
    });
  }
  return values;
}

/** A plot's mark that shows a strip over the plot's whole height. */
function stripMark(sections, values, range, palette) {
  return (_, { x }, __, { marginTop, marginBottom, height }) => {
    const [left, right] = extentOf(sections).map(x);
    return d3
      .create("svg:image")
      .attr("href", canvasOf(values, STRIP_COLUMNS, range, palette).toDataURL())
      .attr("preserveAspectRatio", "none")
      .attr("x", left)
      .attr("y", marginTop)
      .attr("width", right - left)
      .attr("height", height - marginTop - marginBottom)
      .node();
  };
}

/** The image on a line through each section's centre, from `reach` mm along `angle` to as far the other way. */
function straightened(sections, angle, reach) {
  const radii = d3.range(reach - CUT_STEP_MM / 2, -reach, -CUT_STEP_MM);
  const lines = CUT_ACROSS_MM.map((across) => radii.map((radius) => minus(onRay(angle, radius), onRay(angle + Math.PI / 2, across))));
  return stripOf(sections, ({ picture }) => radii.map((_, row) => d3.mean(lines, (line) => picture.at(line[row]))));
}

/** The wall's thickness around each lumen, from anterior through left, posterior and right. */
function unrolled(sections) {
  const angles = d3.range(UNROLLED_ROWS).map((row) => ANTERIOR + (2 * Math.PI * (row + 0.5)) / UNROLLED_ROWS);
  const around = ({ counts, thickness, lumen }) => angles.map((angle) => (counts && thickness[crossing(lumen, angle).point]) || NaN);
  return stripOf(sections, around);
}

function drawRamp(element) {
  const bar = document.createElement("i");
  bar.style.background = `linear-gradient(to right, ${d3.quantize(d3.interpolateViridis, 12)})`;
  element.replaceChildren("0", bar, `≥ ${THICKEST_COLOUR_MM} mm`);
}
