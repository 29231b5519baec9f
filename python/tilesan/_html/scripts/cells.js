// Draws the part of a picture that is in view. The work is bounded by its pixels and its runs, and
// not by the size of the tensor: cells too small to see are drawn in bins, by their highest mark.

const SMALLEST_BIN = 2;
const RULED_CELL = 5;

/** `view` has the `row` and `column` at its corner, a cell's `scale`, and a place on the canvas. */
class Cells {
  constructor(pen, picture, view) {
    Object.assign(this, { pen, picture, view, plane: picture.plane });
    const { row, column, scale, width, height } = view;
    this.across = Math.max(1, Math.ceil(SMALLEST_BIN / scale.x));
    this.down = Math.max(1, Math.ceil(SMALLEST_BIN / scale.y));
    this.top = Math.floor(row / this.down) * this.down;
    this.left = Math.floor(Math.max(column, 0) / this.across) * this.across;
    const right = Math.min(column + width / scale.x, this.plane.columns);
    this.rows = Math.ceil((row + height / scale.y - this.top) / this.down);
    this.columns = Math.max(0, Math.ceil((right - this.left) / this.across));
  }

  x(column) {
    return Math.round(this.view.x + (column - this.view.column) * this.view.scale.x);
  }

  y(row) {
    return Math.round(this.view.y + (row - this.view.row) * this.view.scale.y);
  }

  draw() {
    const { pen, view } = this;
    const ground = this.#ground();
    const marks = new Uint8Array(ground.length);
    if (this.picture.backdrop) this.#mark(marks, this.picture.backdrop);
    this.#mark(marks, this.picture.runs);
    pen.save();
    clipTo(pen, view.x - 2, view.y - 2, view.width + 4, view.height + 4);
    this.#fill(ground, (value) => paint.fill(value === IN_VIEW ? "view" : "storage"));
    this.#fill(marks, (mark) => paint.mark(mark));
    this.#rule();
    this.#outline(ground, IN_STORAGE);
    // That of a view with gaps between its elements would go round each.
    if (ground.includes(IN_STORAGE) && this.plane.order.at(-1)?.stride === 1) {
      this.#outline(ground, IN_VIEW);
    }
    pen.restore();
    this.#labelRows();
    this.#labelColumns();
  }

  #ground() {
    const { plane, rows, columns, across, down } = this;
    const bins = new Uint8Array(rows * columns);
    for (let row = 0, bin = 0; row < rows; row++) {
      const first = plane.cellAt(this.top + row * down, this.left);
      for (let at = 0; at < columns; at++) bins[bin++] = plane.groundOf(first + at * across);
    }
    return bins;
  }

  #mark(bins, runs) {
    const { rows, columns, across, down } = this;
    const { starts, ends, marks } = runs;
    const { plane } = this;
    let mark;
    const fillBox = (top, bottom, left, right) => {
      const lastRow = Math.min(Math.ceil((bottom - this.top) / down), rows);
      const first = Math.max(Math.floor((left - this.left) / across), 0);
      const last = Math.min(Math.ceil((right - this.left) / across), columns);
      for (let row = Math.max(Math.floor((top - this.top) / down), 0); row < lastRow; row++) {
        for (let bin = row * columns + first; bin < row * columns + last; bin++) {
          if (bins[bin] < mark) bins[bin] = mark;
        }
      }
    };
    const [from, to] = [this.top, this.top + rows * down].map(
      (row) => plane.cellAt(row, 0) * plane.cellBytes,
    );
    for (let run = 0; run < runs.length; run++) {
      if (starts[run] >= to || ends[run] <= from) continue;
      mark = marks[run];
      const start = Math.floor(starts[run] / plane.cellBytes);
      plane.eachBox(start, Math.ceil(ends[run] / plane.cellBytes), fillBox);
    }
  }

  #binX(bin) {
    return this.x(Math.min(this.left + bin * this.across, this.plane.columns));
  }

  #binY(bin) {
    return this.y(this.top + bin * this.down);
  }

  #fill(bins, styleOf) {
    const { pen, rows, columns } = this;
    let styled = 0;
    for (let row = 0; row < rows; row++) {
      const [y, base] = [this.#binY(row), row * columns];
      for (let start = 0, end; start < columns; start = end) {
        const value = bins[base + start];
        for (end = start + 1; end < columns && bins[base + end] === value; ) end++;
        if (!value) continue;
        if (value !== styled) pen.fillStyle = styleOf((styled = value));
        const x = this.#binX(start);
        pen.fillRect(x, y, Math.max(this.#binX(end) - x, 1), this.#binY(row + 1) - y);
      }
    }
  }

  /** Lines between cells, between the matrices of a stack, and between a layout's tiles. */
  #rule() {
    const { pen, view, plane } = this;
    const [top, bottom] = [this.top, this.top + this.rows * this.down];
    const [left, right] = [
      this.left,
      Math.min(this.left + this.columns * this.across, plane.columns),
    ];
    const rule = (rows, columns, box, thickness) => {
      const [y, x] = [this.y(Math.max(top, box.top)), this.x(left)];
      const last = Math.min(bottom, box.bottom);
      if (rows * view.scale.y >= RULED_CELL) {
        for (let row = Math.ceil(Math.max(top, box.top) / rows) * rows; row <= last; row += rows) {
          pen.fillRect(x, this.y(row) - thickness + 1, this.x(right) - x, thickness);
        }
      }
      if (columns * view.scale.x < RULED_CELL || last <= top) return;
      for (let at = Math.ceil(left / columns) * columns; at <= right; at += columns) {
        pen.fillRect(this.x(at), y, thickness, this.y(last) - y);
      }
    };
    pen.fillStyle = paint.colour("seam");
    if (Math.min(view.scale.x, view.scale.y) >= RULED_CELL) rule(1, 1, { top, bottom }, 1);
    pen.fillStyle = paint.colour("edge");
    rule(plane.slabRows, 0, plane.viewBox, 1);
    const tiling = this.picture.tiling ?? [];
    if (tiling.length)
      rule(plane.isWrapped ? 0 : (tiling.at(-2) ?? 0), tiling.at(-1), plane.viewBox, 1);
  }

  /** The edge of the storage or of the view, which is the line that a bad lane has crossed. */
  #outline(ground, least) {
    const { pen, plane, rows, columns } = this;
    const isIn = (row, column) => {
      if (row >= 0 && row < rows && column >= 0 && column < columns) {
        return ground[row * columns + column] >= least;
      }
      const at = this.left + column * this.across;
      const cell = plane.cellAt(this.top + row * this.down, at);
      return at >= 0 && at < plane.columns && plane.groundOf(cell) >= least;
    };
    pen.fillStyle = paint.colour("edge");
    for (let row = 0; row <= rows; row++) {
      for (let column = 0; column <= columns; column++) {
        const here = isIn(row, column);
        const isSide = row < rows && here !== isIn(row, column - 1);
        const isTop = column < columns && here !== isIn(row - 1, column);
        if (!isSide && !isTop) continue;
        const [x, y] = [this.#binX(column), this.#binY(row)];
        if (isSide) pen.fillRect(x, y, 1, this.#binY(row + 1) - y + 1);
        if (isTop) pen.fillRect(x, y, this.#binX(column + 1) - x + 1, 1);
      }
    }
  }

  /** Every 2^n-th of the positions from `start` up to `end`, so that labels are `gap` apart. */
  *#ticks(start, end, origin, gap) {
    const step = 2 ** Math.max(0, Math.ceil(Math.log2(gap)));
    const first = origin + Math.ceil((start - origin) / step) * step;
    for (let at = first; at < end; at += step) yield at;
  }

  #labelRows() {
    const { pen, view, plane } = this;
    pen.fillStyle = paint.colour("muted");
    pen.textAlign = "right";
    const end = view.row + (view.height - 2) / view.scale.y;
    for (const row of this.#ticks(view.row - 0.01, end, plane.origin.row, 14 / view.scale.y)) {
      pen.fillText(plane.rowLabel(row), view.x - 6, this.y(row) + Math.max(view.scale.y / 2, 3));
    }
  }

  #labelColumns() {
    const { pen, view, plane } = this;
    const start = Math.max(view.column - 0.01, 0);
    const end = Math.min(
      view.column + (view.width - 2) / view.scale.x,
      plane.columns,
      view.lastColumn,
    );
    const room = pen.measureText(`+${Math.ceil(end)}`).width + 8;
    pen.textAlign = view.scale.x < RULED_CELL ? "left" : "center";
    const indent = view.scale.x < RULED_CELL ? 0 : view.scale.x / 2;
    for (const column of this.#ticks(start, end, plane.origin.column, room / view.scale.x)) {
      pen.fillText(plane.columnLabel(column) ?? "", this.x(column) + indent, view.y - 10);
    }
  }
}
