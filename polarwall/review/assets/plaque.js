// A reader's work on the plaque: marking components, nudging a contrast, moving the muscle sample, and stating the rest.

const LOOP_STEP_MM = 0.15;

function statePlaque(side) {
  const { elements } = find("#stating form");
  const earlier = saver.saved.statements.find((each) => each.side === side);
  find("#stating h2 span").textContent = side;
  elements.cap.value = earlier?.cap ?? "";
  for (const name of ["ulcer", "thrombus"]) elements[name].checked = Boolean(earlier?.[name]);
  ask(find("#stating"), ({ cap, ulcer, thrombus }) => saver.send("edit/plaque", () => ({ side, cap, ulcer: Boolean(ulcer), thrombus: Boolean(thrombus) })));
}

function mark(action, outline_mm) {
  const [{ selection }, component] = [viewer, find("#component").value];
  saver.send("edit/mark", (saved) => ({ sections: selection.map((each) => saved(each).key), component, action, outline_mm }));
}

function nudge(contrast, [x, y, z, turn_degrees]) {
  editSection("nudge", { contrast, by_mm: [x, y, z], turn_degrees });
}

function chooseTool(tool) {
  d3.select("#tiles").attr("data-tool", tool ?? null);
  for (const button of document.querySelectorAll("button[data-tool]")) button.ariaPressed = String(button.dataset.tool === tool);
}

function drawLoop(start, tile, action) {
  const points = [pointIn(tile, start)];
  const path = d3.select(tile).select("svg").append("path").attr("class", "loop");
  const move = (event) => {
    const point = pointIn(tile, event);
    if (Math.hypot(...minus(point, points.at(-1))) >= LOOP_STEP_MM) points.push(point);
    path.attr("d", outlineOf(points));
  };
  follow(start, move, () => (points.length >= 3 ? mark(action, points) : viewer.draw()), () => viewer.draw());
}

function dragPicture(start, tile) {
  const { contrast } = tile.dataset;
  if (contrast === DATA.contrasts.tiles[0].name) return; // The others are laid on this one.
  find("#nudged").value = contrast;
  const canvas = find("canvas", tile);
  let by;
  const move = (event) => {
    if (!by && !hasMoved(start, event)) return;
    by = minus(pointIn(tile, event), pointIn(tile, start));
    canvas.style.translate = `${event.clientX - start.clientX}px ${event.clientY - start.clientY}px`;
  };
  const putBack = () => (canvas.style.translate = "");
  follow(start, move, () => (putBack(), by && nudge(contrast, [...by, 0, 0])), putBack);
}

function useTool(start) {
  const [tile, { tool }] = [start.currentTarget, find("#tiles").dataset];
  if (start.button || !tool || saver.finished) return;
  if (tool === "nudge") dragPicture(start, tile);
  else if (tool !== "muscle") drawLoop(start, tile, tool);
  else {
    editSection("muscle", { point_mm: pointIn(tile, start) });
    chooseTool();
  }
}

find("#numbers").addEventListener("click", ({ target }) => target.matches(".state-plaque") && statePlaque(target.dataset.side));
if (tiles) {
  tiles.tiles.on("pointerdown", useTool);
  for (const action of ["accept", "clear"]) find(`#mark-${action}`).addEventListener("click", () => mark(action));
  d3.selectAll("button[data-tool]").on("click", ({ currentTarget: button }) => chooseTool(button.ariaPressed === "true" ? undefined : button.dataset.tool));
  d3.selectAll("[data-nudge]").on("click", ({ currentTarget }) => nudge(find("#nudged").value, currentTarget.dataset.nudge.split(",").map(Number)));
  d3.selectAll("#plaque-tools select").on("change", ({ target }) => target.blur()); // Frees the arrows.
  document.addEventListener("keydown", ({ key }) => key === "Escape" && chooseTool());
}
