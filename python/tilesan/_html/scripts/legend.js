// A picture in words: its legend, and the readout of a cell.

const MARK_NAMES = {
  [MARK.touched]: "touched by other steps",
  [MARK.block]: "in this block",
  [MARK.overlap]: "touched by both",
  [MARK["out-of-view"]]: "out of view",
};

function markName({ names }, mark) {
  return names?.[mark] ?? MARK_NAMES[mark] ?? MARKS[mark];
}

/** The items count each mark and say where it lies, so they also serve in place of the picture. */
function legendOf(picture) {
  const { plane, runs, backdrop, isMemory } = picture;
  const items = [];
  for (const mark of [...MARKS.keys()].reverse().filter((each) => runs.lanes[each])) {
    const hasRange = isMemory && isFaulty(mark) && runs.lanes[mark] > runs.lost[mark];
    const cells = hasRange && plane.cellsOf(runs.spans[mark]);
    const lost = mark === MARK.padding ? 0 : runs.lost[mark];
    const text = joined([
      `${grouped(Math.ceil(runs.lanes[mark]))} ${markName(picture, mark)}`,
      cells && `${cells[1] - cells[0] > 1 ? "elements" : "element"} ${inclusive(...cells)}`,
      lost > 0 && `${grouped(lost)} with no place to draw`,
    ]);
    const label = isFaulty(mark) ? element("strong", {}, text) : text;
    items.push(legendItem(filledWith(paint.mark(mark)), label));
  }
  if (backdrop) {
    const text = markName(picture, MARK.touched) + (backdrop.isPartial ? " (the first only)" : "");
    items.push(legendItem(filledWith(paint.mark(MARK.touched)), text));
  }
  const elements = product(plane.order.map(({ size }) => size));
  if (plane.storageEnd - plane.storageStart > elements && !plane.isEmpty) {
    items.push(legendItem(filledWith(paint.fill("storage")), "rest of the storage"));
  }
  return items;
}

/** The `{mark, event}` of each run on a cell, the highest first. */
function marksOn({ plane, runs, backdrop }, { row, column }) {
  const start = plane.cellAt(row, column) * plane.cellBytes;
  const found = (backdrop ? [runs, backdrop] : [runs]).flatMap((layer) =>
    layer
      .within(start, start + plane.cellBytes)
      .map((run) => ({ mark: layer.marks[run], event: layer.events[run] })),
  );
  return found.sort((one, other) => other.mark - one.mark);
}

function readoutText(launch, picture, position) {
  const place = picture.cellText(picture.plane.cellAt(position.row, position.column));
  const [first] = marksOn(picture, position);
  if (!first) return place;
  const { mark, event } = first;
  if (!picture.isMemory && mark !== MARK.touched) return `${place}: ${markName(picture, mark)}`;
  const step = stepText(launch, event);
  if (mark === MARK.overlap) return `${place}: touched by both this step and the ${step}`;
  if (mark === MARK.block) return `${place}: in the block of the ${step}`;
  const isTouch = mark === MARK.touched || mark === MARK.rival;
  return `${place}: ${isTouch ? "touched by" : `${markName({}, mark)} in`} the ${step}`;
}
