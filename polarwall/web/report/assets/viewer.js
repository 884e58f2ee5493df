// Which section is shown and how, and the drawing of everything that depends on that.

const MEASURES = {
  mean_thickness_mm: { interval: "mean_thickness_interval_mm", decimals: 2, ofWall: true },
  max_thickness_mm: { interval: "max_thickness_interval_mm", decimals: 1, ofWall: true },
  wall_area_mm2: { interval: "wall_area_interval_mm2", decimals: 0, ofWall: true },
  lumen_area_mm2: { interval: "lumen_area_interval_mm2", decimals: 0, ofWall: false },
};
const NARROWEST_PLOT_PX = 480;

class Viewer {
  neck = new Neck(DATA.neck);
  plots = new Map(); // By track, for those drawn so far.
  turns = new Map(); // By a track's title: the angle of its straightened view before the last edit.
  section; // The one that is shown, if there is any.
  anchor; // The other end of a range of sections.
  focus; // The point in the middle of the picture. It stays when an edit moves the section's centre.

  constructor() {
    PLOT.width = clamp(find("#tracks").clientWidth, NARROWEST_PLOT_PX, PLOT.width); // Or their labels would shrink with them.
    takePictures(DATA.study);
    this.#take(DATA.study);
    this.firstRange = fittedRange(this.sections, this.neck.pictures);
    this.section = this.anchor = d3.greatest(this.sections, (section) => section.counts * section.max_thickness_mm);
    this.focus = this.section?.centre;
    this.setRange(this.firstRange);
  }

  /** Shows a changed study: at the section nearest to `point`, or else just where the reader is. */
  load(study, point) {
    const { section, anchor, focus } = this;
    this.#take(study);
    const same = !point && section && counterpart(section, this.sections);
    this.section = same || this.nearest(point ?? section?.centre ?? [0, 0, 0]);
    const sameAnchor = same && counterpart(anchor, this.sections);
    this.anchor = sameAnchor && sameAnchor.track === same.track ? sameAnchor : this.section;
    this.focus = same && distanceTo(focus)(same) < reachOf(same) ? focus : this.section?.centre;
    this.draw();
  }

  nearest(point) {
    return d3.least(this.sections, distanceTo(point));
  }

  /** With `extend`, the sections from the last one shown without it make a range. */
  go(section, extend = false) {
    if (!section) return;
    if (!extend || section.track !== this.anchor.track) this.anchor = section;
    [this.section, this.focus] = [section, section.centre];
    this.draw();
    this.onGo?.();
  }

  step(by, extend) {
    this.go(this.section?.track.sections[this.section.index + by], extend);
  }

  /** Stretch by stretch, from the most important. */
  get marked() {
    return d3.sort(this.sections.filter((section) => section.needs_review), (section) => section.rank, (section) => section.index);
  }

  nextMarked() {
    const { rank, index } = this.section;
    return this.marked.find((each) => rank && (each.rank - rank || each.index - index) > 0) ?? this.marked[0];
  }

  /** At the level of the section that is shown. */
  goToTrack(track) {
    this.go(d3.least(track.sections, (section) => Math.abs(section.position_mm - this.section.position_mm)));
  }

  /** To the place of another visit's section, if this visit has that artery and both are measured from the bifurcation. */
  goToLevelOf({ side, artery, position_mm, track }) {
    const isAlike = (each) => each.side === side && (each.artery === "ECA") === (artery === "ECA");
    const alike = this.sections.filter((each) => isAlike(each) && each.track.from_bifurcation);
    if (track.from_bifurcation) this.go(d3.least(alike, (each) => Math.abs(each.position_mm - position_mm)));
  }

  byKey(key) {
    return this.sections.find((section) => String(section.key) === key);
  }

  get selection() {
    const [first, last] = d3.extent([this.anchor.index, this.section.index]);
    return this.section.track.sections.slice(first, last + 1);
  }

  /** [black, white] in the scan's units. The sliders count in widths of the first window. */
  get range() {
    const value = d3.scaleLinear(this.firstRange);
    const [level, width] = ["#level", "#window"].map((slider) => find(slider).valueAsNumber);
    return [value(level - width / 2), value(level + width / 2)];
  }

  setRange(range) {
    const [black, white] = range.map(d3.scaleLinear(this.firstRange, [0, 1]));
    find("#window").value = white - black;
    find("#level").value = (white + black) / 2;
    this.drawAll();
  }

  /** Drawn when first asked for, so that an edit waits for one track only. */
  plotsOf(track) {
    if (!this.plots.has(track)) {
      this.plots.set(track, new TrackPlots(track, this.scales, this.turns.get(track.title)));
      this.plots.get(track).drawStraightened(this.range);
      find("#tracks").append(...this.tracks.flatMap((each) => this.plots.get(each)?.element ?? []));
    }
    return this.plots.get(track);
  }

  drawAll() {
    for (const plots of this.plots.values()) plots.drawStraightened(this.range);
    this.draw();
  }

  draw() {
    const { section, range, neck, tracks } = this;
    find("#workspace").hidden = find("#hints").hidden = !section;
    if (section) {
      const plots = this.plotsOf(section.track);
      for (const each of this.plots.values()) each.element.classList.toggle("shown", each === plots);
      d3.selectAll("#tabs button").attr("aria-current", (track) => track === section.track);
      plots.showCursor(this.selection);
      const field = Math.max(DATA.field_mm / find("#zoom").value, Math.min(2 * reachOf(section) + 5, DATA.field_mm));
      const box = boxAround(section, this.focus, field);
      drawBearings(drawSection(find("#section"), section, box, range), section, box, plots.angle);
      const slice = neck.sliceOf(section.centre);
      neck.draw(find("#neck"), slice, range, tracks, { current: section, box: neck.boxAround(slice, tracks, 3) });
      this.#describe();
      this.onDraw?.(box);
    }
  }

  #take(study) {
    for (const [track, plots] of this.plots) this.turns.set(track.title, plots.turn.value);
    this.plots.clear();
    this.tracks = loadTracks(study);
    this.sections = this.tracks.flatMap((track) => track.sections);
    this.scales = scalesOf(this.sections);
    find("#tracks").replaceChildren();
    const tabs = d3.select("#tabs").selectAll("button").data(this.tracks).join("button").text((track) => track.title);
    const marked = (track) => d3.sum(track.sections, (section) => section.needs_review);
    tabs.filter(marked).append("span").attr("class", "marked").text((track) => ` ▲ ${marked(track)}`);
    tabs.on("click", (_, track) => this.goToTrack(track));
    find("#next-marked").disabled = !this.sections.some((section) => section.needs_review);
    for (const each of document.querySelectorAll(".finding")) drawThumbnail(find(".thumbnail", each), this.byKey(each.dataset.key));
  }

  #describe() {
    const { section, range: [black, white] } = this;
    const { side, artery, index, track, review_reason } = section;
    const position = number(section.position_mm, 1, track.from_bifurcation);
    const name = `${side[0].toUpperCase()}${side.slice(1)} ${artery}`;
    find("#place").textContent = `${name}\n${position} mm · ${index + 1} of ${track.sections.length}`;
    const state = STATES[stateOf(section)];
    const lines = [state && `${state.symbol} ${state.text}`, ...(section.needs_review ? review_reason.split(" + ") : [])];
    if (section.is_reference) lines.push("the reference for the stenosis");
    if (section.needs_review && section.state === "closed") lines.push("the lumen looks closed");
    find("#state").textContent = [...lines, !section.counts && "left out of the numbers"].filter(Boolean).join("\n");
    find("#state").classList.toggle("marked", section.needs_review);
    const figure = d3.format(white - black > 100 ? ".0f" : ".3~g");
    find("#levels").textContent = `W ${figure(white - black)}  L ${figure((white + black) / 2)}`;
    for (const [name, { interval, decimals, ofWall }] of Object.entries(MEASURES)) {
      const given = section.counts && (DATA.wall_is_measurable || !ofWall);
      const cell = d3.select(`[data-measure=${name}]`).text(given ? number(section[name], decimals) : "–");
      if (given) cell.append("span").attr("class", "interval").text(` ± ${number(section[interval], decimals)}`);
    }
  }
}
