// Pulls a stretch of a contour towards or away from the lumen's centre, so that it passes through the pointer.

const GRAB_PX = 12;
const LEAST_DRAG_PX = 3; // A click changes nothing.
const THINNEST_MM = 0.2; // Closer than this, one contour pushes the other.
const SMALLEST_RADIUS_MM = 0.3;

const angleOf = ([x, y]) => Math.atan2(y, x);
const apart = (a, b) => Math.abs(Math.atan2(Math.sin(a - b), Math.cos(a - b)));

/** The pointer, in the coordinates of a picture. */
function pointIn(picture, { clientX, clientY }) {
  const { x, y } = new DOMPoint(clientX, clientY).matrixTransform(find("svg", picture).getScreenCTM().inverse());
  return [x, y];
}

/** Which of the section's contours is under the pointer, if any. */
function boundaryUnder(section, event) {
  const point = pointIn(find("#section"), event);
  const distance = (boundary) => Math.abs(crossing(section[boundary], angleOf(point)).radius - Math.hypot(...point));
  const nearer = d3.least(BOUNDARIES, distance);
  return nearer && distance(nearer) * find("#section svg").getScreenCTM().a <= GRAB_PX ? nearer : undefined;
}

/** Both contours, once `boundary` is pulled to `point`. `brush` is the angle over which the pull fades. */
function pulled(section, boundary, point, brush) {
  const angle = angleOf(point);
  const pull = Math.hypot(...point) - crossing(section[boundary], angle).radius || 0;
  const rescaled = (contour, radiusOf) => contour.map((each) => onRay(angleOf(each), radiusOf(Math.hypot(...each), angleOf(each))));
  const least = SMALLEST_RADIUS_MM + (boundary === "outer" ? THINNEST_MM : 0);
  const own = rescaled(section[boundary], (radius, at) =>
    clamp(radius + pull * Math.exp(-0.5 * (apart(at, angle) / brush) ** 2), least, Math.max(radius, DATA.field_mm / 2)),
  );
  const [other, limit, gap] = boundary === "lumen" ? ["outer", Math.max, THINNEST_MM] : ["lumen", Math.min, -THINNEST_MM];
  const pushed = rescaled(section[other], (radius, at) =>
    apart(at, angle) < 3 * brush ? limit(radius, crossing(own, at).radius + gap || radius) : radius,
  );
  return { [boundary]: own, [other]: pushed };
}

/** Thickens the stretch of a contour that a drag at `angle` would move most. */
function showBrush(contour, boundary, angle) {
  const near = (point) => apart(angleOf(point), angle) < 1.5 * find("#brush").valueAsNumber;
  d3.select("#section svg")
    .selectAll(".brush")
    .data(contour ? [[...contour, contour[0]]] : [])
    .join("path")
    .attr("class", `brush ${boundary}`)
    .attr("d", d3.line().defined(near));
  find("#section").classList.toggle("grabbing", Boolean(contour));
}

function connectDragging(viewer, saver, isCentring) {
  const picture = find("#section");
  const grabbed = (event) => {
    const free = saver.ready && !isCentring() && !document.body.classList.contains("bare");
    return free ? boundaryUnder(viewer.section, event) : undefined;
  };
  picture.addEventListener("pointerleave", () => showBrush());
  picture.addEventListener("pointermove", (event) => {
    if (event.buttons) return;
    const boundary = grabbed(event);
    showBrush(viewer.section[boundary], boundary, angleOf(pointIn(picture, event)));
  });
  const begin = (start) => {
    const [{ section }, boundary] = [viewer, start.button ? undefined : grabbed(start)];
    if (!boundary) return;
    start.stopImmediatePropagation(); // Or it would change window and level too.
    let contours;
    const move = (event) => {
      if (viewer.section !== section) return (contours = undefined);
      if (!contours && Math.hypot(event.clientX - start.clientX, event.clientY - start.clientY) < LEAST_DRAG_PX) return;
      const point = pointIn(picture, event);
      contours = pulled(section, boundary, point, find("#brush").valueAsNumber);
      drawContours(d3.select("#section svg"), section, contours);
      showBrush(contours[boundary], boundary, angleOf(point));
    };
    const moves = (name) => contours[name].map((point, index) => minus(point, section[name][index]));
    const edit = () => ({ section: section.key, lumen_moves_mm: moves("lumen"), outer_moves_mm: moves("outer") });
    follow(start, move, () => contours && saver.send("edit/drag", edit(), section.centre));
  };
  picture.addEventListener("pointerdown", begin, { capture: true });
}
