// The arteries as the page holds them, and the plane geometry of their contours. Lengths are mm.

const BOUNDARIES = ["lumen", "outer"];
const LETTERS = ["RL", "AP", "FH"]; // The two ends of each patient axis.
const JOINED_WITHIN = 1.5; // Sections whose planes are further apart than this many of their lengths have a gap between them.
const SAME_PLANE_MM = 0.05;
const OBLIQUE = 0.4; // A direction with this much of a second axis gets that one's letter too.

const dot = (a, b) => d3.sum(a, (value, index) => value * b[index]);
const minus = (a, b) => a.map((value, index) => value - b[index]);
const pictures = new Map(); // By name. An edit sends only those that are new.

function takePictures(study) {
  for (const [name, packed] of Object.entries(study.pictures)) pictures.set(name, new Picture(packed));
}

function loadTracks(study) {
  return study.tracks.map((sent) => {
    const track = { ...sent };
    track.sections = sent.sections.map((section, index) => ({
      ...section,
      track,
      index,
      centre: [section.x_mm, section.y_mm, section.z_mm],
      picture: pictures.get(section.picture),
      lumen: pointsOf(section.lumen),
      outer: pointsOf(section.outer),
      thickness: section.thickness.map((steps) => steps / DATA.steps_per_mm),
    }));
    return track;
  });
}

function pointsOf(steps) {
  return d3.range(0, steps.length, 2).map((at) => [steps[at] / DATA.steps_per_mm, steps[at + 1] / DATA.steps_per_mm]);
}

const inPlane = (section, point) => section.axes.map((axis) => dot(axis, minus(point, section.centre)));
const towards = ({ axes }, [x, y]) => axes[0].map((value, index) => x * value + y * axes[1][index]);
const inPatient = (section, point) => towards(section, point).map((value, index) => value + section.centre[index]);
const onRay = (angle, radius = 1) => [radius * Math.cos(angle), radius * Math.sin(angle)];
const startOf = (section) => section.position_mm - section.length_mm / 2;
const endOf = (section) => section.position_mm + section.length_mm / 2;
const joined = (a, b) => Math.abs(dot(minus(b.centre, a.centre), a.normal)) <= (JOINED_WITHIN * (a.length_mm + b.length_mm)) / 2;

const distanceTo = (point) => (section) => Math.hypot(...minus(section.centre, point));
const reachOf = (section) => d3.max(section.outer, (point) => Math.hypot(...point));

/** What has become of a section among the `sections` of an edited study: the one on its lumen, or the one it was moved to. */
function counterpart(section, sections) {
  const level = sections.filter((each) => Math.abs(dot(minus(each.centre, section.centre), section.normal)) < SAME_PLANE_MM);
  const distance = distanceTo(section.centre);
  const inItsPlace = level.find((each) => String(each.key) === String(section.key));
  const nearest = d3.least(level, (each) => distance(each) - (each === inItsPlace) * SAME_PLANE_MM);
  return nearest && distance(nearest) < reachOf(section) ? nearest : inItsPlace;
}

/** Such as "A", or "AL" for a direction between anterior and left. */
function lettersOf(direction) {
  const axes = d3.sort([0, 1, 2], (axis) => -Math.abs(direction[axis]));
  const named = axes.filter((axis, rank) => rank === 0 || Math.abs(direction[axis]) > OBLIQUE * Math.hypot(...direction));
  return named.map((axis) => LETTERS[axis][Number(direction[axis] > 0)]).join("");
}

/** Where a ray from the centre first leaves a contour: its radius, and the nearer of that edge's two points. */
function crossing(contour, angle) {
  const [x, y] = onRay(angle);
  let found = { radius: NaN, point: -1 };
  contour.forEach((from, index) => {
    const next = (index + 1) % contour.length;
    const to = contour[next];
    const [before, after] = [from[1] * x - from[0] * y, to[1] * x - to[0] * y];
    if (before > 0 === after > 0) return;
    const share = before / (before - after);
    const radius = (from[0] + share * (to[0] - from[0])) * x + (from[1] + share * (to[1] - from[1])) * y;
    if (radius > 0 && !(radius > found.radius)) found = { radius, point: share < 0.5 ? index : next };
  });
  return found;
}

/** The sections that count, with null wherever the line through them must break. */
function withGaps(sections) {
  return sections.flatMap((section, index) => [
    ...(index && !joined(sections[index - 1], section) ? [null] : []),
    section.counts ? section : null,
  ]);
}

/** A key of STATES, or "unreviewed". */
function stateOf({ needs_review, verdict, by_reader }) {
  return needs_review ? "marked" : verdict === "unreviewed" && by_reader ? "followed" : verdict;
}

const STATES = {
  marked: { symbol: "▲", text: "Marked", hue: "var(--marked)" },
  accepted: { symbol: "✓", text: "Accepted", hue: "var(--checked)" },
  edited: { symbol: "◆", text: "Edited", hue: "var(--checked)" },
  followed: { symbol: "◇", text: "Follows an edit", hue: "var(--outer)" },
  rejected: { symbol: "×", text: "Rejected", hue: "var(--quiet)" },
};
