// Pictures of slices, drawn by their indices, so that a column past the end is not in the next row.
// A slice is a list of ranges, with a `{start, end, size}` for each axis.

function sliceText(ranges) {
  return subscript(ranges.map(({ start, end }) => `${start}:${end}`));
}

/** Marks a slice. What lies outside the sizes gets the mark `beyond`. */
function markRanges(runs, plane, ranges, mark, event, beyond = MARK.stray) {
  if (!ranges.length) return runs.add(0, 1, plane.cellBytes, mark, event);
  const index = [];
  const visit = (axis, isInside) => {
    const { start, end, size } = ranges[axis];
    if (axis < ranges.length - 1) {
      for (index[axis] = start; index[axis] < end && runs.length < MOST_WORK; index[axis]++) {
        visit(axis + 1, isInside && index[axis] >= 0 && index[axis] < size);
      }
      return;
    }
    const cuts = [start, clamp(0, start, end), clamp(size, start, end), end];
    for (const part of [0, 1, 2]) {
      index[axis] = cuts[part];
      const [offset, lanes] = [plane.cellOf(index) * plane.cellBytes, cuts[part + 1] - cuts[part]];
      const own = isInside && part === 1 ? mark : beyond;
      if (lanes > 0) runs.add(offset, lanes, plane.cellBytes, own, event);
    }
  };
  if (ranges.every(({ start, end }) => start < end && end < FARTHEST && start > -FARTHEST)) {
    visit(0, true);
  }
}

/** With room for a slice, and nothing marked yet. */
function regionPicture(key, title, subtitle, ranges) {
  const plane = Plane.ofIndices(ranges);
  const cellText = (cell) =>
    subscript(plane.indexBeyond(cell)) + (plane.locate(cell) ? "" : ", outside the shape");
  return { key, title, subtitle, plane, runs: new Runs(), cellText };
}

/** The runs on a dense tensor's plane, moved to another that has the same indices. */
function byIndex(runs, from, to) {
  const moved = new Runs();
  const width = from.axes.at(-1)?.size ?? 1;
  const index = from.axes.map(() => 0);
  for (let run = 0; run < runs.length && moved.length < MOST_BACKDROP_WORK; run++) {
    const end = Math.ceil(runs.ends[run] / from.cellBytes);
    let cell = Math.floor(runs.starts[run] / from.cellBytes);
    while (cell < end && from.locate(cell, index)) {
      const cells = Math.min(end - cell, width - (index.at(-1) ?? 0));
      moved.add(to.cellOf(index), cells, 1, runs.marks[run], runs.events[run]);
      cell += cells;
    }
  }
  return moved;
}

/** Marks the whole tiles of a slice as active, and the parts of tiles around them as faulty. */
function markTiles({ runs, plane }, ranges, tile) {
  const inner = ranges.map((range) => ({ ...range }));
  tile.forEach((side, at) => {
    const range = inner[at + ranges.length - tile.length];
    if (!range) return;
    const start = Math.min(Math.ceil(range.start / side) * side, range.end);
    const end = Math.max(Math.floor(range.end / side) * side, start);
    for (const rim of [{ end: start }, { start: end }]) {
      const part = inner.map((each) => (each === range ? { ...range, ...rim } : each));
      markRanges(runs, plane, part, MARK["out-of-view"], -1);
    }
    Object.assign(range, { start, end });
  });
  markRanges(runs, plane, inner, MARK.active, -1);
}

/** The slice that a finding itself names, or null. */
function findingPicture({ kind, argument, start, stop, shape, tile }) {
  if (!shape?.length || start?.length !== shape.length) return null;
  const ranges = shape.map((size, axis) => ({ size, start: start[axis], end: stop[axis] }));
  const title = (argument ?? "value") + sliceText(ranges);
  const subtitle = `of shape ${tuple(shape)}${tile?.length ? `, in tiles of ${tuple(tile)}` : ""}`;
  const picture = regionPicture("finding", title, subtitle, ranges);
  const mark = kind === "uninitialized" ? MARK.undefined : MARK.active;
  if (tile?.length) markTiles(picture, ranges, tile);
  else markRanges(picture.runs, picture.plane, ranges, mark, -1);
  const names = {
    [MARK.active]: tile?.length ? "in whole tiles" : "in the slice",
    [MARK["out-of-view"]]: "in tiles that the slice cuts",
    [MARK.undefined]: "unwritten",
  };
  return { ...picture, names, tiling: tile };
}
