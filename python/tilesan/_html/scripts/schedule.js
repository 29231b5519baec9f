// Lays a launch's events out for the timeline: a row for each thing that runs, and a place in time.

// Copies in flight together lie on tracks of their own, below their row's other events.
const MOST_COPY_TRACKS = 4;

class Schedule {
  constructor(launch) {
    this.launch = launch;
    this.#makeRows();
    this.#placeInTime();
    this.#chooseTracks();
  }

  /** The steps of a Pallas grid follow each other on their core. Other programs have a row each. */
  #makeRows() {
    const { launch } = this;
    const rows = new Map();
    const rowOfTask = launch.tasks.map((task, index) => {
      const isStep = task.device != null && !launch.tensors.some(({ memory }) => memory === "shared");
      const key = isStep ? [task.device, task.core ?? 0, task.thread ?? 0] : [index];
      if (!rows.has(String(key))) {
        const label = isStep ? unitText(launch, task) || "the core" : taskText(launch, index);
        rows.set(String(key), { key, label, events: [], tracks: 0, hasSteps: isStep });
      }
      return rows.get(String(key));
    });
    const order = (one, other) => one.key.map((part, at) => part - other.key[at]).find(Boolean) ?? 0;
    this.rowOfTask = rowOfTask;
    const { task, time } = launch.columns;
    for (let event = 0; event < launch.events; event++) rowOfTask[task[event]]?.events.push(event);
    this.rows = [...rows.values()].filter((row) => row.events.length).sort(order);
    for (const row of this.rows) row.events.sort((one, other) => time[one] - time[other] || one - other);
  }

  rowOf(event) {
    return this.rowOfTask[this.launch.columns.task[event]];
  }

  /** Logical times only give an order, so they are replaced by their ranks. */
  #placeInTime() {
    const { time, end, flags } = this.launch.columns;
    const all = new Float64Array(time.length * 2);
    all.set(time);
    all.set(end, time.length);
    const ranks = new Map();
    for (const each of all.sort()) if (!ranks.has(each)) ranks.set(each, ranks.size);
    this.start = Int32Array.from(time, (each) => ranks.get(each));
    this.end = Int32Array.from(end, (each, event) => Math.max(ranks.get(each), this.start[event]));
    this.length = ranks.size;

    this.isEndless = new Uint8Array(time.length);
    flags.forEach((bits, event) => (this.isEndless[event] = bits & NEVER_ENDED ? 1 : 0));
    for (const { kind, events = [] } of this.launch.findings) {
      for (const { event, role } of events) {
        const isStuck = kind === "deadlock" && (role === "fault" || role === "wait");
        if (isStuck || (kind === "semaphore-leak" && role === "fault")) this.isEndless[event] = 1;
      }
    }
    // What never ends runs off the right edge, in a margin that is long enough to see.
    if (this.isEndless.includes(1)) this.length += Math.max(2, Math.ceil(this.length / 6));
    this.isEndless.forEach((is, event) => is && (this.end[event] = this.length));
  }

  #chooseTracks() {
    this.track = new Uint8Array(this.launch.events);
    for (const row of this.rows) {
      const busyUntil = [];
      for (const event of row.events) {
        if (this.launch.kindOf(event) !== "copy") continue;
        let track = busyUntil.findIndex((until) => until < this.start[event]);
        if (track < 0) track = Math.min(busyUntil.length, MOST_COPY_TRACKS - 1);
        busyUntil[track] = Math.max(busyUntil[track] ?? 0, this.end[event]);
        this.track[event] = track + 1;
      }
      row.tracks = busyUntil.length;
    }
  }
}
