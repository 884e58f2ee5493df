// The plots along one artery.

const SHORTEST_NAMED_PX = 40;
const LEAST_REACH_MM = 9; // Of the straightened view, on either side of the centre.

class TrackPlots {
  /** `scales` are shared by all tracks, so that the sides can be compared by eye. */
  constructor(track, scales, angle) {
    Object.assign(this, { track, scales, element: copyOf("track") });
    this.along = { domain: scales.domain, fromBifurcation: track.from_bifurcation };
    this.x = d3.scaleLinear(scales.domain, [PLOT.marginLeft / PLOT.width, 1 - PLOT.marginRight / PLOT.width]);
    this.rows = withGaps(track.sections);
    this.turn = find("input", this.element);
    this.turn.value = angle ?? thickestDegrees(track.sections);
    find("h2", this.element).textContent = track.title;
    this.#drawStates();
    this.#drawAreas();
    if (DATA.wall_is_measurable) this.#drawThickness();
    else this.element.querySelectorAll(".wall").forEach((each) => each.remove());
  }

  get angle() {
    return (this.turn.value * Math.PI) / 180;
  }

  sectionAt(event) {
    const { left, width } = find(".plots", this.element).getBoundingClientRect();
    const position = this.x.invert((event.clientX - left) / width);
    return d3.least(this.track.sections, (section) => Math.abs(section.position_mm - position));
  }

  /** How far the pointer is from the axis of the straightened view, and that view's scale on the screen. */
  inStraightened(event) {
    const svg = find(".straightened > svg", this.element);
    const toScreen = svg.getScreenCTM();
    const { apply, invert } = svg.scale("y");
    const acrossMm = invert((event.clientY - toScreen.f) / toScreen.d);
    return { acrossMm, pxPerMm: (apply(0) - apply(1)) * toScreen.d };
  }

  /** A reader's unsaved contour in the straightened view, as [position, distance from the axis]. */
  showStroke(points, boundary) {
    const svg = find(".straightened > svg", this.element);
    const line = d3.line(([position]) => svg.scale("x").apply(position), ([, across]) => svg.scale("y").apply(across));
    const stroke = d3.select(svg).selectAll(".stroke").data([points]).join("path").attr("class", "stroke");
    stroke.attr("d", line).attr("fill", "none").attr("stroke", `var(--${boundary})`).attr("stroke-width", 3);
  }

  showCursor(sections) {
    const [left, right] = (sections.length > 1 ? extentOf(sections) : Array(2).fill(sections[0].position_mm)).map(this.x);
    Object.assign(find(".cursor", this.element).style, { left: `${100 * left}%`, width: `${100 * (right - left)}%` });
  }

  drawStraightened(range) {
    const { track: { sections }, rows, angle } = this;
    const radii = d3.cross(sections, [0, Math.PI], (section, turn) => crossing(section.outer, angle + turn).radius);
    const reach = clamp(Math.ceil(d3.max(radii) + 1), LEAST_REACH_MM, DATA.field_mm / 2);
    const edge = (boundary, sign) => ({
      x: (section) => section?.position_mm,
      y: (section) => section && sign * crossing(section[boundary], angle + (sign < 0 ? Math.PI : 0)).radius,
    });
    const middle = sections[sections.length >> 1];
    const letters = (sign) => lettersOf(towards(middle, onRay(angle, sign)));
    const ticks = [-reach, -5, 0, 5, reach];
    this.#plot("straightened", {
      height: DATA.wall_is_measurable && !DATA.reader ? 150 : 260, // A reader draws in it.
      y: { domain: [-reach, reach], ticks, tickFormat: (mm) => (Math.abs(mm) === reach ? letters(Math.sign(mm)) : Math.abs(mm)) },
      marks: [
        Plot.frame({ fill: "#000" }),
        stripMark(sections, straightened(sections, angle, reach), range),
        d3.cross(BOUNDARIES, [1, -1], (boundary, sign) =>
          Plot.line(rows, { ...edge(boundary, sign), stroke: `var(--${boundary})`, strokeWidth: 1.2, clip: true, className: "contour" }),
        ),
      ],
    });
  }

  #plot(name, options, axisLabel) {
    plotAlong(find(`.${name}`, this.element), { ...this.along, axisLabel }, options);
  }

  #drawStates() {
    const arteries = runsOf(this.track.sections, (section) => section.artery);
    const states = runsOf(this.track.sections, stateOf).filter(({ value }) => value in STATES);
    const middle = ({ start, end }) => (start + end) / 2;
    const hue = ({ value }) => STATES[value].hue;
    const named = arteries.filter(({ start, end }) => (this.x(end) - this.x(start)) * PLOT.width > SHORTEST_NAMED_PX);
    this.#plot("states", {
      height: 36,
      marginTop: 0,
      marginBottom: 0,
      y: { domain: [0, 36], axis: null },
      color: { type: "identity" },
      marks: [
        Plot.rect(arteries, { x1: "start", x2: "end", y1: 19, y2: 36, fill: "var(--raised)", insetLeft: 1, insetRight: 1, r: 3 }),
        Plot.text(named, { x: middle, y: 27.5, text: "value", fill: "var(--text)", fontWeight: 600 }),
        Plot.rect(states, { x1: "start", x2: "end", y1: 0, y2: 3, fill: hue }),
        Plot.text(states, { x: middle, y: 10.5, text: ({ value }) => STATES[value].symbol, fill: hue, fontSize: 10 }),
      ],
    });
  }

  #drawThickness() {
    const { rows, track: { sections } } = this;
    this.#plot("thickness", {
      height: 105,
      y: { domain: [0, this.scales.thickness], grid: true },
      marks: [
        band(rows, (s) => s.max_thickness_mm, (s) => s.max_thickness_interval_mm, "var(--peak)", { strokeDasharray: "5 3", strokeWidth: 1.2 }),
        band(rows, (s) => s.mean_thickness_mm, (s) => s.mean_thickness_interval_mm, "var(--outer)"),
      ],
    });
    drawRamp(find(".ramp", this.element));
    this.#plot("unrolled", {
      height: 85,
      y: { domain: [4, 0], ticks: d3.range(5), tickFormat: (quarter) => "ALPRA"[quarter] },
      marks: [stripMark(sections, unrolled(sections), [0, THICKEST_COLOUR_MM], VIRIDIS)],
    });
  }

  #drawAreas() {
    const origin = this.track.from_bifurcation ? "the bifurcation" : "the first section";
    const wall = band(this.rows, (s) => s.wall_area_mm2, (s) => s.wall_area_interval_mm2, "var(--outer)", { strokeDasharray: "5 3" });
    const lumen = band(this.rows, (s) => s.lumen_area_mm2, (s) => s.lumen_area_interval_mm2, "var(--lumen)");
    const y = { domain: [0, this.scales.area], grid: true };
    this.#plot("area", { height: 105, y, marks: [DATA.wall_is_measurable ? wall : null, lumen] }, `mm from ${origin}, towards the head →`);
  }
}

function scalesOf(sections) {
  const counted = sections.filter((section) => section.counts);
  const top = (least, read) => 1.12 * Math.max(least, d3.max(counted, read) ?? 0);
  return {
    domain: [d3.min(sections, startOf), d3.max(sections, endOf)],
    thickness: top(3, (section) => section.max_thickness_mm),
    area: top(40, (section) => Math.max(section.lumen_area_mm2, section.wall_area_mm2)),
  };
}

/** The angle at which a cut along the artery passes through its thickest wall. */
function thickestDegrees(sections) {
  const { lumen, thickness } = d3.greatest(sections, (section) => section.counts * section.max_thickness_mm);
  const [x, y] = lumen[d3.maxIndex(thickness)];
  return ((Math.atan2(y, x) * 180) / Math.PI + 360) % 360;
}

/** Stretches of neighbouring sections that give the same value. */
function runsOf(sections, read) {
  const runs = [];
  sections.forEach((section, index) => {
    const goesOn = index && runs.at(-1).value === read(section) && joined(sections[index - 1], section);
    if (goesOn) runs.at(-1).end = endOf(section);
    else runs.push({ value: read(section), start: startOf(section), end: endOf(section) });
  });
  return runs;
}
