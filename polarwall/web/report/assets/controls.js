// What the keys, the mouse and the buttons do. A button's `data-keys` press it.

const WHEEL_STEP = 40; // Of a touchpad's small movements, this much makes a step.
const WINDOW_PER_PIXEL = 1 / 250;

/** Calls `move` as the pointer that `start` pressed moves, and then `end`. */
function follow(start, move, end = () => {}) {
  const following = new AbortController();
  const options = { signal: following.signal };
  start.currentTarget.setPointerCapture(start.pointerId);
  start.currentTarget.addEventListener("pointermove", move, options);
  start.currentTarget.addEventListener("lostpointercapture", () => (following.abort(), end()), options);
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
  if (event.altKey || event.target.matches(event.key.startsWith("Arrow") ? "select, input" : "select")) return;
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
    const finding = target.closest(".finding");
    if (!finding) return;
    viewer.go(viewer.byKey(finding.dataset.key));
    find("#workspace").scrollIntoView({ behavior: "smooth", block: "nearest" });
  });
  find(".sliders").addEventListener("input", () => viewer.draw());
  find(".sliders").addEventListener("change", () => viewer.drawAll());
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
