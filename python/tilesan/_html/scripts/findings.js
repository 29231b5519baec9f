// The top of the page: the run's verdict, what the trace dropped, and the finding in words.

const ROLE_NAMES = {
  fault: "Fault",
  rival: "Other side",
  use: "Used",
  wait: "Wait",
  before: "Last step before",
};
const MOST_EVIDENCE_BUTTONS = 3;

function showVerdict({ report, dropped, limit }) {
  const count = (severity) => report.findings.filter((each) => each.severity === severity).length;
  const [errors, warnings] = [count("error"), count("warning")];
  const unchecked = report.unchecked.reduce((total, each) => total + each.count, 0);
  const verdict = joined([
    report.launches
      ? `${counted(report.launches, "launch", "launches")} checked`
      : "no launch was checked",
    errors > 0 && counted(errors, "error"),
    warnings > 0 && counted(warnings, "warning"),
    unchecked > 0 && `${grouped(unchecked)} unchecked`,
    report.silenced > 0 && `${grouped(report.silenced)} silenced`,
    report.baselined?.length > 0 && `${grouped(report.baselined.length)} in the baseline`,
    report.addresses_only > 0 && "addresses only",
  ]);
  fill(byId("verdict"), verdict);
  document.title = `tilesan: ${verdict}`;

  const lost = joined(
    [
      dropped.launches > 0 && counted(dropped.launches, "launch", "launches"),
      dropped.events > 0 && counted(dropped.events, "event"),
    ],
    " and ",
  );
  byId("dropped").hidden = !lost;
  fill(
    byId("dropped"),
    prose(
      `The trace dropped ${lost} to stay under ${sizeText(limit)}; the checks still covered them. ` +
        "Raise `--trace-limit`, or trace fewer `--programs`.",
    ),
  );
}

function entryLabel(entry) {
  return entry.kind ? `${entry.severity}[${entry.kind}]` : "unchecked";
}

class FindingCard {
  constructor(selection) {
    this.node = byId("finding");
    this.back = button("Back to the finding", () => selection.pickEntry(selection.entry));
    this.picker = new Picker("Finding", (index) => selection.pickEntry(selection.entries[index]));
  }

  show(selection) {
    const { entry, entries, finding, launch, trace } = selection;
    if (!entry) return this.#showNothing(trace);
    const own = finding ?? entry;
    const severity = entry.severity ?? "unchecked";
    const textOf = (each) => `${each.kind ?? "unchecked"} at ${placeText(each)}`;
    this.picker.show(
      entries.length,
      entries.indexOf(entry),
      (at) => `${at + 1} of ${entries.length}: ${textOf(entries[at])}`,
    );
    const step = finding?.events?.[0]?.event;
    const task = step !== undefined && taskText(launch, launch.columns.task[step]);
    // A long message goes on, after its colon, in smaller type.
    const message = own.message ?? own.reason;
    const [, head, rest] = message.match(/^(?=.{130})(.{30,}?): (.+)$/s) ?? [null, message];
    const place = joined(
      [
        placeText(own) + (own.column ? `:${own.column}` : ""),
        own.kernel ? `kernel \`${own.kernel}\`` : "outside any kernel",
        task !== "the kernel" && task,
        own.config,
        entry.count > 1 && `met ${grouped(entry.count)} times`,
        !finding && "not in the launch below",
      ],
      " · ",
    );
    const remark = (style, text) => text && element(`p.${style}`, {}, prose(text));
    this.node.className = `finding ${severity}`;
    // It keeps its place, so that nothing moves under the pointer.
    this.back.setAttribute("aria-disabled", selection.isOnFinding);
    fill(
      this.node,
      element(
        "div.headline",
        {},
        element("h2", {}, element("span.badge", {}, entryLabel(entry)), " ", prose(head)),
        element("div.finder", {}, this.back, entries.length > 1 && this.picker.node),
      ),
      remark("detail", rest),
      remark("place", place),
      remark("detail", joined([own.detail, own.note], "; ")),
      own.advice && element("p.advice", {}, element("strong", {}, "Hint "), prose(own.advice)),
      this.#evidence(selection),
    );
  }

  /** A button for each event that shows the finding, if there are several. */
  #evidence(selection) {
    const { finding, launch, step } = selection;
    const events = finding?.events ?? [];
    if (events.length < 2) return null;
    const buttons = events.slice(0, MOST_EVIDENCE_BUTTONS).map(({ event, role }, at) => {
      const label = [
        element("strong", {}, `${ROLE_NAMES[role] ?? role}: `),
        stepText(launch, event),
      ];
      const node = button(label, () => selection.pickStep(event));
      node.dataset.key = `evidence ${at}`;
      node.setAttribute("aria-pressed", event === step);
      return node;
    });
    const more = events.length - buttons.length;
    return element(
      "div.evidence",
      {},
      buttons,
      more > 0 && `and ${grouped(more)} more in the timeline`,
    );
  }

  #showNothing({ report }) {
    const isClean = report.launches > 0;
    this.node.className = `finding ${isClean ? "clean" : "unchecked"}`;
    const isExcused = report.silenced > 0 || report.baselined?.length > 0;
    const except = isExcused ? ", but what is silenced or in the baseline" : "";
    const text = isClean
      ? `Nothing was found in ${counted(report.launches, "launch", "launches")}${except}.`
      : "No kernel launch was checked.";
    fill(
      this.node,
      element("h2", {}, element("span.badge", {}, isClean ? "clean" : "empty"), " ", text),
    );
  }
}
