// Works out which pictures a selection calls for, and what each of them marks.
//
// A picture has a `key`, a `title`, a `subtitle`, a `plane`, the `runs` that it marks, and
// `cellText(cell)`. It may have a `backdrop` of fainter runs, `names` for marks that it calls
// differently, a `caption` if it is not of the selection, and the `tiling` of a layout.

// Rows of lazy tiles and lanes of dense ones. Past this many, the rest are counted but not drawn.
const MOST_WORK = 2_000_000;
const MOST_BACKDROP_WORK = 300_000;

class Pictures {
  #planes = new Map();
  #backdrops = new Map();

  constructor(launch) {
    this.launch = launch;
  }

  /** The `main` pictures show the selection, the `others` are its program's other tensors. */
  of(selection) {
    const { launch } = this;
    const { marked, undrawn } = this.#mark(selection.shown);
    const sides = selection.step === null ? [] : launch.sides(selection.step);
    const own = new Set(marked.keys());
    this.#markEvidence(selection, marked);
    for (const side of sides) this.#markBlock(side, marked);
    this.#markSlot(selection.step, marked);
    for (const [tensor, runs] of marked) {
      if (leadingMark(runs) < 0 && runs.lanes[MARK.padding]) marked.delete(tensor);
    }

    const overruns = sides.filter(({ tile }) => tile.overrun);
    for (const { tensor } of overruns) {
      // The picture of the overrun takes the place of the tensor's, unless that says more.
      const worst = marked.has(tensor) ? leadingMark(marked.get(tensor)) : MARK.none;
      if (worst <= MARK.active) marked.delete(tensor);
    }
    // The selection's own tensors come first, and of those the one with the worst lanes.
    const rank = (tensor) => {
      const worst = marked.get(tensor).lanes.findLastIndex((count) => count > 0);
      return own.has(tensor) ? (isFaulty(worst) ? worst : 1) : 0;
    };
    const order = [...marked.keys()];
    if (selection.step === null) order.sort((one, other) => one - other);
    order.sort((one, other) => rank(other) - rank(one));
    const main = [
      ...overruns.map((side) => this.#overrunPicture(side)),
      ...order.map((tensor) => this.#tensorPicture(tensor, marked.get(tensor))),
    ];
    const side = sides.find((each) => this.#deservesTile(each));
    if (side && !overruns.length) {
      main.splice(launch.tensors[side.tensor] ? 1 : 0, 0, this.#tilePicture(side));
    }

    const device = launch.tasks[selection.task ?? 0]?.device;
    const others = [...launch.tensors.keys()].filter((index) => {
      const tensor = launch.tensors[index];
      const isNear = tensor.device == null || device == null || tensor.device === device;
      return isNear && tensor.memory !== "semaphore" && !marked.has(index) && !own.has(index);
    });
    return { main, others: others.map((index) => this.#tensorPicture(index, new Runs())), undrawn };
  }

  /** The runs of each tensor that some events touch. */
  #mark(events) {
    const marked = new Map();
    let work = 0;
    let drawn = 0;
    for (; drawn < events.length && work < MOST_WORK; drawn++) {
      for (const side of this.launch.sides(events[drawn])) work += this.#markSide(side, marked) + 8;
    }
    return { marked, undrawn: events.length - drawn };
  }

  #markSide({ event, tensor, tile }, marked) {
    if (tensor < 0 && tile.tensorsAt < 0) return 0;
    // Padding has no place in memory, and the stray lanes of an overrun have only indices.
    const isPlaceless = (mark) => mark === MARK.padding || (mark === MARK.stray && tile.overrun);
    let [owner, runs] = [-1, null];
    tile.eachRun(tensor, (offset, lanes, state, target) => {
      const mark = MARK_OF_STATE[state] ?? MARK.active;
      if (target !== owner) [owner, runs] = [target, target < 0 ? null : runsIn(marked, target)];
      runs?.add(isPlaceless(mark) ? NaN : offset, lanes, tile.laneBytes, mark, event);
    });
    return tile.cost;
  }

  /** Adds the finding's other events: the other side of a race, or the use of a value. */
  #markEvidence({ evidence, step }, marked) {
    const isRace = evidence.some(({ role }) => role === "rival");
    const isRival = evidence.some(({ event, role }) => event === step && role === "rival");
    for (const { event, role } of evidence) {
      if (isRace && role === (isRival ? "fault" : "rival")) {
        this.#markRace(step, event, marked);
      } else if (event !== step && (role === "use" || role === "fault")) {
        for (const [tensor, runs] of this.#mark([event]).marked) {
          runs.caption = `as in the ${stepText(this.launch, event)}`;
          if (!marked.has(tensor)) marked.set(tensor, runs);
        }
      }
    }
  }

  #markRace(step, rival, marked) {
    const { tensors } = this.launch;
    const lanesOf = (event) =>
      this.launch.sides(event).flatMap((side) => {
        const own = new Map();
        this.#markSide(side, own);
        const isWhole = side.tile.count === product(tensors[side.tensor]?.shape ?? []);
        if (isWhole && side.writes) this.#markBlock(side, own, MARK.active);
        return [...own].map(([tensor, runs]) => ({
          tensor,
          writes: side.writes,
          ranges: runs.ranges(),
        }));
      });
    const ours = lanesOf(step);
    for (const theirs of lanesOf(rival)) {
      const isShared = ({ tensor, writes }) =>
        (writes || theirs.writes) && tensors[tensor].storage === tensors[theirs.tensor].storage;
      for (const { tensor, ranges } of ours.filter(isShared)) {
        // The two may reach one storage through different views.
        const by = tensors[theirs.tensor].storage_offset - tensors[tensor].storage_offset;
        const moved = theirs.ranges.map(({ start, end }) => ({ start: start + by, end: end + by }));
        const bytes = this.#plane(tensor).cellBytes;
        const add =
          (mark) =>
          ({ start, end }) =>
            runsIn(marked, tensor).add(start, (end - start) / bytes, bytes, mark, rival);
        runsIn(marked, tensor).names = {
          [MARK.active]: "in this step",
          [MARK.rival]: `in the ${stepText(this.launch, rival)}`,
        };
        moved.forEach(add(MARK.rival));
        intersection(ranges, moved).forEach(add(MARK.overlap));
      }
    }
  }

  /** Shows where a block stands in its array. */
  #markBlock({ event, tensor, tile }, marked, mark = MARK.block) {
    const block = this.launch.tensors[tensor];
    const array = this.launch.tensors[block?.array];
    if (!array || tile.placement?.length !== array.shape.length || marked.has(block.array)) return;
    const squeezed = array.shape.length - block.shape.length;
    const ranges = array.shape.map((size, axis) => {
      const start = tile.placement[axis];
      const end = start + (block.shape[axis - squeezed] ?? 1);
      return { start: Math.max(start, 0), end: Math.min(end, size), size };
    });
    if (ranges.every(({ start, end, size }) => start === 0 && end === size)) return;
    markRanges(runsIn(marked, block.array), this.#plane(block.array), ranges, mark, event);
  }

  /** Likewise for a slot of a pipeline, whose place is known from the copy of its block. */
  #markSlot(step, marked) {
    const [, copy] = this.launch.block_copies?.find(([access]) => access === step) ?? [];
    for (const { tensor, tile } of copy === undefined ? [] : this.launch.sides(copy)) {
      if (tensor < 0 || marked.has(tensor)) continue;
      tile.eachRun(tensor, (offset, lanes, state) => {
        if (!touchesMemory(MARK_OF_STATE[state])) return;
        runsIn(marked, tensor).add(offset, lanes, tile.laneBytes, MARK.block, step);
      });
    }
  }

  #plane(tensor) {
    if (!this.#planes.has(tensor)) {
      this.#planes.set(tensor, Plane.ofTensor(this.#typed(tensor)));
    }
    return this.#planes.get(tensor);
  }

  /** A bare storage has no type. As in reports, its elements are the size of its first lanes. */
  #typed(index) {
    const tensor = this.launch.tensors[index];
    const event = isBareStorage(tensor) ? this.launch.columns.tensor.indexOf(index) : -1;
    const bytes = event >= 0 && this.launch.sides(event).at(-1)?.tile.laneBytes;
    if (!bytes) return tensor;
    return { ...tensor, element_bytes: bytes, shape: [Math.floor(tensor.shape[0] / bytes)] };
  }

  /** All that the traced steps touch of a tensor. */
  #backdrop(index) {
    if (this.#backdrops.has(index)) return this.#backdrops.get(index);
    const { launch } = this;
    const runs = new Runs();
    let work = 0;
    for (let event = 0; event < launch.events && !runs.isPartial; event++) {
      if (!launch.mayTouch(event, index)) continue;
      runs.isPartial = work > MOST_BACKDROP_WORK;
      for (const { tensor: own, tile } of launch.sides(event)) {
        if (own !== index && tile.tensorsAt < 0) continue;
        work += tile.cost + 4;
        tile.eachRun(own, (offset, lanes, state, target) => {
          if (target !== index || !touchesMemory(MARK_OF_STATE[state])) return;
          runs.add(offset, lanes, tile.laneBytes, MARK.touched, event);
        });
      }
    }
    this.#backdrops.set(index, runs);
    return runs;
  }

  #tensorPicture(index, runs) {
    const tensor = this.launch.tensors[index];
    const plane = this.#plane(index);
    const backdrop = () => this.#backdrop(index);
    return {
      key: `tensor ${index}`,
      title: tensorName(tensor),
      subtitle: tensorText(this.launch, tensor),
      plane,
      runs,
      names: runs.names,
      caption: runs.caption,
      isMemory: true,
      get backdrop() {
        return backdrop();
      },
      cellText(cell) {
        const position = tensor.shape.map(() => 0);
        const bytes = inclusive(cell * plane.cellBytes, (cell + 1) * plane.cellBytes);
        const offset = `element ${cell} (${plane.cellBytes > 1 ? "bytes" : "byte"} ${bytes})`;
        if (plane.locate(cell, position)) return `${subscript(position)}, ${offset}`;
        if (plane.groundOf(cell) === IN_STORAGE) return `${offset}, outside the view`;
        return `${offset}, ${cell < 0 ? "before the start" : "past the end"}`;
      },
    };
  }

  #overrunPicture({ event, tensor, tile }) {
    const ref = this.launch.tensors[tensor];
    const shape = tile.overrun.map(({ size }) => size);
    const isWhole = ref && String(shape) === String(ref.shape);
    const subtitle = isWhole ? tensorText(this.launch, ref) : `of shape ${tuple(shape)}`;
    const title = tensorName(ref) + sliceText(tile.overrun);
    const picture = regionPicture(`overrun ${tensor}`, title, subtitle, tile.overrun);
    // A partial block may hang over the edge.
    const beyond = this.launch.columns.stray[event] > 0 ? MARK.stray : MARK.padding;
    markRanges(picture.runs, picture.plane, tile.overrun, MARK.active, event, beyond);
    const backdrop = isWhole
      ? byIndex(this.#backdrop(tensor), this.#plane(tensor), picture.plane)
      : null;
    return { ...picture, backdrop, names: { [MARK.active]: "inside" } };
  }

  /** A tile that is one plain run in its tensor's picture would show nothing new. */
  #deservesTile({ event, tensor, tile }) {
    const { runs, lanes, active } = this.launch.event(event);
    if (this.launch.kindOf(event) === "dot" || tile.count === 0) return false;
    if ([tile.inside, tile.outside].some((state) => MARK_OF_STATE[state] === MARK.padding)) {
      return active < lanes;
    }
    const hasMix = active < lanes || tile.statesAt >= 0 || tile.offsetsAt >= 0;
    return !this.launch.tensors[tensor] || (tile.count > 1 && runs > 1 && hasMix);
  }

  /** The lanes as the kernel holds them, whatever their addresses. */
  #tilePicture({ event, tensor, tile }) {
    const plane = Plane.ofIndices(tile.shape.map((size) => ({ size })));
    const runs = new Runs();
    tile.eachLane(tensor, (lane, offset, state) => {
      runs.add(lane, 1, 1, MARK_OF_STATE[state] ?? MARK.active, event);
    });
    const isCheck = this.launch.kindOf(event) === "check";
    const target = this.launch.tensors[tensor];
    return {
      key: "tile",
      title: isCheck ? "condition" : "tile",
      subtitle: `the step's ${counted(tile.count, "lane")}, of shape ${tuple(tile.shape)}`,
      plane,
      runs,
      names: isCheck ? { [MARK.stray]: "false", [MARK.active]: "true" } : {},
      cellText(cell) {
        if (!plane.locate(cell)) return "no lane";
        const element = Math.floor(tile.offsetOf(cell) / (target?.element_bytes || 1));
        const hasPlace = target && tile.tensorsAt < 0 && Math.abs(element) < FARTHEST;
        const place = hasPlace ? `, at element ${element} of ${tensorName(target)}` : "";
        return `lane ${subscript(plane.indexBeyond(cell))}${place}`;
      },
    };
  }
}

function runsIn(marked, tensor) {
  if (!marked.has(tensor)) marked.set(tensor, new Runs());
  return marked.get(tensor);
}
