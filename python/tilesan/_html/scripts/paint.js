// The theme's colours, and the pattern of each mark, which tells it apart with no colour at all.

const PATTERN_SIZE = 8;
// Strokes and filled squares in one repeat of each pattern.
const PATTERNS = {
  storage: {
    squares: [
      [3, 3, 1],
      [4, 3, 1],
      [5, 3, 1],
    ],
  },
  masked: {
    squares: [
      [1, 1, 2],
      [5, 5, 2],
    ],
  },
  padding: {
    lines: [
      [2.5, 0, 2.5, 8],
      [6.5, 0, 6.5, 8],
    ],
    width: 1,
  },
  block: {
    lines: [
      [0, 4.5, 8, 4.5],
      [4.5, 0, 4.5, 8],
    ],
    width: 1,
  },
  rival: {
    lines: [
      [-4, -4, 12, 12],
      [4, -4, 12, 4],
      [-4, 4, 4, 12],
    ],
    width: 1.5,
  },
  "out-of-view": {
    lines: [
      [0, 2, 8, 2],
      [0, 6, 8, 6],
    ],
    width: 2,
  },
  undefined: {
    lines: [
      [-4, 12, 12, -4],
      [-4, 4, 4, -4],
      [4, 12, 12, 4],
    ],
    width: 2,
  },
  overlap: {
    squares: [
      [0, 0, 4],
      [4, 4, 4],
    ],
  },
  stray: {
    lines: [
      [-1, -1, 9, 9],
      [-1, 9, 9, -1],
    ],
    width: 1.2,
  },
};

const paint = {
  cache: new Map(),

  /** Call when the theme has changed. */
  forget() {
    this.cache.clear();
  },

  /** The value of a variable of the style sheet. */
  colour(name) {
    if (!this.cache.has(name)) {
      const style = getComputedStyle(document.documentElement);
      this.cache.set(name, style.getPropertyValue(`--${name}`).trim());
    }
    return this.cache.get(name);
  },

  mark(mark) {
    return this.fill(MARKS[mark]);
  },

  /** A fill style: the colour, or its pattern if it has one. */
  fill(name) {
    if (!PATTERNS[name]) return this.colour(name);
    const key = `${name} at ${devicePixelRatio}`;
    if (!this.cache.has(key)) this.cache.set(key, this.pattern(name));
    return this.cache.get(key);
  },

  pattern(name) {
    const { lines = [], squares = [], width = 1 } = PATTERNS[name];
    const side = Math.round(PATTERN_SIZE * devicePixelRatio);
    const pen = element("canvas", { width: side, height: side }).getContext("2d");
    pen.scale(side / PATTERN_SIZE, side / PATTERN_SIZE);
    pen.fillStyle = this.colour(name);
    pen.fillRect(0, 0, PATTERN_SIZE, PATTERN_SIZE);
    pen.fillStyle = pen.strokeStyle = this.colour(`${name}-ink`);
    pen.lineWidth = width;
    for (const [x, y, size] of squares) pen.fillRect(x, y, size, size);
    for (const line of lines) strokeLine(pen, ...line);
    const pattern = pen.createPattern(pen.canvas, "repeat");
    pattern.setTransform(new DOMMatrix().scale(1 / devicePixelRatio));
    return pattern;
  },
};

function strokeLine(pen, ...points) {
  pen.beginPath();
  for (let at = 0; at < points.length; at += 2) pen.lineTo(points[at], points[at + 1]);
  pen.stroke();
}

/** An item of a legend. `draw(pen)` fills a square of 16 pixels. */
function legendItem(draw, ...text) {
  const side = Math.round(16 * devicePixelRatio);
  const swatch = element("canvas", { width: side, height: side, "aria-hidden": "true" });
  const pen = swatch.getContext("2d");
  pen.scale(side / 16, side / 16);
  draw(pen);
  return element("li", {}, swatch, element("span", {}, text));
}

function filledWith(style) {
  return (pen) => {
    pen.fillStyle = style;
    pen.fillRect(0, 0, 16, 16);
    pen.strokeStyle = paint.colour("rule");
    pen.strokeRect(0.5, 0.5, 15, 15);
  };
}
