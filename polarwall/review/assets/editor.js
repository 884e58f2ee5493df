// The review's buttons. Marked sections come first: the page opens on one, and a verdict leads on to the next.

const saver = new Saver(viewer);
const isCentring = () => find("#centre").ariaPressed === "true";
const edit = (kind, fields, point = viewer.section.centre) => saver.send(`edit/${kind}`, fields, point);

function setCentring(on) {
  find("#centre").ariaPressed = String(on);
  find("#section").classList.toggle("centring", on);
}

async function judge(accept) {
  const { selection, section } = viewer;
  const wasMarked = selection.some((each) => each.needs_review) || section.review_reason;
  if (!(await edit("judge", { sections: selection.map((each) => each.key), accept }))) return;
  if (wasMarked && viewer.nextMarked()) viewer.go(viewer.nextMarked());
  else if (selection.length === 1) viewer.step(1);
}

async function rename() {
  const { section } = viewer;
  find("#renaming [name=side]").value = section.side;
  find("#renaming [name=name]").value = section.artery;
  const naming = await ask(find("#renaming"));
  if (naming) edit("rename", { section: section.key, ...naming });
}

async function finish() {
  const marked = d3.sum(viewer.sections, (section) => section.needs_review);
  find("#unchecked").hidden = !marked;
  find("#unchecked").textContent = `▲ Marked sections without a verdict stay marked: ${marked}.`;
  if (await ask(find("#finishing"))) saver.send("finish", {}, viewer.section?.centre);
}

function moveCentre(event) {
  if (!isCentring() || event.button) return;
  event.stopImmediatePropagation();
  setCentring(false);
  const centre_mm = inPatient(viewer.section, pointIn(find("#section"), event));
  edit("centre", { section: viewer.section.key, centre_mm }, centre_mm);
}

const ACTIONS = {
  accept: () => judge(true),
  reject: () => judge(false),
  centre: () => setCentring(!isCentring()),
  bifurcation: () => edit("bifurcation", { section: viewer.section.key }),
  undo: () => saver.send("undo", {}, saver.edits.at(-1).centre),
  rename,
  finish,
};
for (const [id, act] of Object.entries(ACTIONS)) find(`#${id}`).addEventListener("click", act);
document.addEventListener("keydown", ({ key }) => key === "Escape" && setCentring(false));
document.addEventListener("pointerdown", ({ target }) => target.closest("#refusal") || (find("#refusal").hidden = true));
connectDragging(viewer, saver, isCentring);
find("#section").addEventListener("pointerdown", moveCentre, { capture: true });
connectAdding(viewer, saver);
viewer.go(viewer.sections.find((section) => section.needs_review));
