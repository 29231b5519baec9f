// The column of pictures: which cards there are, and in what order.

const CARDS_AT_FIRST = 12;

class Gallery {
  #grids = new Map();
  #most = CARDS_AT_FIRST;

  constructor(selection) {
    this.node = byId("pictures");
    this.timeline = new Timeline(selection);
    this.othersHeading = element("h2.quiet", {}, "Other tensors");
    this.equals = element("div.shelf");
    this.others = element("div.shelf");
  }

  /** A card that is in use stays where it is on the screen. Otherwise the first is brought up. */
  show(selection) {
    const card = this.node.contains(document.activeElement) && document.activeElement;
    const top = card && card.getBoundingClientRect().top;
    this.#arrange(selection);
    // All widths are read before any height changes, so the page is laid out only once.
    const surfaces = [...this.#grids.values(), this.timeline];
    const widths = surfaces.map(({ canvas }) => canvas.clientWidth);
    surfaces.forEach((surface, at) => surface.measure(widths[at]));
    if (card?.isConnected) this.node.scrollTop += card.getBoundingClientRect().top - top;
    else this.node.scrollTop = 0;
  }

  #arrange(selection) {
    const { launch, finding } = selection;
    if (this.pictures?.launch !== launch) {
      this.pictures = launch && new Pictures(launch);
      this.#most = CARDS_AT_FIRST;
      this.#keepOnly([]);
    }
    const { main = [], others = [], undrawn = 0 } = this.pictures?.of(selection) ?? {};
    const hasLanes = selection.evidence.some(
      ({ event, role }) => role !== "before" && launch.sides(event).length,
    );
    // One block shows only a part of all that an output lacks.
    const isOfOutput =
      finding?.kind === "uninitialized" &&
      selection.evidence.some(
        ({ event, role }) => role === "fault" && launch.columns.flags[event] & PIPELINED,
      );
    const own = selection.isOnFinding && (!hasLanes || isOfOutput) && findingPicture(finding);
    // With no one step to show, all the tensors are equals.
    const size = selection.step === null && main.length > 2 ? "small" : "large";
    const cards = (pictures, each) =>
      pictures.map((picture) => this.#card(picture, each, selection));
    const first = main.slice(0, this.#most);
    const rest = others.slice(0, this.#most);
    this.#keepOnly([own, ...first, ...rest].filter(Boolean).map(({ key }) => key));
    const firstCards = cards(first, size);
    arrange(this.equals, size === "small" ? firstCards : []);
    arrange(this.others, cards(rest, "small"));

    const hasTimeline = launch?.events > 0;
    if (hasTimeline) this.timeline.show(selection);
    const timeline = hasTimeline && this.timeline.node;
    const leads = hasTimeline && this.#isAboutOrder(selection);
    const hidden = main.length + others.length - first.length - rest.length;
    arrange(
      this.node,
      [
        ...this.#remarks(selection, undrawn, own || hasLanes || finding?.needed != null),
        selection.isOnFinding && finding.needed != null && capacityCard(finding),
        leads && timeline,
        ...(own ? cards([own], "large") : []),
        ...(size === "small" ? [this.equals] : firstCards),
        !leads && timeline,
        rest.length > 0 && first.length > 0 && this.othersHeading,
        rest.length > 0 && this.others,
        hidden > 0 && this.#moreButton(hidden, selection),
      ].filter(Boolean),
    );
  }

  /** Whether the timeline says more than the lanes. It is the same for every step of a launch. */
  #isAboutOrder({ launch, finding }) {
    if (!finding) return launch.links.length > 0;
    if (STALLS.includes(finding.kind)) return true;
    const isCopy = ({ event }) => launch.kindOf(event) === "copy";
    return finding.kind === "race" && finding.events.some(isCopy);
  }

  #card(picture, size, selection) {
    if (!this.#grids.has(picture.key))
      this.#grids.set(picture.key, new Grid(picture.key, selection));
    const grid = this.#grids.get(picture.key);
    grid.show(picture, size);
    return grid.node;
  }

  #keepOnly(keys) {
    for (const [key, grid] of this.#grids) {
      if (keys.includes(key)) continue;
      grid.dispose();
      this.#grids.delete(key);
    }
  }

  #moreButton(hidden, selection) {
    const more = button(`Show more tensors (${grouped(hidden)} left)`, () => {
      this.#most += CARDS_AT_FIRST;
      keepingFocus(() => this.show(selection));
    });
    more.dataset.key = "more";
    return more;
  }

  /** What cannot be seen, and why. */
  #remarks({ trace, launch, entry, finding, isOnFinding, steps }, undrawn, hasPicture) {
    const remarks = [];
    if (!launch && entry) {
      const wasDropped = trace.dropped.launches > 0 && entry.related.some(isLaunchSite);
      remarks.push(
        wasDropped
          ? "No launch in the trace met this: it may have been dropped to stay under the cap."
          : "This was met before any program ran, so there are no lanes to show.",
      );
    } else if (!launch) {
      remarks.push(
        trace.dropped.launches
          ? "Every launch was dropped to stay under the cap."
          : "No kernel was launched, so nothing was checked.",
      );
    } else if (!launch.events) {
      remarks.push(whyNoEvents(launch));
    } else if (
      isOnFinding &&
      finding.kind &&
      !hasPicture &&
      !this.#isAboutOrder({ launch, finding })
    ) {
      remarks.push("No single access shows this finding. Below is what ran around it.");
    } else if (!steps.length) {
      remarks.push("No traced step is in this selection.");
    }
    if (undrawn) {
      remarks.push(
        `The last ${grouped(undrawn)} of these steps are counted, but not drawn. Pick a program or a line.`,
      );
    }
    return remarks.map((text) => element("p.remark", {}, text));
  }
}

function whyNoEvents({ dropped, status }) {
  if (dropped) return "This launch's events were dropped to stay under the cap.";
  if (status === "unchecked") return "This launch could not be checked, and has no traced steps.";
  if (status === "fault") return "This launch was refused before its first access.";
  return "No traced program of this launch touched memory.";
}

function isLaunchSite({ message }) {
  return message.startsWith("launched");
}

function capacityCard({ needed, allowed }) {
  const bar = (name, bytes) => {
    const fillBar = element(`div.bar.${name}`);
    fillBar.style.width = `${(100 * bytes) / Math.max(needed, allowed)}%`;
    return [
      element("span", {}, name),
      element("div", {}, fillBar),
      element("span", {}, sizeText(bytes)),
    ];
  };
  const head = element("header", {}, element("h3", {}, "On-chip memory"));
  const bars = element("div.bars", {}, bar("needed", needed), bar("allowed", allowed));
  return element("section.card", {}, head, bars);
}
