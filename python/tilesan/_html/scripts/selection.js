// What the reader has picked. Each change tells the watchers, which draw the page.

class Selection {
  // An item of the report's `findings` or `unchecked`.
  entry = null;
  launch = null;
  // Each of these is null for all.
  task = null;
  line = null;
  step = null;
  // The events of that task and line.
  steps = new Int32Array(0);
  watchers = [];

  constructor(trace) {
    this.trace = trace;
    const { findings, unchecked } = trace.report;
    const errors = findings.filter((finding) => finding.severity === "error");
    const warnings = findings.filter((finding) => finding.severity !== "error");
    this.entries = [...errors, ...unchecked, ...warnings];
  }

  open() {
    if (this.entries.length) this.pickEntry(this.entries[0]);
    else this.pickLaunch(this.trace.launches.find((each) => !each.trial) ?? this.trace.launches[0]);
  }

  /** The entry as the chosen launch met it, or null if it did not. */
  get finding() {
    return this.launch ? this.#metIn(this.launch, this.entry) : this.entry;
  }

  /** The `{event, role}` that show the finding, while the step is one of them. */
  get evidence() {
    const events = this.finding?.events ?? [];
    return events.some(({ event }) => event === this.step) ? events : [];
  }

  /** Whether the page is as the finding left it. */
  get isOnFinding() {
    if (!this.finding) return false;
    return this.finding.events?.length
      ? this.evidence.length > 0
      : this.step === null && !this.line;
  }

  /** The events whose lanes are drawn. */
  get shown() {
    return this.step === null ? this.steps : [this.step];
  }

  pickEntry(entry) {
    const launches = this.trace.launches.filter((launch) => this.#metIn(launch, entry));
    const telling = launches.find((launch) => this.#metIn(launch, entry).events?.length);
    this.entry = entry;
    this.#enter(telling ?? launches[0] ?? null);
  }

  pickLaunch(launch = null) {
    if (launch && !this.#metIn(launch, this.entry)) {
      this.entry = this.entries.find((entry) => this.#metIn(launch, entry)) ?? this.entry;
    }
    this.#enter(launch);
  }

  /** Stays at the same step of the new program, so that programs can be compared. */
  pickTask(task) {
    const place = this.step === null ? -1 : this.steps.indexOf(this.step);
    const site = this.launch.columns.site[this.step];
    this.#narrow(task, this.line);
    if (task === null || place < 0) return this.#finish(null);
    const isSameSite = (event) => this.launch.columns.site[event] === site;
    const twin = isSameSite(this.steps[place]) ? this.steps[place] : this.steps.find(isSameSite);
    this.#finish(twin ?? null);
  }

  pickLine(line) {
    this.#narrow(this.task, line);
    if (line && !this.steps.length) this.#narrow(null, line);
    this.#finish(null);
  }

  /** Any event of the launch, or null for all the steps. */
  pickStep(event) {
    if (event !== null && !this.steps.includes(event)) this.#narrow(this.#taskOf(event), null);
    this.#finish(event);
  }

  moveStep(by) {
    if (!this.steps.length) return;
    const last = this.steps.length - 1;
    const place = this.step === null ? (by > 0 ? 0 : last) : this.steps.indexOf(this.step) + by;
    this.#finish(this.steps[clamp(place, 0, last)]);
  }

  moveTask(by) {
    if (!this.launch) return;
    const task = clamp((this.task ?? -1) + by, -1, this.launch.tasks.length - 1);
    this.pickTask(task < 0 ? null : task);
  }

  moveLaunch(by) {
    const launch = this.trace.launches[(this.launch?.index ?? -1) + by];
    if (launch) this.pickLaunch(launch);
  }

  /** Back to the finding, or on to the next. */
  moveEntry() {
    const next = this.entries.indexOf(this.entry) + Number(this.isOnFinding);
    if (this.entries.length) this.pickEntry(this.entries[next % this.entries.length]);
  }

  #metIn(launch, entry) {
    if (!entry) return null;
    if (!entry.kind) {
      return launch.status === "unchecked" && launch.kernel === entry.kernel ? entry : null;
    }
    const { findings } = this.trace.report;
    return launch.findings.find(({ report }) => findings[report] === entry) ?? null;
  }

  #taskOf(event) {
    const task = this.launch.columns.task[event];
    return task < 0 ? null : task;
  }

  #enter(launch) {
    this.launch = launch;
    const events = this.finding?.events ?? [];
    const first = (events.find(({ role }) => role === "fault") ?? events[0])?.event ?? null;
    this.#narrow(first === null ? null : this.#taskOf(first), null);
    this.#finish(first);
  }

  #narrow(task, line) {
    Object.assign(this, { task, line });
    this.steps = this.launch?.eventsOf(task, line) ?? new Int32Array(0);
  }

  #finish(step) {
    this.step = step;
    keepingFocus(() => this.watchers.forEach((watcher) => watcher.show(this)));
  }
}
