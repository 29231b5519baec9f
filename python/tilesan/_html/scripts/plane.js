// How a tensor of any rank is laid out flat: memory runs along the rows, as text does on a page.
// A cell is an element, and its number is its distance in elements from the first.

const OUTSIDE = 0;
const IN_STORAGE = 1;
const IN_VIEW = 2;

/** Rows from `top` up to `bottom`, and columns from `left` up to `right`. */
class Box {
  constructor(top = Infinity, bottom = -Infinity, left = Infinity, right = -Infinity) {
    Object.assign(this, { top, bottom, left, right });
  }

  get rows() {
    return this.bottom - this.top;
  }

  get columns() {
    return this.right - this.left;
  }

  get isEmpty() {
    return !(this.rows > 0 && this.columns > 0);
  }

  grow(top, bottom, left, right) {
    this.top = Math.min(this.top, top);
    this.bottom = Math.max(this.bottom, bottom);
    this.left = Math.min(this.left, left);
    this.right = Math.max(this.right, right);
    return this;
  }

  union({ top, bottom, left, right }) {
    return new Box(this.top, this.bottom, this.left, this.right).grow(top, bottom, left, right);
  }

  meets({ top, bottom, left, right }) {
    return top < this.bottom && bottom > this.top && left < this.right && right > this.left;
  }

  holds({ top, bottom, left, right }) {
    return top >= this.top && bottom <= this.bottom && left >= this.left && right <= this.right;
  }
}

class Plane {
  /** A tensor within its storage. */
  static ofTensor({ shape, strides, element_bytes, storage_offset, storage_bytes }) {
    const axes = shape.map((size, axis) => ({ axis, size, stride: strides[axis], low: 0 }));
    const cellBytes = element_bytes || 1;
    const first = Math.floor(-storage_offset / cellBytes);
    const end = Math.ceil((storage_bytes - storage_offset) / cellBytes);
    return new Plane(
      axes.map((axis) => ({ ...axis, reach: axis.size })),
      cellBytes,
      first,
      end,
    );
  }

  /** A shape, with room along each axis for the indices from `start` up to `end`. */
  static ofIndices(ranges) {
    let stride = 1;
    const axes = ranges.map(({ size, start = 0, end = size }, axis) => {
      const low = Math.min(start, 0);
      return { axis, size, low, reach: Math.max(end, size) - low };
    });
    for (const axis of [...axes].reverse()) {
      axis.stride = stride;
      stride *= axis.reach;
    }
    return new Plane(axes, 1, 0, 0);
  }

  constructor(axes, cellBytes, storageStart, storageEnd) {
    Object.assign(this, { axes, cellBytes, storageStart, storageEnd });
    this.isEmpty = axes.some((axis) => axis.size === 0);
    // Widest stride first.
    this.order = axes.filter((axis) => axis.reach > 1 && axis.stride > 0);
    this.order.sort((one, other) => other.stride - one.stride);
    this.viewStart = this.cellOf(axes.map(() => 0));
    this.viewEnd = this.isEmpty ? this.viewStart : this.cellOf(axes.map((a) => a.size - 1)) + 1;
    this.#chooseRows();
  }

  #chooseRows() {
    const inner = this.order.at(-1);
    // A column of a matrix is best seen as one.
    this.columnAxis = inner && inner.stride < 16 ? inner : null;
    this.rowAxes = this.order.filter((axis) => axis !== this.columnAxis);
    const pitch = this.rowAxes.at(-1)?.stride;
    const width = this.columnAxis ? (inner.reach - 1) * inner.stride + 1 : 1;
    this.isWrapped = !pitch || width > pitch || this.rowAxes.some((axis) => axis.stride % pitch);
    if (this.isWrapped) {
      const cells = this.viewEnd - this.viewStart;
      this.columns = cells <= 16 ? 16 : Math.max(32, 2 ** Math.ceil(Math.log2(cells * 2) / 2));
      this.shift = 0;
    } else {
      this.columns = pitch;
      // A slice of columns keeps its place in the rows of its storage.
      const indent = -this.storageStart % pitch;
      this.shift = indent > 0 && indent + width <= pitch ? indent : 0;
    }
  }

  cellOf(index) {
    return this.axes.reduce(
      (cell, { low, stride }, axis) => cell + (index[axis] - low) * stride,
      0,
    );
  }

  cellAt(row, column) {
    return row * this.columns + column - this.shift;
  }

  /** Whether a cell is in the view. If so, `index` gets its index. */
  locate(cell, index = null) {
    if (cell < this.viewStart || cell >= this.viewEnd) return false;
    for (const { axis, size, stride, low, reach } of this.order) {
      const steps = Math.min(Math.floor(cell / stride), reach - 1);
      if (steps + low < 0 || steps + low >= size) return false;
      if (index) index[axis] = steps + low;
      cell -= steps * stride;
    }
    return cell === 0;
  }

  /** The index that a cell would have, if the first axis in memory went on for ever. */
  indexBeyond(cell, axes = this.order) {
    const index = this.axes.map(() => 0);
    for (const { axis, stride, low } of axes) {
      const steps = Math.floor(cell / stride);
      index[axis] = steps + low;
      cell -= steps * stride;
    }
    return index;
  }

  groundOf(cell) {
    if (this.locate(cell)) return IN_VIEW;
    return cell >= this.storageStart && cell < this.storageEnd ? IN_STORAGE : OUTSIDE;
  }

  /** Calls `visit(top, bottom, left, right)` for the one to three boxes that some cells fill. */
  eachBox(start, end, visit) {
    const { columns, shift } = this;
    const first = Math.floor((start + shift) / columns);
    const last = Math.floor((end - 1 + shift) / columns);
    const left = start + shift - first * columns;
    const right = end + shift - last * columns;
    if (first === last) return visit(first, first + 1, left, right);
    visit(first, first + 1, left, columns);
    if (last > first + 1) visit(first + 1, last, 0, columns);
    visit(last, last + 1, 0, right);
  }

  /** The first cell that some bytes reach into, and the one after the last. */
  cellsOf({ start, end }) {
    return [Math.floor(start / this.cellBytes), Math.ceil(end / this.cellBytes)];
  }

  /** As `eachBox`, for each of the runs that have a mark. */
  eachBoxOf({ starts, ends, marks, length }, mark, visit) {
    for (let run = 0; run < length; run++) {
      if (marks[run] !== mark) continue;
      const start = Math.floor(starts[run] / this.cellBytes);
      this.eachBox(start, Math.ceil(ends[run] / this.cellBytes), visit);
    }
  }

  boxOfCells(start, end) {
    const box = new Box();
    if (start < end) this.eachBox(start, end, (...sides) => box.grow(...sides));
    return box;
  }

  get viewBox() {
    return this.boxOfCells(this.viewStart, this.viewEnd);
  }

  get storageBox() {
    return this.boxOfCells(this.storageStart, this.storageEnd).union(this.viewBox);
  }

  rowLabel(row) {
    if (this.isWrapped) return String(row * this.columns + (this.order[0]?.low ?? 0));
    const index = this.indexBeyond(row * this.columns, this.rowAxes);
    return this.rowAxes.map(({ axis }) => index[axis]).join(", ");
  }

  /** Null for a column that the view does not have. */
  columnLabel(column) {
    if (this.isWrapped)
      return this.viewEnd - this.viewStart > this.columns ? `+${column}` : `${column}`;
    const { stride = 1, low = 0 } = this.columnAxis ?? {};
    return (column - this.shift) % stride ? null : String((column - this.shift) / stride + low);
  }

  /** The row and the column that are labelled 0. */
  get origin() {
    const cell = this.viewStart + this.shift;
    const row = Math.floor(cell / this.columns);
    return this.isWrapped ? { row: 0, column: 0 } : { row, column: cell - row * this.columns };
  }

  /** How many rows each matrix of a stack has, or 0 if there is only one. */
  get slabRows() {
    return !this.isWrapped && this.rowAxes.length > 1
      ? this.rowAxes.at(-2).stride / this.columns
      : 0;
  }

  /** Says how to read the labels, unless that is plain. */
  get explanation() {
    if (this.isWrapped) {
      return this.viewEnd - this.viewStart > this.columns ? `${this.columns} to a row` : "";
    }
    const down = this.rowAxes.map(({ axis }) => axis);
    if (this.axes.length === 2 && down[0] === 0 && this.columnAxis) return "";
    const across = this.columnAxis ? `, axis ${this.columnAxis.axis} across` : "";
    return `${down.length > 1 ? "axes" : "axis"} ${down.join(", ")} down${across}`;
  }
}
