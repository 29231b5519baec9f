// The timeline: what each device, core, warpgroup or program did, from left to right.

const ROW_HEIGHT = 24;
const TRACK_HEIGHT = 13;
const TIMELINE_TOP = 18;
const TIMELINE_HEIGHT = 300;
const WIDEST_TICK = 56;
const FEW_LINKS = 30;
const MOST_LINKS_DRAWN = 1500;

// The corners of each kind's sign, in half its size. Those with none are bars.
const SIGNS = {
  load: { corners: [-1, -1, 1, -1, 1, 1, -1, 1], isHollow: true },
  store: { corners: [-1, -1, 1, -1, 1, 1, -1, 1] },
  atomic: { corners: [0, -1.3, 1.3, 0, 0, 1.3, -1.3, 0] },
  dot: { corners: [0, -1.3, 1.3, 0, 0, 1.3, -1.3, 0], isHollow: true },
  signal: { corners: [0, -1.3, 1.2, 1, -1.2, 1], colour: "signal" },
  check: { corners: [0, 1.3, 1.2, -1, -1.2, -1], colour: "error" },
  fence: { corners: [-0.3, -1.5, 0.3, -1.5, 0.3, 1.5, -0.3, 1.5] },
};

function drawSign(pen, kind, x, y, half) {
  const { corners, isHollow, colour = "sign" } = SIGNS[kind] ?? SIGNS.fence;
  pen.beginPath();
  for (let at = 0; at < corners.length; at += 2) {
    pen.lineTo(x + corners[at] * half, y + corners[at + 1] * half);
  }
  pen.closePath();
  pen.fillStyle = paint.colour(isHollow ? "card" : colour);
  pen.strokeStyle = paint.colour(colour);
  pen.fill();
  pen.stroke();
}

/** A copy, a wait, or whatever never ends. */
function drawBar(pen, kind, isEndless, x, y, width, height) {
  const mark = isEndless ? MARK.stray : kind === "copy" ? MARK.active : MARK.masked;
  pen.fillStyle = paint.mark(mark);
  pen.fillRect(x, y - height / 2, width, height);
  if (mark !== MARK.masked) return;
  pen.strokeStyle = paint.colour("sign");
  pen.strokeRect(x + 0.5, y - height / 2 + 0.5, width - 1, height - 1);
}

class Timeline extends Surface {
  constructor(selection) {
    super("timeline", "timeline");
    this.selection = selection;
    this.node.classList.add("timeline");
  }

  show({ launch, step }) {
    if (this.schedule?.launch !== launch) {
      this.schedule = new Schedule(launch);
      this.tall = 0;
      for (const row of this.schedule.rows) {
        row.y = this.tall;
        row.height = ROW_HEIGHT + row.tracks * TRACK_HEIGHT;
        this.tall += row.height;
      }
      this.setHeight(TIMELINE_TOP + Math.min(this.tall, TIMELINE_HEIGHT) + 4);
      fill(this.heading, "Timeline ", element("span", {}, "in logical order, not to scale"));
      this.resized();
    } else if (step !== null) this.#reveal(step);
    this.#writeLegend();
    this.hover(null);
    this.redraw();
  }

  /** Opens on the chosen step or else the start, and close enough to tell events apart. */
  resized() {
    if (!this.width) return;
    const longest = this.schedule.rows.reduce((most, { label }) => Math.max(most, label.length), 0);
    this.left = Math.round(Math.min(longest * 6.7 + 22, this.width * 0.4));
    this.span = this.width - this.left - 12;
    this.top = 0;
    this.showWhole();
    if (this.scale < 4) this.scale = 10;
    if (this.selection.step !== null) this.#reveal(this.selection.step);
  }

  showWhole() {
    this.scale = Math.min(this.span / Math.max(this.schedule.length, 1), WIDEST_TICK);
    this.#moveTo(0, this.top);
  }

  zoom(factor, point) {
    const { step } = this.selection;
    const chosen = step === null ? this.left + this.span / 2 : this.#x(this.schedule.start[step]);
    const x = clamp((point?.x ?? chosen) - this.left, 0, this.span);
    const time = this.time + x / this.scale;
    const least = Math.min(this.span / this.schedule.length, WIDEST_TICK);
    this.scale = clamp(this.scale * factor, least, WIDEST_TICK);
    this.#moveTo(time - x / this.scale, this.top);
  }

  pan(dx, dy) {
    this.#moveTo(this.time + dx / this.scale, this.top + dy);
  }

  hover(point) {
    const { launch, step } = this.selection;
    const event = point ? this.#eventAt(point) : this.hasFocus ? step : null;
    if (event === null) return fill(this.readout);
    const { task, site } = launch.event(event);
    const line = launch.sites[site] && `line ${launch.sites[site].line}`;
    fill(
      this.readout,
      prose(joined([taskText(launch, task), line, eventText(launch, event)], " · ")),
    );
  }

  choose(point) {
    const event = this.#eventAt(point);
    if (event !== null) this.selection.pickStep(event);
  }

  press(key, isFar) {
    if (!(key in ARROWS)) return false;
    const { schedule, selection } = this;
    const [down, across] = ARROWS[key].map((by) => by * (isFar ? 10 : 1));
    const row = selection.step === null ? null : schedule.rowOf(selection.step);
    const moved = (list, item, by) => list[clamp(list.indexOf(item) + by, 0, list.length - 1)];
    if (!row) {
      selection.pickStep(selection.steps[0] ?? 0);
    } else if (across) {
      selection.pickStep(moved(row.events, selection.step, across));
    } else {
      const gap = (event) => Math.abs(schedule.start[event] - schedule.start[selection.step]);
      const { events } = moved(schedule.rows, row, down);
      selection.pickStep(events.reduce((best, event) => (gap(event) < gap(best) ? event : best)));
    }
    return true;
  }

  draw(pen) {
    const bottom = this.top + this.height - TIMELINE_TOP;
    const rows = this.schedule.rows.filter(({ y, height }) => y + height > this.top && y < bottom);
    pen.save();
    clipTo(pen, 0, TIMELINE_TOP, this.width, this.height);
    for (const row of rows) this.#drawBand(pen, row);
    pen.restore();
    pen.save();
    clipTo(pen, this.left - 4, TIMELINE_TOP - 2, this.span + 16, this.height);
    this.#drawLinks(pen);
    for (const row of rows) this.#drawEvents(pen, row);
    for (const row of rows) this.#drawStrays(pen, row);
    this.#frameChosen(pen);
    pen.restore();
    this.#drawAxis(pen);
  }

  #moveTo(time, top) {
    this.time = clamp(time, 0, this.schedule.length - this.span / this.scale);
    this.top = clamp(top, 0, this.tall - TIMELINE_HEIGHT);
    this.redraw();
  }

  #reveal(event) {
    const row = this.schedule.rowOf(event);
    if (!this.width || !row) return;
    const [ticks, start] = [this.span / this.scale, this.schedule.start[event]];
    const isInSight = start >= this.time && start + 1 <= this.time + ticks;
    const top = clamp(this.top, row.y + row.height - TIMELINE_HEIGHT, row.y);
    this.#moveTo(isInSight ? this.time : start - ticks / 2, top);
  }

  /** The middle of a tick. */
  #x(time) {
    return this.left + (time + 0.5 - this.time) * this.scale;
  }

  #y(event) {
    const track = this.schedule.track[event];
    const below = track ? ROW_HEIGHT + (track - 0.65) * TRACK_HEIGHT : ROW_HEIGHT / 2;
    return Math.round(TIMELINE_TOP + this.schedule.rowOf(event).y - this.top + below);
  }

  get #half() {
    return clamp(this.scale * 0.3, 1.5, 5);
  }

  /** `[x, y, width, height]`, where `y` is that of its middle. */
  #placeOf(event) {
    const { start, track } = this.schedule;
    const x = Math.max(this.#x(start[event]) - this.#half, -20);
    const right = Math.min(this.#rightOf(event), this.width + 20);
    return [Math.round(x), this.#y(event), Math.round(right - x), track[event] ? 9 : 12];
  }

  /** A bar stops short of the event that follows at its end. */
  #rightOf(event) {
    const { start, end } = this.schedule;
    const short = this.#x(end[event]) - Math.min(this.#half + 4, this.scale / 2);
    return Math.max(short, this.#x(start[event]) + this.#half);
  }

  #eventAt({ x, y }) {
    const depth = y - TIMELINE_TOP + this.top;
    const row = this.schedule.rows.find((each) => depth >= each.y && depth < each.y + each.height);
    let [best, least] = [null, 12];
    for (const event of x < this.left - 4 ? [] : (row?.events ?? [])) {
      const [left, middle, width] = this.#placeOf(event);
      const gap = Math.max(left - x, x - left - width, 0) + Math.abs(y - middle);
      if (gap <= least) [best, least] = [event, gap];
    }
    return best;
  }

  #drawBand(pen, row) {
    const { launch, task } = this.selection;
    const y = Math.round(TIMELINE_TOP + row.y - this.top);
    pen.fillStyle = paint.colour("rule");
    pen.fillRect(10, y, this.width - 20, 1);
    pen.save();
    clipTo(pen, 0, y, this.left - 8, row.height);
    const isChosen = this.schedule.rowOfTask[task] === row;
    pen.font = `${isChosen ? "bold " : ""}${LABEL_FONT}`;
    pen.fillStyle = paint.colour(isChosen ? "text" : "muted");
    pen.fillText(row.label, 12, y + ROW_HEIGHT / 2);
    pen.restore();
    if (!isChosen) return;
    const own = row.events.filter((event) => launch.columns.task[event] === task);
    if (!own.length) return;
    const [from, to] = [own[0], own.at(-1)].map((event) => this.#x(this.schedule.start[event]));
    const left = Math.max(from - this.scale / 2, this.left - 4);
    pen.fillStyle = paint.colour("chosen");
    pen.fillRect(left, y + 1, clamp(to + this.scale / 2 - left, 0, this.width), row.height - 1);
  }

  #drawEvents(pen, row) {
    const { launch, start, end, track, isEndless } = this.schedule;
    const last = this.time + this.span / this.scale;
    // Of the events that fall on one pixel of a track, the first stands for all.
    const drawnTo = new Float64Array(MOST_COPY_TRACKS + 1).fill(-Infinity);
    const { task } = launch.columns;
    let lastTask = -1;
    for (const event of row.events) {
      if (start[event] > last) break;
      if (end[event] + 1 < this.time) continue;
      const right = this.#x(end[event]);
      if (right < drawnTo[track[event]] + 2 && this.scale < 2 && !isEndless[event]) continue;
      drawnTo[track[event]] = right;
      const kind = launch.kindOf(event);
      if (kind === "copy" || kind === "wait" || isEndless[event]) {
        drawBar(pen, kind, isEndless[event], ...this.#placeOf(event));
      }
      if (!track[event] && task[event] !== lastTask) {
        // Here the next step of the grid begins.
        pen.fillStyle = paint.colour("link");
        const x = Math.round(this.#x(start[event]) - this.scale / 2);
        if (lastTask >= 0 && this.scale >= 2)
          pen.fillRect(x, this.#y(event) - ROW_HEIGHT / 2, 1, row.height);
        lastTask = task[event];
      }
      if (kind !== "copy" && kind !== "wait") {
        drawSign(pen, kind, this.#x(start[event]), this.#y(event), this.#half);
      }
    }
  }

  /** From each signal or copy to the wait that it ends. */
  #drawLinks(pen) {
    const { launch, start } = this.schedule;
    const { step } = this.selection;
    let drawn = 0;
    for (const [later, earlier] of launch.links) {
      const isChosen = later === step || earlier === step;
      const to = this.#rightOf(later);
      const isLocal = this.schedule.rowOf(later) === this.schedule.rowOf(earlier);
      if (isLocal && !this.schedule.track[earlier] && !isChosen) continue;
      const isCopy = isLocal && this.schedule.track[earlier];
      const from = Math.min(isCopy ? this.#rightOf(earlier) : this.#x(start[earlier]), to);
      if (to < this.left || from > this.width) continue;
      if (!isChosen && (this.scale < 2 || drawn++ > MOST_LINKS_DRAWN)) continue;
      pen.strokeStyle = paint.colour(isChosen ? "text" : "link");
      pen.lineWidth = isChosen ? 1.75 : launch.links.length > FEW_LINKS ? 0.4 : 1;
      strokeLine(pen, from, this.#y(earlier), to, this.#y(later));
    }
    pen.lineWidth = 1;
  }

  /** From a signal or a copy that no wait took, to the row that it was sent to. */
  #drawStrays(pen, row) {
    const { start, track, isEndless } = this.schedule;
    pen.strokeStyle = pen.fillStyle = paint.colour("error");
    for (const event of row.events) {
      const target = isEndless[event] && track[event] && this.schedule.targetRowOf(event);
      if (!target) continue;
      const [from, y] = [
        this.#x(start[event]),
        TIMELINE_TOP + target.y - this.top + ROW_HEIGHT / 2,
      ];
      const to = from + Math.min(this.scale / 2, 20);
      pen.setLineDash([3, 2]);
      strokeLine(pen, from, this.#y(event), to, y);
      pen.setLineDash([]);
      pen.fillRect(to - 2.5, y - 2.5, 5, 5);
    }
  }

  #frameChosen(pen) {
    const { step, finding } = this.selection;
    const frame = (event, colour, dashes) => {
      if (!this.schedule.rowOf(event)) return;
      const [x, y, width, height] = this.#placeOf(event);
      pen.setLineDash(dashes);
      strokeFrame(pen, x - 3, y - height / 2 - 3, width + 6, height + 6, colour);
      pen.setLineDash([]);
    };
    for (const { event } of finding?.events ?? [])
      if (event !== step) frame(event, "error", [3, 2]);
    if (step !== null) frame(step, "text", []);
  }

  #drawAxis(pen) {
    const { length, rows } = this.schedule;
    const shown = Math.min(this.span / this.scale, length);
    const part = `, ${percent(this.time / length)} to ${percent(Math.min((this.time + shown) / length, 1))}`;
    pen.fillStyle = paint.colour("muted");
    pen.fillText(`time →${shown < length - 0.5 ? part : ""}`, this.left, 8);
    if (this.tall > TIMELINE_HEIGHT) pen.fillText(`${grouped(rows.length)} rows ↕`, 12, 8);
  }

  #writeLegend() {
    const { launch, isEndless, rows } = this.schedule;
    const counts = (this.schedule.counts ??= this.#count(launch, isEndless));
    const items = [...counts].map(([name, { kind, count, endless }]) => {
      const isBar = endless || kind === "copy" || kind === "wait";
      const draw = (pen) =>
        isBar ? drawBar(pen, kind, endless, 0, 8, 16, 10) : drawSign(pen, kind, 8, 8, 4.5);
      const text = `${name} × ${grouped(count)}`;
      return legendItem(draw, endless ? element("strong", {}, text) : text);
    });
    if (launch.links.length) {
      const draw = (pen) => {
        pen.strokeStyle = paint.colour("link");
        strokeLine(pen, 2, 2, 14, 14);
      };
      items.push(legendItem(draw, "ends a wait"));
    }
    this.setLegend(`Timeline of ${counted(rows.length, "row")}`, items);
  }

  #count(launch, isEndless) {
    const counts = new Map();
    for (let event = 0; event < launch.events; event++) {
      const [kind, endless] = [launch.kindOf(event), isEndless[event]];
      let name = kind;
      if (endless)
        name = kind === "copy" || kind === "signal" ? `${kind} never awaited` : "endless wait";
      if (!counts.has(name)) counts.set(name, { kind, endless, count: 0 });
      counts.get(name).count++;
    }
    return counts;
  }
}
