// Where a picture's view opens, and at what scale.

const LARGEST_CELL = 22;
// Smaller than this, a pattern cannot be made out.
const LEGIBLE_PIXELS = 8;

/** The highest mark that has lanes to draw. */
function leadingMark(runs) {
  return runs.lanes.findLastIndex((lanes, mark) => lanes > runs.lost[mark]);
}

/** Holds the lanes of this mark and of all that are higher. */
function boxOfMarks(plane, runs, least) {
  const boxes = runs.spans.slice(least).map((span) => plane.boxOfCells(...plane.cellsOf(span)));
  return boxes.reduce((one, other) => one.union(other));
}

/** The tensor and its lanes. A vast storage is left out, as are masked lanes that are far away. */
function wholeBox({ plane, runs }) {
  const view = plane.viewBox.isEmpty ? new Box(0, 1, 0, plane.columns) : plane.viewBox;
  let whole = view.union(boxOfMarks(plane, runs, MARK.active));
  for (const extra of [plane.storageBox, boxOfMarks(plane, runs, MARK.none)]) {
    const wider = whole.union(extra);
    if (wider.rows <= 4 * whole.rows + 16) whole = wider;
  }
  return whole;
}

/** The lanes of the leading mark; or, where they are scattered, those near the first. */
function lanesBox({ plane, runs }) {
  const mark = leadingMark(runs);
  const [all, near] = [new Box(), new Box()];
  let reach = null;
  let cells = 0;
  plane.eachBoxOf(runs, mark, (top, bottom, left, right) => {
    reach ??= new Box(top - 16, top + 16, left - 48, left + 48);
    cells += (bottom - top) * (right - left);
    all.grow(top, bottom, left, right);
    if (isFaulty(mark) && reach.meets({ top, bottom, left, right }))
      near.grow(top, bottom, left, right);
  });
  const isScattered = cells < (all.rows * all.columns) / 20 && (all.rows > 48 || all.columns > 128);
  return isScattered && isFaulty(mark) ? near : all;
}

/** Some lanes with their surroundings, kept within `whole`. */
function surroundings(lanes, whole) {
  const widen = (start, end, least, low, high) => {
    const size = Math.min(Math.max(Math.ceil((end - start) * 1.25), least), high - low);
    const first = clamp(Math.floor((start + end - size) / 2), low, high - size);
    return [first, first + size];
  };
  const room = whole.union(lanes);
  return new Box(
    ...widen(lanes.top, lanes.bottom, clamp(lanes.rows * 8, 9, 32), room.top - 2, room.bottom + 2),
    ...widen(lanes.left, lanes.right, 40, room.left, room.right),
  );
}

/** The size of cell that fits a box into an area. It is square unless that wastes the area. */
function scaleFor(box, width, height) {
  const x = Math.min(width / box.columns, LARGEST_CELL);
  const y = Math.min(height / box.rows, LARGEST_CELL);
  const least = Math.min(x, y);
  const across = Math.min(x, Math.max(least, Math.min(width / 2 / box.columns, 12)));
  const down = Math.min(y, Math.max(least, Math.min(height / 2.5 / box.rows, 12)));
  const whole = (pixels) => (pixels > 8 ? Math.floor(pixels) : pixels);
  return { x: whole(across), y: whole(down) };
}

/** The whole, unless faulty lanes would then be too small to read. */
function openingBox(picture, whole, lanes, width, height) {
  if (!isFaulty(leadingMark(picture.runs))) return whole;
  const scale = scaleFor(whole, width, height);
  const sides = [lanes.columns * scale.x, lanes.rows * scale.y];
  const isLegible = Math.min(...sides) >= LEGIBLE_PIXELS;
  return isLegible ? whole : surroundings(lanes, whole);
}
