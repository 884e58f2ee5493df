// From the packed pixels of report/pictures.py to grey levels on the screen.

const WALL_GREYS = [0.3, 0.6]; // How bright a typical wall may look at first, at the least and at the most.

class Picture {
  #packed;
  #values;

  constructor(packed) {
    this.#packed = packed;
    this.columns = packed.columns;
  }

  /** In the scan's own units, row by row. */
  get values() {
    if (!this.#values) {
      const { low, high, levels } = this.#packed;
      const bytes = atob(levels);
      this.#values = new Float32Array(bytes.length).map((_, at) => low + (high - low) * (bytes.charCodeAt(at) / 255) ** 2);
    }
    return this.#values;
  }

  get rows() {
    return this.values.length / this.columns;
  }

  /** The value of a section's picture at a point in mm from its centre. */
  at(point) {
    const { values, columns } = this;
    const [x, y] = point.map((mm) => clamp((mm / DATA.field_mm + 0.5) * columns - 0.5, 0, columns - 1.001));
    const corner = Math.floor(y) * columns + Math.floor(x);
    const across = (at) => values[at] + (values[at + 1] - values[at]) * (x % 1);
    return across(corner) + (across(corner + columns) - across(corner)) * (y % 1);
  }
}

/** 256 opaque pixels, as a canvas stores them. */
function paletteOf(interpolate) {
  const colours = d3.quantize(interpolate, 256).map((colour) => d3.rgb(colour));
  return new Uint32Array(Uint8Array.from(colours.flatMap(({ r, g, b }) => [r, g, b, 255])).buffer);
}

const GREYS = paletteOf(d3.interpolateRgb("black", "white"));

/** A canvas with a pixel for each value. The palette spans `low` to `high`, and NaN stays clear. */
function canvasOf(values, columns, [low, high], palette = GREYS) {
  const image = new ImageData(columns, values.length / columns);
  const pixels = new Uint32Array(image.data.buffer);
  values.forEach((value, at) => (pixels[at] = palette[clamp(Math.round((255 * (value - low)) / (high - low)), 0, 255)] ?? 0));
  const canvas = Object.assign(document.createElement("canvas"), { width: image.width, height: image.height });
  canvas.getContext("2d").putImageData(image, 0, 0);
  return canvas;
}

/** Fills `canvas` with the part [x, y, width, height] of a picture, in its pixels. */
function paint(canvas, picture, range, [x, y, width, height], longerSide) {
  const scale = longerSide / Math.max(width, height);
  Object.assign(canvas, { width: width * scale, height: height * scale });
  const context = Object.assign(canvas.getContext("2d"), { imageSmoothingQuality: "high" });
  context.setTransform(scale, 0, 0, scale, -x * scale, -y * scale);
  context.drawImage(canvasOf(picture.values, picture.columns, range), 0, 0);
}

/** [black, white] that shows the wall well, even beside bright fat. With no sections, it suits the `neck`. */
function fittedRange(sections, neck) {
  const shown = sections.length ? sections.map((section) => section.picture) : neck;
  const some = shown.flatMap((picture) => d3.range(0, picture.values.length, 37).map((at) => picture.values[at]));
  const walls = sections.flatMap(({ picture, lumen, outer }) =>
    d3.range(0, 6, 1.5).map((angle) => picture.at(onRay(angle, d3.mean([lumen, outer], (each) => crossing(each, angle).radius)))),
  );
  const black = d3.quantile(some, 0.002);
  const [highest, lowest] = WALL_GREYS.map((grey) => black + (d3.median(walls) - black) / grey);
  const bright = d3.quantile(some, 0.995);
  const white = walls.length && DATA.wall_is_measurable ? clamp(bright, lowest, highest) : bright;
  return [black, white > black ? white : black + 1];
}
