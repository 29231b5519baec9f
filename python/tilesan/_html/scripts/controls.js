// The bar that picks a launch, a program and a step, and says what the choice holds.

class Controls {
  constructor(selection) {
    const { launches } = selection.trace;
    this.launches = new Picker("Launch", (index) => selection.pickLaunch(launches[index]));
    this.tasks = new Picker("Program", (index) => selection.pickTask(index < 0 ? null : index));
    this.slider = element("input", {
      type: "range",
      min: 0,
      "aria-label": "Step",
      oninput: () => selection.pickStep(selection.steps[this.slider.valueAsNumber - 1] ?? null),
    });
    this.position = element("span.position");
    this.allSteps = button("All steps", () => selection.pickStep(null));
    this.line = button("", () => {
      selection.pickLine(null);
      this.allSteps.focus();
    });
    this.stepper = element(
      "div.stepper",
      {},
      element("span", {}, "Step"),
      button("‹", () => selection.moveStep(-1), "Previous step (p)"),
      this.slider,
      button("›", () => selection.moveStep(1), "Next step (n)"),
      this.position,
      this.allSteps,
      this.line,
    );
    this.summary = element("p.summary", { role: "status" });
    const pickers = element("div.pickers", {}, this.launches.node, this.tasks.node, this.stepper);
    this.node = fill(byId("controls"), pickers, this.summary);
    this.node.hidden = !launches.length;
  }

  show(selection) {
    const { trace, launch, task, line, step, steps } = selection;
    this.launches.show(trace.launches.length, launch?.index ?? -1, (at) =>
      launchText(trace.launches[at]),
    );
    this.tasks.node.hidden = this.stepper.hidden = !launch?.events;
    fill(this.summary, launch && prose(this.#summary(selection)));
    if (!launch) return;
    const all = `all ${grouped(launch.tasks.length)} traced`;
    this.tasks.show(launch.tasks.length, task ?? -1, (at) => taskText(launch, at), all);
    const place = step === null ? 0 : steps.indexOf(step) + 1;
    const position = place
      ? `${grouped(place)} of ${grouped(steps.length)}`
      : `all ${grouped(steps.length)}`;
    Object.assign(this.slider, { max: steps.length, value: place });
    this.slider.setAttribute("aria-valuetext", position);
    fill(this.position, position);
    this.allSteps.setAttribute("aria-pressed", step === null);
    this.line.hidden = !line;
    fill(this.line, line && `Only line ${line.line} ✕`);
  }

  #summary({ launch, task, line, step, steps, shown }) {
    const traffic = trafficText(Traffic.of(launch, shown));
    if (step !== null) {
      const { site, task: own } = launch.event(step);
      const place = launch.sites[site] && `Line ${launch.sites[site].line}`;
      const what = joined(
        [
          joined([place, task === null && launch.tasks.length > 1 && taskText(launch, own)]),
          eventText(launch, step),
        ],
        ": ",
      );
      return joined([what, traffic], " · ");
    }
    const isWhole = task === null && !line;
    const grid = launch.grid.length > 0 && `grid ${tuple(launch.grid)}`;
    return joined(
      [
        isWhole && joined([`\`${launch.kernel}\``, grid, launch.config]),
        joined([counted(steps.length, "traced step"), line && `on line ${line.line}`], " "),
        traffic,
        launch.dropped > 0 && `${counted(launch.dropped, "more step")} dropped`,
      ],
      " · ",
    );
  }
}
