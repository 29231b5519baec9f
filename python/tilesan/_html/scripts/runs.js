// What a picture marks: runs of bytes, each with a mark and the event that made it.

// Where marks fall on one spot, the later of these shows.
const MARKS = [
  "none", "touched", "block", "masked", "padding", "active", "rival", "out-of-view", "undefined",
  "overlap", "stray",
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
  starts = [];
  ends = [];
  marks = [];
  events = [];
  // For each mark, how many lanes have it; and how many of those cannot be drawn.
  lanes = MARKS.map(() => 0);
  lost = MARKS.map(() => 0);
  // What to call some marks, and whose the lanes are if not the selection's.
  names = {};
  caption = null;
  // Whether more runs were left out.
  isPartial = false;

  get length() {
    return this.starts.length;
  }

  add(start, lanes, laneBytes, mark, event) {
    const end = start + lanes * laneBytes;
    const last = this.starts.length - 1;
    this.lanes[mark] += lanes;
    if (!(start > -FARTHEST && end < FARTHEST)) {
      this.lost[mark] += lanes;
    } else if (
      last >= 0 && this.ends[last] === start && this.marks[last] === mark &&
      this.events[last] === event
    ) {
      this.ends[last] = end;
    } else {
      this.starts.push(start);
      this.ends.push(end);
      this.marks.push(mark);
      this.events.push(event);
    }
  }

  /** The numbers of the runs that reach into these bytes. */
  within(start, end) {
    const found = [];
    for (let run = 0; run < this.starts.length; run++) {
      if (this.starts[run] < end && this.ends[run] > start) found.push(run);
    }
    return found;
  }

  /** The first byte with a mark, and the one after the last; or null. */
  span(mark) {
    let [start, end] = [Infinity, -Infinity];
    for (let run = 0; run < this.starts.length; run++) {
      if (this.marks[run] !== mark) continue;
      start = Math.min(start, this.starts[run]);
      end = Math.max(end, this.ends[run]);
    }
    return start < end ? { start, end } : null;
  }

  /** The bytes that are read or written, as sorted ranges that do not meet. */
  ranges() {
    const order = [...this.starts.keys()].filter((run) => touchesMemory(this.marks[run]));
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
