// One cross-section with its contours, large in the viewer or small beside a key number.

const SCALE_BAR_MM = 5;
const SECTION_PIXELS = 720;
const outlineOf = d3.line().curve(d3.curveLinearClosed);

/** The square of side `field` around the point `focus`, as [x, y, width, height] in the section's plane. */
function boxAround(section, focus, field) {
  return [...inPlane(section, focus).map((middle) => middle - field / 2), field, field];
}

function drawSection(element, section, box, range) {
  const perMm = section.picture.columns / DATA.field_mm;
  const pixels = box.map((mm, index) => (mm + (index < 2 ? DATA.field_mm / 2 : 0)) * perMm);
  paint(find("canvas", element), section.picture, range, pixels, SECTION_PIXELS);
  const svg = d3.select(element).select("svg").attr("viewBox", box);
  svg.selectChildren().remove();
  drawContours(svg, section);
  return svg;
}

/** `contours` may be a reader's unsaved ones. */
function drawContours(svg, section, contours = section) {
  const style = { marked: "doubtful", rejected: "rejected" }[stateOf(section)] ?? "";
  svg
    .selectAll(".contour")
    .data(BOUNDARIES)
    .join("path")
    .attr("class", (boundary) => `contour ${boundary} ${style}`)
    .attr("d", (boundary) => outlineOf(contours[boundary]));
}

function drawText(svg, text, [x, y], size) {
  svg.append("text").text(text).attr("x", x).attr("y", y).attr("font-size", size).attr("stroke-width", size / 5);
}

/** The patient's directions, a scale, and two ticks where the straightened view cuts through. */
function drawBearings(svg, section, [x, y, field], cutAngle) {
  const size = field / 32;
  for (const side of [[1, 0], [-1, 0], [0, 1], [0, -1]]) {
    const place = [x, y].map((start, axis) => start + field / 2 + side[axis] * (field / 2 - size));
    drawText(svg, lettersOf(towards(section, side)), place, size);
  }
  const [left, bottom] = [x + size, y + field - size];
  svg.append("path").attr("class", "scale").attr("d", `M${left},${bottom - size / 3}V${bottom}h${SCALE_BAR_MM}v${-size / 3}`);
  drawText(svg, `${SCALE_BAR_MM} mm`, [left + SCALE_BAR_MM / 2, bottom - 0.8 * size], 0.9 * size);
  for (const sign of [1, -1]) {
    const ends = [0.37, 0.41].map((share) => onRay(cutAngle, sign * share * field));
    svg.append("path").attr("class", "cut").attr("d", d3.line()(ends));
  }
}

function drawThumbnail(element, section) {
  const field = clamp(2.7 * reachOf(section), 14, DATA.field_mm);
  drawSection(element, section, boxAround(section, section.centre, field), fittedRange([section]));
}
