// A picture as a grid: its view, its cursor and its overview.

const GRID_TOP = 20;
const GRID_HEIGHTS = { large: 280, small: 140 };
const OVERVIEW_WIDTH = 44;
const CLOSEST_CELL = 44;

class Grid extends Surface {
  view = null;
  cursor = null;
  // Whether the reader has zoomed or panned, in which case the view is kept while it shows lanes.
  isMoved = false;

  constructor(key, selection) {
    const toLanes = button("Lanes", () => this.showLanes(), "Go to the marked lanes (1)");
    super(key, "grid", [toLanes]);
    Object.assign(this, { selection, toLanes });
  }

  show(given, size) {
    // A backdrop that the selection covers need not be drawn.
    const isCovered = [...(given.backdrop?.makers ?? [])].every((each) =>
      given.runs.makers.has(each),
    );
    const picture = { ...given, backdrop: isCovered ? null : given.backdrop };
    const isAlike = this.picture?.plane === picture.plane && this.size === size;
    Object.assign(this, { picture, size, whole: wholeBox(picture), lanes: lanesBox(picture) });
    this.node.className = `card ${size}`;
    this.toLanes.hidden = this.lanes.isEmpty;
    const subtitle = joined([picture.subtitle, picture.plane.explanation, picture.caption], " · ");
    fill(this.heading, element("code", {}, picture.title), " ", element("span", {}, subtitle));
    this.setLegend(this.heading.textContent, legendOf(picture));
    fill(this.readout);
    const isInSight = this.view && (this.lanes.isEmpty || this.#visible.meets(this.lanes));
    if (isAlike && this.isMoved && isInSight) return this.redraw();
    if (!isAlike || document.activeElement !== this.canvas) this.cursor = null;
    this.resized();
  }

  resized() {
    if (!this.width) return;
    const { picture, whole, lanes } = this;
    this.isMoved = false;
    const box = openingBox(picture, whole, lanes, this.#room(whole).width, GRID_HEIGHTS[this.size]);
    this.#frame(box, true);
  }

  showWhole() {
    this.isMoved = true;
    this.#frame(this.whole, false);
  }

  showLanes() {
    if (this.lanes.isEmpty) return;
    this.isMoved = true;
    this.cursor = null;
    this.#frame(surroundings(this.lanes, this.whole), false);
  }

  zoom(factor, point = this.#anchor) {
    const { view } = this;
    const { row, column } = this.#positionOf(point);
    const least = scaleFor(this.#reach, view.width, view.height);
    for (const axis of ["x", "y"]) {
      const other = view.scale[axis === "x" ? "y" : "x"];
      // A cell that is stretched along one axis waits for the other, and so ends up square.
      const waits = axis === "x" ? view.scale.x > other * factor : view.scale.y > other * 1.01;
      if (factor > 1 && waits) continue;
      const smallest = Math.min(least[axis], view.scale[axis]);
      view.scale[axis] = clamp(view.scale[axis] * factor, smallest, CLOSEST_CELL);
    }
    this.#moveTo(
      row - (point.y - view.y) / view.scale.y,
      column - (point.x - view.x) / view.scale.x,
    );
  }

  pan(dx, dy) {
    const { view } = this;
    this.#moveTo(view.row + dy / view.scale.y, view.column + dx / view.scale.x);
  }

  hover(point) {
    const cell = point ? this.#cellAt(point) : this.hasFocus && this.cursor;
    const hint = !point && this.hasFocus && "The arrow keys move a cursor over the cells.";
    fill(this.readout, cell ? prose(readoutText(this.selection.launch, this.picture, cell)) : hint);
  }

  choose(point) {
    this.cursor = this.#cellAt(point);
    if (this.cursor) this.#followCursor();
  }

  press(key, isFar) {
    if (key === "1") this.showLanes();
    else if (key === "Enter") this.#followCursor();
    else if (key in ARROWS) this.#moveCursor(...ARROWS[key], isFar);
    else return false;
    return true;
  }

  draw(pen) {
    const cells = new Cells(pen, this.picture, this.view);
    cells.draw();
    this.#pointOut(pen, cells);
    if (!this.#visible.holds(this.whole) && this.size === "large") this.#drawOverview(pen);
  }

  get #visible() {
    const { row, column, scale, width, height } = this.view;
    const slack = 0.01;
    const [bottom, right] = [row + height / scale.y, column + width / scale.x];
    return new Box(row - slack, bottom + slack, column - slack, right + slack);
  }

  /** How far the view may go. */
  get #reach() {
    return this.whole.union(this.picture.plane.storageBox).union(this.lanes);
  }

  /** The point that zooming keeps still: the cursor, the lanes, or the middle. */
  get #anchor() {
    const { view, lanes } = this;
    const spots = [
      this.cursor,
      !lanes.isEmpty && {
        row: (lanes.top + lanes.bottom - 1) / 2,
        column: (lanes.left + lanes.right - 1) / 2,
      },
    ];
    const points = spots.filter(Boolean).map(({ row, column }) => ({
      x: view.x + (column + 0.5 - view.column) * view.scale.x,
      y: view.y + (row + 0.5 - view.row) * view.scale.y,
    }));
    const middle = { x: view.x + view.width / 2, y: view.y + view.height / 2 };
    return points.find((point) => this.#cellAt(point)) ?? middle;
  }

  /** The place on the canvas that the labels of these rows leave. */
  #room(box) {
    const labels = [box.top, box.bottom - 1, box.bottom, -1].map(
      (row) => this.picture.plane.rowLabel(row).length,
    );
    const x = Math.min(18 + 6.7 * Math.max(...labels, 2), this.width / 3);
    const right = this.size === "large" ? OVERVIEW_WIDTH + 24 : 12;
    return {
      x: Math.round(x),
      y: GRID_TOP,
      width: Math.max(this.width - Math.round(x) - right, 20),
    };
  }

  #frame(box, mayShrink) {
    const room = this.#room(box.union(this.whole));
    const most = GRID_HEIGHTS[this.size];
    const scale = scaleFor(box, room.width, mayShrink ? most : Math.max(this.view.height, most));
    const height = Math.max(Math.ceil(box.rows * scale.y), mayShrink ? 0 : this.view.height);
    const lastColumn = this.#reach.right;
    this.view = { ...room, height, scale, row: box.top, column: box.left, lastColumn };
    this.setHeight(GRID_TOP + height + 6);
    this.redraw();
  }

  #moveTo(row, column) {
    const { view } = this;
    const reach = this.#reach;
    // A picture that was short has room to grow, now that it is larger.
    view.height = clamp(Math.ceil(reach.rows * view.scale.y), view.height, GRID_HEIGHTS.large);
    this.setHeight(GRID_TOP + view.height + 6);
    const [rows, columns] = [view.height / view.scale.y, view.width / view.scale.x];
    const margin = reach.rows > rows ? 2 : 0;
    view.row = clamp(row, reach.top - margin, reach.bottom + margin - rows);
    view.column = clamp(column, reach.left, reach.right - columns);
    this.isMoved = true;
    this.redraw();
  }

  #positionOf({ x, y }) {
    const { view } = this;
    return {
      row: view.row + (y - view.y) / view.scale.y,
      column: view.column + (x - view.x) / view.scale.x,
    };
  }

  #cellAt(point) {
    const { view } = this;
    if (!view) return null;
    const { row, column } = this.#positionOf(point);
    const [x, y] = [point.x - view.x, point.y - view.y];
    const isInside = x >= 0 && x < view.width && y >= 0 && y < view.height;
    if (!isInside || column >= this.picture.plane.columns) return null;
    return { row: Math.floor(row), column: Math.floor(column) };
  }

  /** The cursor starts on the first marked lane. */
  #placeCursor() {
    const { plane, runs } = this.picture;
    const mark = leadingMark(runs);
    plane.eachBoxOf(runs, mark, (row, bottom, column) => {
      this.cursor ??= { row, column };
    });
    return (this.cursor ??= { ...plane.origin });
  }

  #moveCursor(down, across, isFar) {
    const { view } = this;
    const reach = this.#reach;
    const [rows, columns] = [view.height / view.scale.y, view.width / view.scale.x];
    const stride = (cells) => (!this.cursor ? 0 : isFar ? Math.ceil(cells / 2) : 1);
    const [byRows, byColumns] = [down * stride(rows), across * stride(columns)];
    const cursor = this.#placeCursor();
    cursor.row = clamp(cursor.row + byRows, reach.top, reach.bottom - 1);
    cursor.column = clamp(cursor.column + byColumns, reach.left, reach.right - 1);
    const row = clamp(view.row, cursor.row + 1 - rows, cursor.row);
    const column = clamp(view.column, cursor.column + 1 - columns, cursor.column);
    if (row !== view.row || column !== view.column) this.#moveTo(row, column);
    this.hover(null);
    this.redraw();
  }

  /** Picks the next step that touches the cell. */
  #followCursor() {
    const cursor = this.#placeCursor();
    const events = marksOn(this.picture, cursor)
      .map(({ event }) => event)
      .filter((event) => event >= 0);
    events.sort((one, other) => one - other);
    const next = events.find((event) => event > (this.selection.step ?? -1)) ?? events[0];
    if (next !== undefined && next !== this.selection.step) this.selection.pickStep(next);
    fill(this.readout, prose(readoutText(this.selection.launch, this.picture, cursor)));
    this.redraw();
  }

  /** Frames lanes that are easy to miss and the cursor, and says which way the tensor lies. */
  #pointOut(pen, cells) {
    const { view, lanes, cursor } = this;
    const frame = (box, gap, colour) => {
      const [x, y] = [cells.x(box.left) - gap, cells.y(box.top) - gap];
      strokeFrame(pen, x, y, cells.x(box.right) + gap - x, cells.y(box.bottom) + gap - y, colour);
    };
    pen.save();
    clipTo(pen, view.x - 7, view.y - 7, view.width + 14, view.height + 13);
    const isSmall = Math.min(lanes.columns * view.scale.x, lanes.rows * view.scale.y) < 4;
    if (!lanes.isEmpty && isSmall)
      frame(lanes, 4, isFaulty(leadingMark(this.picture.runs)) ? "error" : "active");
    if (this.hasFocus && cursor) {
      frame(new Box(cursor.row, cursor.row + 1, cursor.column, cursor.column + 1), 1, "text");
    }
    pen.restore();

    const storage = this.picture.plane.storageBox;
    const visible = this.#visible;
    if (storage.isEmpty || (storage.top < visible.bottom && storage.bottom > visible.top)) return;
    const isBelow = storage.top >= visible.bottom;
    const edge = this.picture.plane.rowLabel(isBelow ? storage.top : storage.bottom - 1);
    const text = isBelow
      ? `↓ the tensor starts at row ${edge}`
      : `↑ the tensor ends with row ${edge}`;
    const [x, y] = [view.x + 8, isBelow ? view.y + view.height - 10 : view.y + 10];
    pen.fillStyle = paint.colour("card");
    pen.fillRect(x - 4, y - 9, pen.measureText(text).width + 8, 18);
    pen.fillStyle = paint.colour("text");
    pen.textAlign = "left";
    pen.fillText(text, x, y);
  }

  /** The whole in small, with a frame round the part in view. */
  #drawOverview(pen) {
    const { view, picture } = this;
    const whole = this.whole.union(this.lanes);
    const [left, height] = [this.width - OVERVIEW_WIDTH - 10, view.height];
    const place = (box, least) => {
      const x = (column) =>
        left + clamp((column - whole.left) / whole.columns, 0, 1) * OVERVIEW_WIDTH;
      const y = (row) => view.y + clamp((row - whole.top) / whole.rows, 0, 1) * height;
      const sides = [x(box.right) - x(box.left), y(box.bottom) - y(box.top)];
      const [width, tall] = sides.map((side) => Math.max(side, least));
      return [
        x(box.left) - (width - sides[0]) / 2,
        y(box.top) - (tall - sides[1]) / 2,
        width,
        tall,
      ];
    };
    pen.fillStyle = paint.colour("muted");
    pen.textAlign = "center";
    pen.fillText("whole", left + OVERVIEW_WIDTH / 2, view.y - 10);
    pen.fillStyle = paint.colour("view");
    pen.strokeStyle = paint.colour("edge");
    if (!picture.plane.viewBox.isEmpty) {
      pen.fillRect(...place(picture.plane.viewBox, 3));
      pen.strokeRect(...place(picture.plane.viewBox, 3));
    }
    if (!this.lanes.isEmpty) {
      pen.fillStyle = paint.colour(MARKS[leadingMark(picture.runs)]);
      pen.fillRect(...place(this.lanes, 4));
    }
    pen.strokeStyle = paint.colour("text");
    pen.lineWidth = 1.5;
    pen.strokeRect(...place(this.#visible, 9));
  }
}
