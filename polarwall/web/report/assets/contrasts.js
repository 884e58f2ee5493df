// Every contrast of the section that is shown, side by side. They share the viewer's place, zoom, window and contours.

const TILE_PIXELS = 420;
const RATIO_WINDOWS = { tof: [0, 5], mprage: [0, 4], snap: [-2, 5] }; // Black and white, as ratios to muscle.
const USUAL_WINDOW = [0, 3];

const pathOf = (rings) => rings.map(outlineOf).join("");

/** Those that count are filled, and those that are only proposed are dashed. */
function drawComponents(svg, { regions, proposals }) {
  for (const [style, shown] of [["proposed", proposals], ["counted", regions]]) {
    for (const [name, { rings }] of Object.entries(shown).filter(([, region]) => region.rings.length)) {
      const hue = DATA.contrasts.components[name].colour;
      svg.append("path").attr("class", `component ${name} ${style}`).style("--hue", hue).attr("d", pathOf(rings));
    }
  }
}

class Tiles {
  constructor(viewer) {
    this.viewer = viewer;
    this.tiles = d3.select("#tiles").style("--count", DATA.contrasts.tiles.length).selectAll("div").data(DATA.contrasts.tiles).join("div");
    this.tiles.attr("class", "picture tile").attr("data-contrast", ({ name }) => name);
    for (const tag of ["canvas", "svg"]) this.tiles.append(tag);
    this.tiles.append("p").attr("class", "corner title").text(({ title }) => title);
    this.tiles.append("p").attr("class", "corner signal");
    onWheel(find("#tiles"), (by, event) => viewer.step(by, event.shiftKey));
    viewer.onDraw = (box) => this.#draw(viewer.section, box);
    viewer.draw();
  }

  #draw(section, box) {
    const { contrasts } = section;
    this.tiles.each(({ name }, index, elements) => this.#drawTile(elements[index], name, section, box));
    drawComponents(d3.select("#section svg"), contrasts);
    if (contrasts.muscle_mm) {
      const { neck } = this.viewer; // Its picture holds a sample that lies beyond the tiles.
      this.#drawMuscle(d3.select("#neck svg"), neck.place(contrasts.muscle_mm), 1 / neck.pixelMm);
    }
    find("#contrasts h2").textContent = find("#place").textContent.replace("\n", ", ");
    this.#describe(contrasts);
  }

  #drawTile(element, name, section, box) {
    const { tiles, muscle_mm, enhancement_percent } = section.contrasts;
    const { picture: pictureName, muscle, signal, blank } = tiles[name];
    const picture = pictures.get(pictureName);
    const canvas = find("canvas", element);
    if (picture) {
      const pixels = box.map((mm, index) => ((mm + (index < 2 ? DATA.field_mm / 2 : 0)) * picture.columns) / DATA.field_mm);
      paint(canvas, picture, this.#rangeOf(name, muscle || d3.mean(picture.values, Math.abs) || 1), pixels, TILE_PIXELS);
    } else canvas.getContext("2d").reset();
    const svg = d3.select(element).select("svg").attr("viewBox", box);
    svg.selectChildren().remove();
    drawContours(svg, section);
    drawComponents(svg, section.contrasts);
    if (muscle_mm) this.#drawMuscle(svg, inPlane(section, muscle_mm), 1);
    const rise = name === "post" && enhancement_percent !== null ? ` (${number(enhancement_percent, 0, true)}%)` : "";
    const text = signal ? `Wall ${number(signal.mean, 2)} × muscle${rise}, max ${number(signal.highest, 1)}` : blank ? `▲ Blank: ${blank}` : "";
    d3.select(element).select(".signal").text(text).classed("marked", !signal);
  }

  #drawMuscle(svg, [x, y], perMm) {
    const radius = DATA.contrasts.sample_radius_mm * perMm;
    svg.append("circle").attr("class", "muscle").attr("cx", x).attr("cy", y).attr("r", radius);
    drawText(svg.append("g").attr("class", "muscle"), "M", [x, y], 0.9 * radius);
  }

  /** The viewer's sliders count in widths of each tile's first window. */
  #rangeOf(name, muscle) {
    const value = d3.scaleLinear((RATIO_WINDOWS[name] ?? USUAL_WINDOW).map((ratio) => ratio * muscle));
    const [level, width] = ["#level", "#window"].map((slider) => find(slider).valueAsNumber);
    return [value(level - width / 2), value(level + width / 2)];
  }

  #describe({ regions, proposals }) {
    const keys = Object.entries(DATA.contrasts.components).map(([name, { title, colour }]) => {
      const isProposed = !regions[name] && proposals[name]?.area_mm2 > 0;
      const area = (regions[name] ?? (isProposed ? proposals[name] : undefined))?.area_mm2;
      const amount = area === undefined ? "–" : `${number(area, 1)} mm²${isProposed ? ", proposed" : ""}`;
      return { name, colour, isProposed, text: `${title} ${amount}` };
    });
    const spans = d3.select("#components").selectAll("span").data(keys).join("span");
    spans.attr("class", ({ name, isProposed }) => `key ${name} ${isProposed ? "proposed" : ""}`).style("--hue", ({ colour }) => colour);
    spans.text(({ text }) => text);
  }
}
