// The review's buttons. Marked sections come first: the page opens on the most important, and a verdict leads on to the next.

const isPressed = (selector) => find(selector).ariaPressed === "true";
const saver = new Saver(viewer);
const dragging = new Dragging(viewer, saver);

/** An edit of the section that is shown now, even if its turn comes later. */
function editSection(kind, fields = {}) {
  const { section } = viewer;
  return saver.send(`edit/${kind}`, (saved) => ({ section: saved(section).key, ...fields }));
}

function setCentring(on) {
  find("#centre").ariaPressed = String(on);
  find("#section").classList.toggle("centring", on);
}

function judge(accept, click) {
  if (click.detail > 1) return; // The second of a double click would judge the next section unseen.
  const { selection, section } = viewer;
  const wasMarked = selection.some((each) => each.needs_review) || section.review_reason;
  const changed = selection.filter(({ verdict }) => verdict === "unreviewed" || (verdict === "rejected") === accept);
  if (changed.length) saver.send("edit/judge", (saved) => ({ sections: changed.map((each) => saved(each).key), accept }));
  for (const each of changed) Object.assign(each, { verdict: accept ? "accepted" : "rejected", needs_review: false });
  const next = selection.length === 1 ? section.track.sections[section.index + 1] : undefined;
  viewer.go((wasMarked && viewer.nextMarked()) || next || section);
}

function setReference() {
  const { selection } = viewer;
  saver.send("edit/reference", (saved) => ({ sections: selection.map((each) => saved(each).key) }));
}

function undo() {
  const { centre } = saver.edits.at(-1);
  if (centre) viewer.go(viewer.nearest(centre));
  saver.send("undo");
}

function rename() {
  const { elements } = find("#renaming form");
  elements.side.value = viewer.section.side;
  elements.name.value = viewer.section.artery;
  ask(find("#renaming"), (naming) => editSection("rename", naming));
}

function grade(side) {
  const { elements } = find("#grading form");
  const earlier = saver.saved.grades.find((each) => each.side === side);
  find("#grading h2 span").textContent = side;
  elements.quality.value = earlier?.quality ?? "";
  elements.reason.value = earlier?.reason ?? "";
  ask(find("#grading"), (fields) => saver.send("edit/grade", () => ({ side, ...fields })));
}

function finish() {
  const marked = d3.sum(viewer.sections, (section) => section.needs_review);
  find("#unchecked").hidden = !marked;
  find("#unchecked span").textContent = counted(marked, "marked section");
  d3.select("#cautions").selectAll("p").data(warningsShown()).join("p").attr("class", "marked").text((text) => `▲ ${text}`);
  ask(find("#finishing"), async () => {
    const status = await saver.send("finish");
    if (isSaved(status) && DATA.in_worklist && window === top) location.assign(`../../next${location.search}`);
    return status;
  });
}

function moveCentre(event) {
  if (!isPressed("#centre") || event.button) return;
  event.stopImmediatePropagation();
  setCentring(false);
  editSection("centre", { centre_mm: inPatient(viewer.section, pointIn(find("#section"), event)) });
}

const ACTIONS = {
  accept: (click) => judge(true, click),
  reject: (click) => judge(false, click),
  centre: () => setCentring(!isPressed("#centre")),
  spread: () => (find("#spread").ariaPressed = String(!isPressed("#spread"))),
  "lumen-in": () => dragging.nudge("lumen", -1),
  "lumen-out": () => dragging.nudge("lumen", 1),
  "outer-in": () => dragging.nudge("outer", -1),
  "outer-out": () => dragging.nudge("outer", 1),
  reference: setReference,
  bifurcation: () => editSection("bifurcation"),
  "grade-right": () => grade("right"),
  "grade-left": () => grade("left"),
  undo,
  rename,
  finish,
};
for (const [id, act] of Object.entries(ACTIONS)) find(`#${id}`).addEventListener("click", act);
document.addEventListener("keydown", ({ key }) => key === "Escape" && setCentring(false));
document.addEventListener("pointerdown", ({ target }) => target.closest("#refusal") || (find("#refusal").hidden = true));
find("#section").addEventListener("pointerdown", moveCentre, { capture: true });
find("#worklist")?.setAttribute("href", `../../${location.search}`);
connectAdding(viewer, saver);
viewer.go(viewer.marked[0]);

if (frameElement) {
  document.body.classList.add("paired");
  window.sectionViewer = viewer; // For pair.js.
  viewer.onGo = () => frameElement.dispatchEvent(new Event("moved"));
  for (const kind of ["focus", "blur"]) addEventListener(kind, () => frameElement.classList.toggle("has-keys", kind === "focus"));
}
