// The embedded trace: its tables, and each launch's events as columns. See docs/traces.md.

const EVENT_BYTES = 120;
const NARROW_FIELDS = { task: 4, site: 8, tensor: 12, source: 16, semaphore: 20 };
const WIDE_FIELDS = {
  time: 24,
  slot: 32,
  amount: 40,
  lanesAt: 48,
  sourceAt: 56,
  lanes: 64,
  active: 72,
  stray: 80,
  undefined: 88,
  bytes: 96,
  runs: 104,
  end: 112,
};
const PIPELINED = 2;
const NEVER_ENDED = 4;

/** Exact up to 2^53. */
function int64(view, at) {
  return view.getInt32(at + 4, true) * 2 ** 32 + view.getUint32(at, true);
}

/** A member of the trace, which the page holds deflated, in base 64. */
async function embedded(id) {
  const text = atob(byId(id).textContent);
  byId(id).remove();
  const packed = new Uint8Array(text.length);
  for (let at = 0; at < text.length; at++) packed[at] = text.charCodeAt(at);
  const stream = new Blob([packed]).stream().pipeThrough(new DecompressionStream("deflate"));
  return new Response(stream).arrayBuffer();
}

async function readTrace() {
  const members = ["trace.json", "events.bin", "lanes.bin"];
  const [json, events, lanes] = await Promise.all(members.map(embedded));
  const trace = JSON.parse(new TextDecoder().decode(json));
  let eventsAt = 0;
  let lanesAt = 0;
  trace.sources = new Map(Object.entries(trace.sources));
  trace.launches = trace.launches.map((tables, index) => {
    const records = new DataView(events, eventsAt, tables.events * EVENT_BYTES);
    const tiles = new DataView(lanes, lanesAt, tables.lane_bytes);
    eventsAt += records.byteLength;
    lanesAt += tiles.byteLength;
    return new Launch(tables, index, trace.kinds, records, tiles);
  });
  return trace;
}

/** Has the fields of a launch in trace.json. Its events are decoded when first asked for. */
class Launch {
  #records;
  #tiles;
  #columns;

  constructor(tables, index, kinds, records, tiles) {
    Object.assign(this, tables, { index, kinds });
    this.kernel ??= "kernel";
    this.mesh ??= [];
    this.isOnGpu = this.tensors.some(({ memory }) => memory === "global" || memory === "shared");
    // A task names its device by coordinates, and a tensor by its number in the mesh.
    for (const task of this.tasks.filter(({ device }) => Array.isArray(device))) {
      task.device = this.mesh.reduce((number, { size }, at) => number * size + task.device[at], 0);
    }
    this.#records = records;
    this.#tiles = tiles;
  }

  /** For each field, an array with an item for each event. */
  get columns() {
    return (this.#columns ??= this.#decode());
  }

  kindOf(event) {
    return this.kinds[this.columns.kind[event]] ?? "event";
  }

  event(index) {
    const fields = Object.entries(this.columns).map(([name, column]) => [name, column[index]]);
    return { ...Object.fromEntries(fields), index, kind: this.kindOf(index) };
  }

  /** What an event touches: a copy has two sides, and a wait has none. */
  sides(event) {
    const { tensor, source, lanesAt, sourceAt } = this.columns;
    const sides = [];
    if (sourceAt[event] >= 0) {
      const tile = new Tile(this.#tiles, sourceAt[event]);
      sides.push({ event, tensor: source[event], tile, writes: false });
    }
    if (lanesAt[event] >= 0) {
      const tile = new Tile(this.#tiles, lanesAt[event]);
      sides.push({ event, tensor: tensor[event], tile, writes: this.kindOf(event) !== "load" });
    }
    return sides;
  }

  /** Whether an event may touch a tensor. The lanes of one tile may go to several. */
  mayTouch(event, index) {
    const { tensor, source, lanesAt } = this.columns;
    if (tensor[event] === index || source[event] === index) return true;
    return lanesAt[event] >= 0 && Tile.hasTensors(this.#tiles, lanesAt[event]);
  }

  /** The events of a task and of a line, either of which may be null for all. */
  eventsOf(task, line) {
    const columns = this.columns;
    const isOnLine = line && this.sites.map((site) => isSameLine(site, line));
    const found = new Int32Array(this.events);
    let count = 0;
    for (let event = 0; event < this.events; event++) {
      if (task !== null && columns.task[event] !== task) continue;
      if (!line || isOnLine[columns.site[event]]) found[count++] = event;
    }
    return found.subarray(0, count);
  }

  #decode() {
    const view = this.#records;
    const count = this.events;
    const columns = { kind: new Uint16Array(count), flags: new Uint16Array(count) };
    for (let event = 0; event < count; event++) {
      columns.kind[event] = view.getUint16(event * EVENT_BYTES, true);
      columns.flags[event] = view.getUint16(event * EVENT_BYTES + 2, true);
    }
    for (const [name, at] of Object.entries(NARROW_FIELDS)) {
      const column = (columns[name] = new Int32Array(count));
      for (let i = 0; i < count; i++) column[i] = view.getInt32(i * EVENT_BYTES + at, true);
    }
    for (const [name, at] of Object.entries(WIDE_FIELDS)) {
      const column = (columns[name] = new Float64Array(count));
      for (let i = 0; i < count; i++) column[i] = int64(view, i * EVENT_BYTES + at);
    }
    return columns;
  }
}

function isSameLine(one, other) {
  return Boolean(one && other) && one.line === other.line && one.file === other.file;
}

/** The sums of what the core counted for some accesses. */
class Traffic {
  accesses = 0;
  lanes = 0;
  active = 0;
  stray = 0;
  bytes = 0;
  runs = 0;

  static of(launch, events) {
    const traffic = new Traffic();
    for (const event of events) traffic.add(launch, event);
    return traffic;
  }

  add(launch, event) {
    const kind = launch.kindOf(event);
    if (kind !== "load" && kind !== "store" && kind !== "atomic" && kind !== "copy") return;
    const { lanes, active, stray, bytes, runs } = launch.columns;
    this.accesses++;
    this.lanes += lanes[event];
    this.active += active[event];
    this.stray += stray[event];
    this.bytes += bytes[event];
    this.runs += runs[event];
  }

  get maskedShare() {
    return this.lanes ? 1 - this.active / this.lanes : 0;
  }

  /** How many adjacent bytes move together, on average. */
  get runBytes() {
    return this.runs ? this.bytes / this.runs : 0;
  }
}
