// The source, folded to the lines that matter, with each line's traffic and the finding's notes.

const CONTEXT_LINES = 2;
const LINES_TO_DEFINITION = 80;
const LINES_UNFOLDED_AT_ONCE = 200;

class Source {
  #texts = new Map();
  #rows = [];

  constructor(selection) {
    this.selection = selection;
    this.node = byId("source");
    this.node.addEventListener("keydown", (event) => this.#onKey(event));
    // A notebook may load the page before it gives it any room.
    new ResizeObserver(() => this.#reveal(this.wanted)).observe(this.node);
  }

  show({ launch, entry, line, step, isOnFinding, finding }) {
    if (this.launch !== launch || this.entry !== entry || !this.files) {
      Object.assign(this, { launch, entry, files: this.#survey() });
      this.#build();
    }
    const site = step === null ? line : launch.sites[launch.columns.site[step]];
    const marked = site ?? (isOnFinding ? finding : null);
    const pickable = this.#rows.filter((row) => row.pick);
    const stop = pickable.find((row) => isSameLine(row, site)) ?? pickable[0];
    for (const row of this.#rows) {
      row.node.classList.toggle("current", isSameLine(row, marked));
      row.pick?.setAttribute("aria-pressed", isSameLine(row, line));
      row.pick?.setAttribute("tabindex", row === stop ? 0 : -1);
    }
    const hasStepLine = step !== null && !(isOnFinding && finding.events[0].role === "before");
    const wanted = hasStepLine || !isOnFinding ? marked : finding;
    this.wanted = this.#rows.find((row) => isSameLine(row, wanted));
    this.#reveal(this.wanted);
  }

  /** For each file: the `traffic` and the `notes` of its lines, and which lines are `open`. */
  #survey() {
    const { launch, finding } = this.selection;
    const files = new Map();
    const visit = ({ file, line }, toDefinition) => {
      if (!files.has(file))
        files.set(file, { traffic: new Map(), notes: new Map(), open: new Set() });
      const own = files.get(file);
      const first = toDefinition ? this.#definitionAbove(file, line) : line - CONTEXT_LINES;
      for (let each = first; each <= line + CONTEXT_LINES; each++) own.open.add(each);
      return own;
    };
    const note = (place, text, style) => {
      if (!place.file) return;
      const { notes } = visit(place, style !== "related");
      notes.set(place.line, [...(notes.get(place.line) ?? []), { text, style }]);
    };
    if (finding) {
      note(
        finding,
        finding.detail ?? finding.message ?? finding.reason,
        finding.severity ?? "unchecked",
      );
      for (const place of finding.related) note(place, place.message, "related");
    }
    if (!launch) return files;

    const { site: siteOf } = launch.columns;
    const trafficOfSite = launch.sites.map((site) => {
      if (!site.file) return null;
      const { traffic } = visit(site, true);
      if (!traffic.has(site.line))
        traffic.set(site.line, Object.assign(new Traffic(), { events: 0 }));
      return traffic.get(site.line);
    });
    for (let event = 0; event < launch.events; event++) {
      const traffic = trafficOfSite[siteOf[event]];
      if (!traffic) continue;
      traffic.events++;
      traffic.add(launch, event);
    }
    if (!finding?.related.some(isLaunchSite)) note(launch, "launched here", "related");
    return files;
  }

  #linesOf(file) {
    const text = this.selection.trace.sources.get(file);
    if (!this.#texts.has(file)) this.#texts.set(file, text ? highlighted(text) : []);
    return this.#texts.get(file);
  }

  /** The first line of the function that a line is in, with its decorators, if that is near. */
  #definitionAbove(file, line) {
    const lines = this.#linesOf(file);
    const textOf = (number) => lines[number - 1]?.text ?? "";
    let indent = Infinity;
    for (let at = line; at > Math.max(line - LINES_TO_DEFINITION, 0); at--) {
      const own = textOf(at).search(/[^\s)#]/);
      if (own < 0 || own >= indent || /^\s*[)#]/.test(textOf(at))) continue;
      indent = own;
      if (!/^\s*def\s/.test(textOf(at))) continue;
      while (/^\s*@/.test(textOf(at - 1))) at--;
      if (indent === 0) return at;
    }
    return line - CONTEXT_LINES;
  }

  #build() {
    this.#rows = [];
    const tables = [...this.files].map(([file, survey]) => this.#table(file, survey));
    fill(
      this.node,
      tables.length ? tables : element("p.remark", {}, "There is no source to show."),
    );
  }

  #table(file, survey) {
    const lines = this.#linesOf(file);
    const hasTraffic = [...survey.traffic.values()].some(({ accesses }) => accesses);
    const known = [...survey.traffic.keys(), ...survey.notes.keys()];
    const numbers = new Set([...survey.open].filter((line) => line >= 1 && line <= lines.length));
    const body = [];
    let next = 1;
    const fold = (end) => {
      if (end - next > 3) body.push(this.#foldRow(file, survey, next, end));
      else for (; next < end; next++) body.push(this.#row(file, next, survey, hasTraffic));
    };
    for (const line of [...new Set([...numbers, ...known])].sort((one, other) => one - other)) {
      if (lines.length) fold(Math.min(line, lines.length + 1));
      body.push(this.#row(file, line, survey, hasTraffic));
      next = line + 1;
    }
    fold(lines.length + 1);

    const column = (name, title) => element("th.figure", { scope: "col", title }, name);
    const missing = !lines.length && element("span", {}, " (its text could not be read)");
    const head = element(
      "tr",
      {},
      element("th.file", { colspan: 2, scope: "colgroup" }, file, missing),
      hasTraffic && [
        column("moved", "Bytes that the traced programs moved on this line"),
        column("masked", "The share of their lanes that were masked off"),
        column("run", "How contiguous they are: the mean size of a run of adjacent lanes"),
      ],
    );
    return element("table", {}, element("thead", {}, head), element("tbody", {}, body));
  }

  #row(file, line, survey, hasTraffic) {
    const traffic = survey.traffic.get(line);
    const notes = survey.notes.get(line) ?? [];
    const tokens = this.#linesOf(file)[line - 1]?.tokens ?? [];
    const code = tokens.map(([name, part]) => (name ? element(`span.${name}`, {}, part) : part));
    const pick =
      traffic?.events > 0 &&
      element(
        "button",
        {
          type: "button",
          "data-key": `line ${line} ${file}`,
          "aria-label": joined([
            `Line ${line}`,
            counted(traffic.events, "step"),
            trafficText(traffic),
          ]),
        },
        String(line),
      );
    const figures = traffic?.accesses
      ? [
          sizeText(traffic.bytes),
          percent(traffic.maskedShare),
          traffic.runs ? sizeText(traffic.runBytes) : "–",
        ]
      : null;
    const text = element("div.text", {}, code.length ? code : " ");
    const indent = (tokens[0]?.[1] ?? "").replaceAll("\t", "    ").search(/\S|$/);
    text.style.setProperty("--hang", `${Math.min(indent, 20) + 4}ch`);
    const node = element(
      "tr",
      {},
      element("th.line", { scope: "row" }, pick || String(line)),
      element("td.code", { colspan: hasTraffic && !figures ? 4 : null }, text),
      figures?.map((text) => element("td.figure", {}, text)),
    );
    node.classList.add(...notes.map(({ style }) => style));
    if (pick) {
      node.classList.add("pickable");
      node.addEventListener("click", () => this.#toggle({ file, line }));
    }
    this.#rows.push({ file, line, node, pick: pick || null });
    const noteRow = ({ text, style }) =>
      element(`tr.${style}`, {}, element("td"), element("td.note", { colspan: 4 }, prose(text)));
    return [node, notes.map(noteRow)];
  }

  #toggle(line) {
    // A drag that selects some text ends with a click too.
    if (!getSelection().isCollapsed && this.node.contains(getSelection().anchorNode)) return;
    this.selection.pickLine(isSameLine(line, this.selection.line) ? null : line);
  }

  #foldRow(file, survey, start, end) {
    const unfold = button(`⋯ ${counted(end - start, "line")}`, () => {
      const count = Math.min(end - start, LINES_UNFOLDED_AT_ONCE);
      // At the top of a file, the lines next to those that are open come last.
      const first = start === 1 ? end - count : start;
      for (let line = first; line < first + count; line++) survey.open.add(line);
      const { scrollTop } = this.node;
      this.#build();
      this.show(this.selection);
      this.node.scrollTop = scrollTop;
      this.node.focus({ preventScroll: true });
    });
    unfold.setAttribute("aria-label", `Show lines ${start} to ${end - 1}`);
    return element("tr.fold", {}, element("td", { colspan: 5 }, unfold));
  }

  /** Scrolls only the source, and never the page or the notebook around it. */
  #reveal(row) {
    if (!row) return;
    const [own, frame] = [row.node.getBoundingClientRect(), this.node.getBoundingClientRect()];
    if (own.top >= frame.top + 30 && own.bottom <= frame.bottom - 50) return;
    this.node.scrollTop += own.top - frame.top - Math.max((frame.height - own.height) / 2 - 15, 30);
  }

  #onKey(event) {
    const picks = this.#rows.filter((row) => row.pick).map((row) => row.pick);
    const place = picks.indexOf(event.target);
    const by = { ArrowUp: -1, ArrowDown: 1 }[event.key];
    if (place < 0 || !by) return;
    event.preventDefault();
    picks[place + by]?.focus();
    picks[place + by]?.click();
  }
}
