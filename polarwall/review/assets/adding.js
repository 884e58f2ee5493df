// The dialog in which a reader clicks on slices of the neck: once to repair a track, or in a few slices to add an artery.

const CLICK_MARK_PX = 6;
const ZOOM_STEP = 1.15;

/** Slices of the whole scan, which zoom, pan and take the viewer's window. */
class SliceView {
  middle; // Of what is shown, in the pictures' pixels.
  centres = new Map(); // Clicked, by slice. They stay until they are outlined, so that a refusal loses none.

  constructor(viewer, onClick) {
    Object.assign(this, { viewer, neck: viewer.neck, picture: find("#slices"), slider: find("#slice"), zoom: find("#slices-zoom") });
    this.slider.max = this.neck.pictures.length - 1;
    onWheel(this.picture, (by, { ctrlKey }) => (ctrlKey ? this.#zoomBy(by) : this.#step(by)));
    find("#lower").addEventListener("click", () => this.#step(-1));
    find("#higher").addEventListener("click", () => this.#step(1));
    find("#adding").addEventListener("input", ({ target }) => {
      if (target.dataset.mirrors) find(target.dataset.mirrors).value = target.value;
      this.draw();
    });
    find("#adding").addEventListener("close", () => viewer.drawAll());
    this.picture.addEventListener("pointerdown", (start) => start.button || this.#panOrClick(start, onClick));
  }

  get slice() {
    return this.slider.valueAsNumber;
  }

  /** At the level of the section that is shown, and close on the arteries. */
  reset() {
    const { neck, viewer: { section, tracks } } = this;
    const { columns, rows } = neck.pictures[0];
    this.slider.value = section ? neck.sliceOf(section.centre) : neck.pictures.length >> 1;
    const [x, y, width, height] = section ? neck.boxAround(this.slice, tracks, this.#aspect) : [0, 0, columns, rows];
    this.middle = [x + width / 2, y + height / 2];
    this.zoom.value = section ? this.#wholeWidth / width : 1;
  }

  draw() {
    const { neck, viewer, slice, centres, middle } = this;
    for (const slider of document.querySelectorAll("[data-mirrors]")) slider.value = find(slider.dataset.mirrors).value;
    const width = this.#wholeWidth / this.zoom.valueAsNumber;
    const height = width / this.#aspect;
    const box = [middle[0] - width / 2, middle[1] - height / 2, width, height];
    const svg = neck.draw(this.picture, slice, viewer.range, viewer.tracks, { box });
    const arm = CLICK_MARK_PX / svg.node().getScreenCTM().a;
    for (const [own, centre] of centres) {
      const path = `M${neck.place(centre)}m${-arm},0h${2 * arm}m${-arm},${-arm}v${2 * arm}`;
      svg.append("path").attr("class", own === slice ? "click" : "click elsewhere").attr("d", path);
    }
    const level = number(neck.toMm([slice, middle[1], middle[0]])[2]);
    const clicked = centres.size ? ` · ${counted(centres.size, "centre")}` : "";
    find("#slice-number").textContent = `Slice ${slice + 1} of ${neck.pictures.length}\nz ${level} mm${clicked}`;
    find("#adding .main").disabled = find("#clear").disabled = !centres.size;
  }

  get #aspect() {
    return this.picture.clientWidth / this.picture.clientHeight;
  }

  get #wholeWidth() {
    const { columns, rows } = this.neck.pictures[0];
    return Math.max(columns, rows * this.#aspect);
  }

  #step(by) {
    this.slider.stepUp(by);
    this.draw();
  }

  #zoomBy(steps) {
    this.zoom.value *= ZOOM_STEP ** steps;
    this.draw();
  }

  #panOrClick(start, onClick) {
    const { columns, rows } = this.neck.pictures[0];
    const [x, y] = pointIn(this.picture, start);
    let panned = false;
    const pan = (event) => {
      panned ||= hasMoved(start, event);
      if (!panned) return;
      const [middleX, middleY] = minus(this.middle, minus(pointIn(this.picture, event), [x, y]));
      this.middle = [clamp(middleX, 0, columns), clamp(middleY, 0, rows)];
      this.draw();
    };
    follow(start, pan, () => {
      if (panned || x < 0 || y < 0 || x > columns || y > rows) return;
      onClick(this.neck.toMm([this.slice, y - 0.5, x - 0.5]));
    });
  }
}

function connectAdding(viewer, saver) {
  const dialog = find("#adding");
  const form = find("form", dialog);
  const isRepairing = () => dialog.classList.contains("repairing");
  let discard = false; // Whether the reader has just agreed to lose corrected contours.

  const view = new SliceView(viewer, (centre) => {
    if (isRepairing()) view.centres.clear();
    view.centres.set(view.slice, centre);
    view.draw();
    if (isRepairing()) form.requestSubmit();
  });

  async function outline(naming) {
    const centres_mm = [...view.centres.values()];
    const body = { ...naming, discard, ...(isRepairing() ? { centre_mm: centres_mm[0] } : { centres_mm }) };
    discard = false;
    const status = await saver.send(isRepairing() ? "edit/repair" : "edit/add", () => body, { goTo: centres_mm[0] });
    if (isSaved(status)) view.centres.clear();
    if (status === NEEDS_CONSENT) {
      saver.offer("Replace", () => {
        discard = find("#refusal").hidden = true;
        form.requestSubmit();
      });
    }
    return status;
  }

  function open(repairing) {
    if (repairing || isRepairing()) view.centres.clear();
    dialog.classList.toggle("repairing", repairing);
    ask(dialog, outline);
    if (!view.centres.size) {
      view.reset();
      form.elements.side.value = repairing ? viewer.section.side : "";
      form.elements.name.value = repairing ? viewer.section.artery : "carotid";
    }
    view.draw();
  }

  find("#add").addEventListener("click", () => open(false));
  find("#repair").addEventListener("click", () => open(true));
  find("#clear").addEventListener("click", () => {
    view.centres.clear();
    view.draw();
  });
}
