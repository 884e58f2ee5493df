// Pulls contours towards or away from the lumen's centre: in a section, along the straightened view, or as a whole.

const GRAB_PX = 12;
const GRAB_ALONG_PX = 5; // In the straightened view, whose contours lie close together.
const LEAST_DRAG_PX = 3; // A click changes nothing.
const THINNEST_MM = 0.2; // Closer than this, one contour pushes the other.
const SMALLEST_RADIUS_MM = 0.3;
const NUDGE_MM = 0.1;
const WHOLE = Infinity; // The brush that moves all of a contour.

const hasMoved = (start, event) => Math.hypot(event.clientX - start.clientX, event.clientY - start.clientY) >= LEAST_DRAG_PX;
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

/** Its points in order of their angle, from the first one on. That undoes any small loop in an automatic contour. */
const untangled = (contour) => d3.sort(contour, (point) => (angleOf(point) - angleOf(contour[0]) + 2 * Math.PI) % (2 * Math.PI));

/** Both contours, once `boundary` is pulled to `point`. `brush` is the angle over which the pull fades. */
function pulled(section, boundary, point, brush) {
  const angle = angleOf(point);
  const pull = Math.hypot(...point) - crossing(section[boundary], angle).radius || 0;
  const rescaled = (contour, radiusOf) => untangled(contour).map((each) => onRay(angleOf(each), radiusOf(Math.hypot(...each), angleOf(each))));
  const least = SMALLEST_RADIUS_MM + (boundary === "outer" ? THINNEST_MM : 0);
  const own = rescaled(section[boundary], (radius, at) =>
    clamp(radius + pull * Math.exp(-0.5 * (apart(at, angle) / brush) ** 2), least, Math.max(radius, DATA.field_mm / 2)),
  );
  const [other, limit, gap] = boundary === "lumen" ? ["outer", Math.max, THINNEST_MM] : ["lumen", Math.min, -THINNEST_MM];
  const pushed = rescaled(section[other], (radius, at) => limit(radius, crossing(own, at).radius + gap || radius));
  return { [boundary]: own, [other]: pushed };
}

/** Thickens the stretch of a contour that a drag at `angle` would move most. */
function showBrush(contour, boundary, angle, brush) {
  d3.select("#section svg")
    .selectAll(".brush")
    .data(contour ? [[...contour, contour[0]]] : [])
    .join("path")
    .attr("class", `brush ${boundary}`)
    .attr("d", d3.line().defined((point) => apart(angleOf(point), angle) < 1.5 * brush));
  find("#section").classList.toggle("grabbing", Boolean(contour));
}

class Dragging {
  constructor(viewer, saver) {
    Object.assign(this, { viewer, saver });
    this.#connectSection();
    this.#connectStraightened();
  }

  /** Moves one contour of each chosen section outwards by `steps`, or inwards. */
  nudge(boundary, steps) {
    const sections = this.viewer.selection.filter((section) => this.#mayChange(section));
    const nudged = (section) => pulled(section, boundary, onRay(0, crossing(section[boundary], 0).radius + steps * NUDGE_MM), WHOLE);
    this.#save(new Map(sections.map((section) => [section, nudged(section)])));
  }

  #mayChange(section) {
    const isShown = !document.body.classList.contains("bare");
    return isShown && section.verdict !== "rejected" && !this.saver.finished && !isPressed("#centre");
  }

  #brush({ shiftKey }) {
    return shiftKey ? WHOLE : find("#brush").valueAsNumber;
  }

  /** `drawn` has the new contours of each section. They are saved as the reader saw them, whatever was saved meanwhile. */
  #save(drawn) {
    if (!drawn.size) return;
    const dragOf = (saved, seen, contours) => {
      const move = (name, index) => minus(inPlane(saved, inPatient(seen, contours[name][index])), saved[name][index]);
      const moves = (name) => contours[name].map((_, index) => move(name, index).map((mm) => Number(mm.toFixed(3))));
      return { section: saved.key, lumen_moves_mm: moves("lumen"), outer_moves_mm: moves("outer") };
    };
    const spread = isPressed("#spread");
    this.saver.send("edit/stroke", (saved) => ({ spread, drags: [...drawn].map(([seen, contours]) => dragOf(saved(seen), seen, contours)) }));
    for (const [section, contours] of drawn) Object.assign(section, contours, { verdict: "edited", needs_review: false });
    this.viewer.draw();
  }

  #connectSection() {
    const { viewer } = this;
    const picture = find("#section");
    const grabbed = (event) => (this.#mayChange(viewer.section) ? boundaryUnder(viewer.section, event) : undefined);
    picture.addEventListener("pointerleave", () => showBrush());
    picture.addEventListener("pointermove", (event) => {
      if (event.buttons) return;
      const boundary = grabbed(event);
      showBrush(viewer.section[boundary], boundary, angleOf(pointIn(picture, event)), this.#brush(event));
    });
    const begin = (start) => {
      const { section } = viewer;
      const boundary = start.button ? undefined : grabbed(start);
      if (!boundary) return;
      start.stopImmediatePropagation(); // Or it would change window and level too.
      const drawn = new Map();
      const move = (event) => {
        if (viewer.section !== section || !(drawn.size || hasMoved(start, event))) return;
        const point = pointIn(picture, event);
        const contours = pulled(section, boundary, point, this.#brush(event));
        drawn.set(section, contours);
        drawContours(d3.select("#section svg"), section, contours);
        showBrush(contours[boundary], boundary, angleOf(point), this.#brush(event));
      };
      follow(start, move, () => this.#save(drawn), () => viewer.draw());
    };
    picture.addEventListener("pointerdown", begin, { capture: true });
    picture.addEventListener("touchstart", (event) => gesture && event.preventDefault(), { passive: false }); // Or it would scroll.
  }

  /** A stroke draws the contour anew in every section that it passes, on the side of the lumen where it began. */
  #connectStraightened() {
    const { viewer } = this;
    const tracks = find("#tracks");
    const grabbed = (event) => {
      if (event.pointerType === "touch" || !event.target.closest(".straightened > svg")) return undefined;
      const plots = viewer.plotsOf(viewer.section.track);
      const section = plots.sectionAt(event);
      const { acrossMm, pxPerMm } = plots.inStraightened(event);
      const sign = Math.sign(acrossMm);
      const angle = plots.angle + (sign < 0 ? Math.PI : 0);
      const distance = (boundary) => Math.abs(crossing(section[boundary], angle).radius - sign * acrossMm) * pxPerMm;
      const boundary = d3.least(BOUNDARIES, distance);
      return this.#mayChange(section) && distance(boundary) <= GRAB_ALONG_PX ? { plots, boundary, angle, sign } : undefined;
    };
    tracks.addEventListener("pointermove", (event) => event.buttons || tracks.classList.toggle("grabbing", Boolean(grabbed(event))));
    const begin = (start) => {
      const grab = start.button || start.shiftKey ? undefined : grabbed(start);
      if (!grab) return;
      start.stopImmediatePropagation(); // Or it would only step through the sections.
      const { plots, boundary, angle, sign } = grab;
      const placeOf = (event) => ({ section: plots.sectionAt(event), radius: Math.max(sign * plots.inStraightened(event).acrossMm, SMALLEST_RADIUS_MM) });
      const drawn = new Map();
      let last = placeOf(start);
      viewer.go(last.section);
      const move = (event) => {
        if (!drawn.size && !hasMoved(start, event)) return;
        const now = placeOf(event);
        const radiusAt = d3.scaleLinear([last.section.index, now.section.index], [last.radius, now.radius]);
        const [first, end] = d3.extent([last.section.index, now.section.index]);
        for (const section of plots.track.sections.slice(first, end + 1).filter((each) => this.#mayChange(each))) {
          const radius = section === now.section ? now.radius : radiusAt(section.index);
          drawn.set(section, pulled(section, boundary, onRay(angle, radius), find("#brush").valueAsNumber));
        }
        last = now;
        viewer.go(now.section);
        drawContours(d3.select("#section svg"), now.section, drawn.get(now.section));
        const stroke = [...drawn].map(([section, contours]) => [section.position_mm, sign * crossing(contours[boundary], angle).radius]);
        plots.showStroke(d3.sort(stroke, ([position]) => position), boundary);
      };
      follow(start, move, () => this.#save(drawn), () => viewer.drawAll());
    };
    tracks.addEventListener("pointerdown", begin, { capture: true });
  }
}
