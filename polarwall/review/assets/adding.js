// The dialog in which a reader clicks the centres of an artery, one in a slice.

const CLICK_MARK_PX = 6;

/** Opens a dialog, and gives its form's fields if the reader agreed. */
function ask(dialog) {
  dialog.returnValue = "";
  dialog.showModal();
  const answer = () => dialog.returnValue === "yes" && Object.fromEntries(new FormData(find("form", dialog)));
  return new Promise((resolve) => dialog.addEventListener("close", () => resolve(answer()), { once: true }));
}

function connectAdding(viewer, saver) {
  const { neck } = viewer;
  const [dialog, picture, slider] = ["#adding", "#slices", "#slice"].map((selector) => find(selector));
  const centres = new Map(); // By slice. They stay until they are outlined, so that a refusal loses none.
  slider.max = neck.pictures.length - 1;

  function draw() {
    const slice = slider.valueAsNumber;
    const svg = neck.draw(picture, slice, viewer.range, viewer.tracks);
    const arm = CLICK_MARK_PX / svg.node().getScreenCTM().a;
    for (const [own, centre] of centres) {
      const path = `M${neck.place(centre)}m${-arm},0h${2 * arm}m${-arm},${-arm}v${2 * arm}`;
      svg.append("path").attr("class", own === slice ? "click" : "click elsewhere").attr("d", path);
    }
    const level = number(neck.toMm([slice, neck.pictures[0].rows / 2, neck.pictures[0].columns / 2])[2]);
    const clicked = `${centres.size} centre${centres.size === 1 ? "" : "s"}`;
    find("#slice-number").textContent = `Slice ${slice + 1} of ${neck.pictures.length}\nz ${level} mm · ${clicked}`;
    find(".main", dialog).disabled = find("#clear").disabled = !centres.size;
  }

  function step(by) {
    slider.stepUp(by);
    draw();
  }

  picture.addEventListener("click", (event) => {
    const [[x, y], { columns, rows }] = [pointIn(picture, event), neck.pictures[0]];
    if (x < 0 || y < 0 || x > columns || y > rows) return;
    centres.set(slider.valueAsNumber, neck.toMm([slider.valueAsNumber, y - 0.5, x - 0.5]));
    draw();
  });
  onWheel(picture, step);
  slider.addEventListener("input", draw);
  find("#lower").addEventListener("click", () => step(-1));
  find("#higher").addEventListener("click", () => step(1));
  find("#clear").addEventListener("click", () => (centres.clear(), draw()));

  find("#add").addEventListener("click", async () => {
    if (!centres.size) {
      slider.value = viewer.section ? neck.sliceOf(viewer.section.centre) : neck.pictures.length >> 1;
      find("[name=side]", dialog).value = "";
      find("[name=name]", dialog).value = "carotid";
    }
    const asked = ask(dialog);
    draw();
    const naming = await asked;
    const centres_mm = [...centres.values()];
    if (naming && (await saver.send("edit/add", { ...naming, centres_mm }, centres_mm[0]))) centres.clear();
  });
}
