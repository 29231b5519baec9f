// The lanes of one access, read in place from its record in lanes.bin.

const HAS_OFFSETS = 1;
const HAS_STATES = 2;
const HAS_TENSORS = 4;
const HAS_OVERRUN = 8;
const HAS_PLACEMENT = 16;
const MOST_AXES = 24;
// No real tile takes so many steps to walk, and a damaged one must not hang the page.
const GREATEST_COST = 2 ** 28;

class Tile {
  static hasTensors(view, at) {
    return (view.getUint8(at + 8) & HAS_TENSORS) !== 0;
  }

  constructor(view, at) {
    const word = () => int64(view, (at += 8) - 8);
    const list = (length, item) => Array.from({ length }, item);
    const skip = (bytes) => {
      const start = at;
      at += Math.ceil(bytes / 8) * 8;
      return start;
    };
    const [rank, parts] = [word(), word()];
    if (rank > MOST_AXES) throw new RangeError("a tile is damaged");
    this.view = view;
    [this.laneBytes, this.base, this.inside, this.outside] = [word(), word(), word(), word()];
    this.axes = list(rank, () => ({
      size: word(),
      start: word(),
      end: word(),
      stride: word(),
      termsAt: word() ? 0 : -1,
    }));
    for (const axis of this.axes) if (axis.termsAt === 0) axis.termsAt = skip(axis.size * 8);
    this.shape = this.axes.map((axis) => axis.size);
    this.count = product(this.shape);
    this.offsetsAt = parts & HAS_OFFSETS ? skip(this.count * 8) : -1;
    this.statesAt = parts & HAS_STATES ? skip(this.count) : -1;
    this.tensorsAt = parts & HAS_TENSORS ? skip(this.count * 4) : -1;
    this.overrun =
      parts & HAS_OVERRUN
        ? list(word(), () => ({ start: word(), end: word(), size: word() }))
        : null;
    this.placement = parts & HAS_PLACEMENT ? list(word(), word) : null;
    // The axis along which whole rows of lanes are adjacent in memory, if the record shows one.
    const isLazy = !(parts & (HAS_OFFSETS | HAS_STATES | HAS_TENSORS));
    const isRow = (axis) => axis.termsAt < 0 && axis.stride === this.laneBytes && axis.size > 1;
    this.rowAxis = (isLazy && this.axes.findLast(isRow)) || null;
    if (!(this.cost <= GREATEST_COST)) throw new RangeError("a tile is too large to draw");
  }

  /** How many steps `eachRun` takes. */
  get cost() {
    return this.rowAxis ? this.count / this.rowAxis.size : this.count;
  }

  /** Calls `visit(offset, lanes, state, tensor)` for lanes that are adjacent and alike. */
  eachRun(tensor, visit) {
    if (!this.rowAxis) {
      this.eachLane(tensor, (lane, offset, state, owner) => visit(offset, 1, state, owner));
      return;
    }
    const { size, stride } = this.rowAxis;
    const start = clamp(this.rowAxis.start, 0, size);
    const end = clamp(this.rowAxis.end, start, size);
    const others = this.axes.filter((axis) => axis !== this.rowAxis);
    this.#walk(others, (offset, isInside) => {
      if (!isInside) return visit(offset, size, this.outside, tensor);
      if (start > 0) visit(offset, start, this.outside, tensor);
      if (end > start) visit(offset + start * stride, end - start, this.inside, tensor);
      if (size > end) visit(offset + end * stride, size - end, this.outside, tensor);
    });
  }

  /** Calls `visit(lane, offset, state, tensor)` in row-major order. */
  eachLane(tensor, visit) {
    const { view, offsetsAt, statesAt, tensorsAt, inside, outside } = this;
    let lane = 0;
    this.#walk(this.axes, (offset, isInside) => {
      visit(
        lane,
        offsetsAt < 0 ? offset : int64(view, offsetsAt + lane * 8),
        statesAt < 0 ? (isInside ? inside : outside) : view.getUint8(statesAt + lane),
        tensorsAt < 0 ? tensor : view.getInt32(tensorsAt + lane * 4, true),
      );
      lane++;
    });
  }

  /** The offset in bytes of the lane with this row-major number. */
  offsetOf(lane) {
    if (this.offsetsAt >= 0) return int64(this.view, this.offsetsAt + lane * 8);
    let offset = this.base;
    for (const axis of [...this.axes].reverse()) {
      offset += this.#term(axis, lane % axis.size);
      lane = Math.floor(lane / axis.size);
    }
    return offset;
  }

  #term(axis, index) {
    return axis.termsAt < 0 ? index * axis.stride : int64(this.view, axis.termsAt + index * 8);
  }

  #walk(axes, visit, depth = 0, offset = this.base, isInside = true) {
    if (depth === axes.length) return visit(offset, isInside);
    const axis = axes[depth];
    const isLast = depth === axes.length - 1;
    for (let index = 0; index < axis.size; index++) {
      const next = offset + this.#term(axis, index);
      const stays = isInside && index >= axis.start && index < axis.end;
      if (isLast) visit(next, stays);
      else this.#walk(axes, visit, depth + 1, next, stays);
    }
  }
}

function product(sizes) {
  return sizes.reduce((total, size) => total * size, 1);
}
