// A card with a canvas that pans and zooms, by pointer and by key, above a legend and a readout.
//
// A subclass has `draw(pen)`, `zoom(factor, point)`, `pan(dx, dy)`, `showWhole()`, `hover(point)`,
// `choose(point)`, `press(key, isFar)` and `resized()`. Points are in CSS pixels.

const LABEL_FONT = "11px ui-monospace, SFMono-Regular, Menlo, Consolas, monospace";
const DRAG_PIXELS = 4;
const ARROWS = { ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1] };

class Surface {
  width = 0;
  height = 0;
  #isQueued = false;
  #drag = null;

  constructor(key, role, tools = []) {
    this.canvas = element("canvas.surface", {
      tabindex: 0,
      role: "application",
      "aria-roledescription": role,
      "data-key": key,
      onkeydown: (event) => this.#onKey(event),
      onpointerdown: (event) => this.#onDown(event),
      onpointermove: (event) => this.#onMove(event),
      onpointerup: (event) => this.#onUp(event),
      onpointercancel: () => (this.#drag = null),
      onpointerleave: () => this.hover(null),
      onfocus: () => {
        if (this.hasFocus) this.hover(null);
        this.redraw();
      },
      onblur: () => this.redraw(),
    });
    this.canvas.addEventListener("wheel", (event) => this.#onWheel(event), { passive: false });
    this.heading = element("h3");
    this.legend = element("ul.legend");
    this.readout = element("p.readout", { "aria-live": "polite" });
    const buttons = [
      button("−", () => this.zoom(1 / 2), "Zoom out (-)"),
      button("+", () => this.zoom(2), "Zoom in (+)"),
      button("Whole", () => this.showWhole(), "Show the whole (0)"),
      ...tools,
    ];
    // The canvas has a key for each, so they would only lengthen the way by Tab.
    for (const each of buttons) each.tabIndex = -1;
    const head = element("header", {}, this.heading, element("div.tools", {}, buttons));
    this.node = element("section.card", {}, head, this.canvas, this.legend, this.readout);
    // A change of height from within the observer would count as a loop.
    this.observer = new ResizeObserver(() => requestAnimationFrame(() => this.measure()));
    this.observer.observe(this.canvas);
  }

  dispose() {
    this.observer.disconnect();
  }

  get hasFocus() {
    return this.canvas.matches(":focus-visible");
  }

  setHeight(height) {
    this.height = Math.ceil(height);
    this.canvas.style.height = `${this.height}px`;
  }

  /** The legend is also what the canvas says to those who cannot see it. */
  setLegend(title, items) {
    fill(this.legend, items);
    const words = items.map((item) => item.textContent).join("; ");
    this.canvas.setAttribute("aria-label", `${title}: ${words || "no lanes"}`);
  }

  redraw() {
    if (this.#isQueued) return;
    this.#isQueued = true;
    requestAnimationFrame(() => {
      this.#isQueued = false;
      if (!this.width || !this.canvas.isConnected) return;
      this.canvas.width = Math.round(this.width * devicePixelRatio);
      this.canvas.height = Math.round(this.height * devicePixelRatio);
      const pen = this.canvas.getContext("2d");
      pen.scale(devicePixelRatio, devicePixelRatio);
      pen.font = LABEL_FONT;
      pen.textBaseline = "middle";
      this.draw(pen);
    });
  }

  /** Call once the card is on the page. */
  measure(width = this.canvas.clientWidth) {
    if (!width || width === this.width) return;
    this.width = width;
    this.resized();
  }

  #onKey(event) {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    if (event.key === "+" || event.key === "=") this.zoom(2);
    else if (event.key === "-") this.zoom(1 / 2);
    else if (event.key === "0") this.showWhole();
    else if (!this.press(event.key, event.shiftKey)) return;
    event.preventDefault();
  }

  #onDown(event) {
    if (event.button !== 0) return;
    this.#drag = { x: event.offsetX, y: event.offsetY, hasMoved: false };
    this.canvas.setPointerCapture(event.pointerId);
  }

  #onMove({ offsetX: x, offsetY: y }) {
    const drag = this.#drag;
    if (!drag) return this.hover({ x, y });
    if (!drag.hasMoved && Math.hypot(x - drag.x, y - drag.y) < DRAG_PIXELS) return;
    this.pan(drag.x - x, drag.y - y);
    this.#drag = { x, y, hasMoved: true };
  }

  #onUp({ offsetX: x, offsetY: y }) {
    const isClick = this.#drag && !this.#drag.hasMoved;
    this.#drag = null;
    if (isClick) this.choose({ x, y });
  }

  /** A plain wheel is left to scroll the page. A pinch arrives as a wheel with Ctrl. */
  #onWheel(event) {
    if (!event.ctrlKey && !event.metaKey) return;
    event.preventDefault();
    this.zoom(2 ** (-clamp(event.deltaY, -50, 50) / 80), { x: event.offsetX, y: event.offsetY });
  }
}

function clipTo(pen, x, y, width, height) {
  pen.beginPath();
  pen.rect(x, y, width, height);
  pen.clip();
}

/** A frame that shows on any ground. */
function strokeFrame(pen, x, y, width, height, colour) {
  for (const [style, lineWidth] of [
    ["card", 4],
    [colour, 2],
  ]) {
    pen.strokeStyle = paint.colour(style);
    pen.lineWidth = lineWidth;
    pen.strokeRect(x, y, width, height);
  }
  pen.lineWidth = 1;
}
