// Lays a launch's events out for the timeline: a row for each thing that runs, and a place in time.

// Copies in flight together lie on tracks of their own, below their row's other events.
const MOST_COPY_TRACKS = 4;
// The findings that are about something that never ends.
const STALLS = ["deadlock", "semaphore-leak"];

class Schedule {
  constructor(launch) {
    this.launch = launch;
    this.#makeRows();
    this.#placeInTime();
    this.#findEndless();
    this.#chooseTracks();
  }

  /** The steps of a Pallas grid follow each other on their core. Other programs have a row each. */
  #makeRows() {
    const { launch } = this;
    const rows = new Map();
    const rowOfTask = launch.tasks.map((task, index) => {
      const isStep = task.device != null && !launch.isOnGpu;
      const key = isStep ? [task.device, task.core ?? 0, task.thread ?? 0] : [index];
      if (!rows.has(String(key))) {
        const label = isStep ? unitText(launch, task) || "the core" : taskText(launch, index);
        rows.set(String(key), { key, label, events: [], tracks: 0, task });
      }
      return rows.get(String(key));
    });
    const order = (one, other) =>
      one.key.map((part, at) => part - other.key[at]).find(Boolean) ?? 0;
    this.rowOfTask = rowOfTask;
    const { task, time } = launch.columns;
    for (let event = 0; event < launch.events; event++) rowOfTask[task[event]]?.events.push(event);
    this.rows = [...rows.values()].filter((row) => row.events.length).sort(order);
    for (const row of this.rows)
      row.events.sort((one, other) => time[one] - time[other] || one - other);
  }

  rowOf(event) {
    return this.rowOfTask[this.launch.columns.task[event]];
  }

  /** The row of the other device or core that a copy or a signal goes to, if it has one. */
  targetRowOf(event) {
    const { tensors, columns } = this.launch;
    const target = tensors[columns.semaphore[event]];
    const holds = ({ task }) =>
      task.device === target.device && task.core === (target.core ?? task.core);
    return target?.device != null && !holds(this.rowOf(event)) ? this.rows.find(holds) : null;
  }

  /** Logical times only give an order, so they are replaced by their ranks. */
  #placeInTime() {
    const { time, end } = this.launch.columns;
    const all = new Float64Array(time.length * 2);
    all.set(time);
    all.set(end, time.length);
    const ranks = new Map();
    for (const each of all.sort()) if (!ranks.has(each)) ranks.set(each, ranks.size);
    this.start = Int32Array.from(time, (each) => ranks.get(each));
    this.end = Int32Array.from(end, (each, event) => Math.max(ranks.get(each), this.start[event]));
    this.length = ranks.size;
  }

  /** What was still open when some other fault stopped the launch is not itself at fault. */
  #findEndless() {
    const { launch } = this;
    const stalls = launch.findings.filter(({ kind }) => STALLS.includes(kind));
    const open = [];
    launch.columns.flags.forEach((flags, event) => {
      const kind = launch.kindOf(event);
      const lasts = kind === "copy" || kind === "wait" || (kind === "signal" && stalls.length > 0);
      if (flags & NEVER_ENDED && lasts) open.push(event);
    });
    const isStuck = ({ role }) => role === "fault" || role === "wait";
    for (const { events } of stalls)
      for (const { event } of events.filter(isStuck)) open.push(event);
    // They run on to the right edge, through a margin that is long enough to see.
    if (open.length) this.length += Math.max(2, Math.ceil(this.length / 6));
    this.isEndless = new Uint8Array(launch.events);
    for (const event of open) {
      this.end[event] = this.length;
      this.isEndless[event] = stalls.length > 0;
    }
  }

  #chooseTracks() {
    this.track = new Uint8Array(this.launch.events);
    for (const row of this.rows) {
      const busyUntil = [];
      for (const event of row.events) {
        const kind = this.launch.kindOf(event);
        if (kind !== "copy" && !(kind === "signal" && this.isEndless[event])) continue;
        let track = busyUntil.findIndex((until) => until < this.start[event]);
        if (track < 0) track = Math.min(busyUntil.length, MOST_COPY_TRACKS - 1);
        busyUntil[track] = Math.max(busyUntil[track] ?? 0, this.end[event]);
        this.track[event] = track + 1;
      }
      row.tracks = busyUntil.length;
    }
  }
}
