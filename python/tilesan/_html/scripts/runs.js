// What a picture marks: runs of bytes, each with a mark and the event that made it.

// Where marks fall on one spot, the later of these shows.
const MARKS = [
  "none",
  "touched",
  "block",
  "masked",
  "padding",
  "active",
  "rival",
  "out-of-view",
  "undefined",
  "overlap",
  "stray",
];
const MARK = Object.fromEntries(MARKS.map((name, number) => [name, number]));
const MARK_OF_STATE = ["active", "masked", "stray", "undefined", "out-of-view", "padding"].map(
  (name) => MARK[name],
);
const isFaulty = (mark) => mark >= MARK["out-of-view"];
const touchesMemory = (mark) => mark >= MARK.active && mark !== MARK.stray;

// Past this a double cannot hold a fraction of a cell. A lane with no offset also lies beyond it.
const FARTHEST = 2 ** 48;

class Runs {
  // The arrays are longer than this, as they double when they are full.
  length = 0;
  starts = new Float64Array(4);
  ends = new Float64Array(4);
  marks = new Uint8Array(4);
  events = new Int32Array(4);
  // For each mark: how many lanes have it, how many cannot be drawn, and where the rest lie.
  lanes = MARKS.map(() => 0);
  lost = MARKS.map(() => 0);
  spans = MARKS.map(() => ({ start: Infinity, end: -Infinity }));
  // The events that made them.
  makers = new Set();
  // What to call some marks, and whose the lanes are if not the selection's.
  names = {};
  caption = null;
  // Whether more runs were left out.
  isPartial = false;

  add(start, lanes, laneBytes, mark, event) {
    const end = start + lanes * laneBytes;
    const last = this.length - 1;
    this.lanes[mark] += lanes;
    if (!(start > -FARTHEST && end < FARTHEST)) {
      this.lost[mark] += lanes;
      return;
    }
    const span = this.spans[mark];
    if (start < span.start) span.start = start;
    if (end > span.end) span.end = end;
    if (last < 0 || this.events[last] !== event) {
      this.makers.add(event);
    } else if (this.ends[last] === start && this.marks[last] === mark) {
      this.ends[last] = end;
      return;
    }
    if (this.length === this.starts.length) this.#grow();
    this.starts[this.length] = start;
    this.ends[this.length] = end;
    this.marks[this.length] = mark;
    this.events[this.length++] = event;
  }

  #grow() {
    for (const name of ["starts", "ends", "marks", "events"]) {
      const longer = new this[name].constructor(2 * this.length);
      longer.set(this[name]);
      this[name] = longer;
    }
  }

  /** The numbers of the runs that reach into these bytes. */
  within(start, end) {
    const found = [];
    for (let run = 0; run < this.length; run++) {
      if (this.starts[run] < end && this.ends[run] > start) found.push(run);
    }
    return found;
  }

  /** The bytes that are read or written, as sorted ranges that do not meet. */
  ranges() {
    const order = [...Array(this.length).keys()].filter((run) => touchesMemory(this.marks[run]));
    const ranges = [];
    for (const run of order.sort((one, other) => this.starts[one] - this.starts[other])) {
      const last = ranges.at(-1);
      if (last && this.starts[run] <= last.end) last.end = Math.max(last.end, this.ends[run]);
      else ranges.push({ start: this.starts[run], end: this.ends[run] });
    }
    return ranges;
  }
}

/** The ranges that two sorted lists of ranges share. */
function intersection(ones, others) {
  const shared = [];
  for (let i = 0, j = 0; i < ones.length && j < others.length; ) {
    const start = Math.max(ones[i].start, others[j].start);
    const end = Math.min(ones[i].end, others[j].end);
    if (start < end) shared.push({ start, end });
    if (ones[i].end < others[j].end) i++;
    else j++;
  }
  return shared;
}
