// What the keys, the mouse and the buttons do. A button's `data-keys` press it.

const WHEEL_STEP = 40; // Of a touchpad's small movements, this much makes a step.
const WINDOW_PER_PIXEL = 1 / 250;

let gesture; // While a pointer is followed: a promise of its end.
const gestureEnded = async () => {
  while (gesture) await gesture;
};

/** Calls `move` as the pointer that `start` pressed moves, and then `end`; or `cancel`, if the browser takes it to scroll. */
function follow(start, move, end = () => {}, cancel = () => {}) {
  const following = new AbortController();
  const options = { signal: following.signal };
  const own = (gesture = new Promise((resolve) => following.signal.addEventListener("abort", resolve)));
  const stopWith = (act) => () => {
    if (gesture === own) gesture = undefined;
    following.abort();
    act();
  };
  start.currentTarget.setPointerCapture(start.pointerId);
  start.currentTarget.addEventListener("pointermove", move, options);
  start.currentTarget.addEventListener("pointercancel", stopWith(cancel), options);
  start.currentTarget.addEventListener("lostpointercapture", stopWith(end), options);
}

function onWheel(element, step) {
  let turned = 0;
  const listen = (event) => {
    event.preventDefault();
    turned -= event.deltaMode ? Math.sign(event.deltaY) * WHEEL_STEP : event.deltaY || event.deltaX;
    if (Math.abs(turned) < WHEEL_STEP) return;
    step(Math.sign(turned), event);
    turned = 0;
  };
  element.addEventListener("wheel", listen, { passive: false });
}

function pressButtonOf(event) {
  if (event.altKey || event.target.matches(event.key.length > 1 ? "select, input" : "select, input:not([type=range])")) return;
  const key = (event.ctrlKey || event.metaKey ? "Control+" : "") + (event.key.length > 1 ? event.key : event.key.toLowerCase());
  const button = find(`[data-keys~="${CSS.escape(key)}"]`, find("dialog[open]") ?? document);
  if (!button?.checkVisibility() || button.disabled) return;
  event.preventDefault();
  if (event.repeat && !key.startsWith("Arrow")) return; // A key that is held down must give no verdicts unseen.
  button.dispatchEvent(new MouseEvent("click", { shiftKey: event.shiftKey, bubbles: true }));
}

function connectControls(viewer) {
  const clicks = {
    back: (event) => viewer.step(-1, event.shiftKey),
    on: (event) => viewer.step(1, event.shiftKey),
    first: (event) => viewer.go(viewer.section.track.sections[0], event.shiftKey),
    last: (event) => viewer.go(viewer.section.track.sections.at(-1), event.shiftKey),
    "next-marked": () => viewer.go(viewer.nextMarked()),
    "next-track": () => viewer.goToTrack(viewer.tracks[(viewer.tracks.indexOf(viewer.section.track) + 1) % viewer.tracks.length]),
    contours: () => find("#contours").setAttribute("aria-pressed", !document.body.classList.toggle("bare")),
    fit: () => viewer.setRange(fittedRange([viewer.section])),
  };
  for (const [id, act] of Object.entries(clicks)) find(`#${id}`).addEventListener("click", act);
  document.addEventListener("keydown", pressButtonOf);
  document.addEventListener("pointerup", ({ target }) => target.type === "range" && target.blur()); // Frees the arrows.
  const plotAll = () => viewer.tracks.forEach((track) => viewer.plotsOf(track));
  addEventListener("load", () => setTimeout(plotAll)); // So that their images are ready for the printer.
  addEventListener("beforeprint", plotAll);
  addEventListener("beforeprint", () => d3.selectAll("details").property("open", true));

  find("#numbers").addEventListener("click", ({ target }) => {
    const finding = target.closest("[data-key]");
    if (!finding) return;
    viewer.go(viewer.byKey(finding.dataset.key));
    find("#workspace").scrollIntoView({ behavior: "smooth", block: "nearest" });
  });
  find("#viewer .sliders").addEventListener("input", () => viewer.draw());
  find("#viewer .sliders").addEventListener("change", () => viewer.drawAll());
  connectPlots(viewer);
  connectSection(viewer);
}

function connectPlots(viewer) {
  const plots = () => viewer.plotsOf(viewer.section.track);
  find("#tracks").addEventListener("pointerdown", (start) => {
    if (start.button || !start.target.closest("svg")) return;
    const go = (event) => viewer.go(plots().sectionAt(event), event.shiftKey);
    go(start);
    follow(start, go);
  });
  find("#tracks").addEventListener("input", () => {
    plots().drawStraightened(viewer.range);
    viewer.draw();
  });
}

function connectSection(viewer) {
  const picture = find("#section");
  for (const each of [picture, find("#neck")]) onWheel(each, (by, event) => viewer.step(by, event.shiftKey));
  picture.addEventListener("contextmenu", (event) => event.preventDefault());
  picture.addEventListener("pointerdown", (start) => {
    if (start.pointerType === "touch") return; // A finger scrolls the page, and has the sliders for this.
    const [width, level] = [find("#window").valueAsNumber, find("#level").valueAsNumber];
    let moved = false;
    const move = (event) => {
      find("#window").value = width + (event.clientX - start.clientX) * WINDOW_PER_PIXEL;
      find("#level").value = level + (event.clientY - start.clientY) * WINDOW_PER_PIXEL;
      moved = true;
      viewer.draw();
    };
    follow(start, move, () => moved && viewer.drawAll());
  });
}

/** In a batch's folder, a report takes its study's name from its own address. The file itself holds no path. */
function nameStudy() {
  const [, name] = location.pathname.match(/\/studies\/([^/]+)\/report\.html$/) ?? [];
  if (!name) return;
  find("#cohort").hidden = false;
  if (!DATA.label) document.title = find("h1").textContent = `${decodeURIComponent(name)} · ${document.title}`;
}
