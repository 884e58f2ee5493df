// Slices through the whole neck, which show whether a section lies on the right vessel.

const NECK_PIXELS = 1200;

class Neck {
  constructor({ to_mm, to_index, pictures }) {
    this.pictures = pictures.map((packed) => new Picture(packed));
    this.toMm = (indices) => to_mm.map((row) => dot(row, [...indices, 1]));
    this.toIndex = (point) => to_index.map((row) => dot(row, [...point, 1]));
    this.step = (axis) => to_mm.map((row) => row[axis]);
    this.pixelMm = Math.hypot(...this.step(2));
  }

  sliceOf(point) {
    return clamp(Math.round(this.toIndex(point)[0]), 0, this.pictures.length - 1);
  }

  /** [x, y] in the pictures, where a pixel spans one unit. */
  place(point) {
    const [, row, column] = this.toIndex(point);
    return [column + 0.5, row + 0.5];
  }

  /** A slice, with each artery ringed and named. `box` is the part to show, and `current` the section to stress. */
  draw(element, slice, range, tracks, { current, box } = {}) {
    const picture = this.pictures[slice];
    box ??= [0, 0, picture.columns, picture.rows];
    paint(find("canvas", element), picture, range, box, NECK_PIXELS);
    const svg = d3.select(element).select("svg").attr("viewBox", box);
    svg.selectChildren().remove();
    const [x, y, width, height] = box;
    const size = 13 * Math.max(width / element.clientWidth, height / element.clientHeight);
    if (!Number.isFinite(size)) return svg; // It is not shown.
    for (const track of tracks) {
      const here = track.sections.filter((each) => each.verdict !== "rejected" && this.sliceOf(each.centre) === slice);
      const nearest = d3.least(here, (each) => Math.abs(this.toIndex(each.centre)[0] - slice));
      if (track === current?.track) this.#ring(svg, current, "current", size);
      else if (nearest) this.#ring(svg, nearest, "other", size);
    }
    drawText(svg, lettersOf(this.step(2).map((mm) => -mm)), [x + size, y + height / 2], size);
    drawText(svg, lettersOf(this.step(2)), [x + width - size, y + height / 2], size);
    return svg;
  }

  /** The part of a slice that holds the arteries at its level, as wide for its height as `aspect`. */
  boxAround(slice, tracks, aspect) {
    const level = (each) => Math.abs(this.toIndex(each.centre)[0] - slice);
    const places = tracks.map((track) => this.place(d3.least(track.sections, level).centre));
    const [across, down] = [0, 1].map((axis) => d3.extent(places, (place) => place[axis]));
    const margin = 22 / this.pixelMm;
    const width = Math.max(across[1] - across[0] + 2 * margin, (down[1] - down[0] + margin) * aspect, 110 / this.pixelMm);
    return [d3.mean(across) - width / 2, d3.mean(down) - width / aspect / 2, width, width / aspect];
  }

  #ring(svg, section, style, textSize) {
    const [x, y] = this.place(section.centre);
    const radius = (reachOf(section) + 1) / this.pixelMm;
    svg.append("circle").attr("class", `contour ${style}`).attr("cx", x).attr("cy", y).attr("r", radius);
    const offset = (section.artery === "ECA" ? -1 : 1) * (radius + 0.6 * textSize); // Each on the side away from the other.
    drawText(svg, section.artery, [x, y + offset], 0.85 * textSize);
  }
}
