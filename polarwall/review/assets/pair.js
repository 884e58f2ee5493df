// Keeps two visits on the same artery, at the same distance from the bifurcation. Each is an editor in a frame.

const frames = [...document.querySelectorAll("iframe")];
const together = document.querySelector("#together");

/** The other visit follows. A study that could not be opened has no viewer. */
function lead(frame) {
  const { section } = frame.contentWindow.sectionViewer ?? {};
  const other = frames.find((each) => each !== frame).contentWindow.sectionViewer;
  if (together.checked && section && other) other.goToLevelOf(section);
}

for (const frame of frames) {
  // Only the frame that the reader works in leads, so that a late save in the other moves nothing.
  frame.addEventListener("moved", () => document.activeElement === frame && lead(frame));
}
together.addEventListener("change", () => lead(frames[0]));
addEventListener("load", () => {
  lead(frames[0]);
  frames[0].contentWindow.focus();
});
