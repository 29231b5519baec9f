// A labelled menu of any number of items.

// Past this many, it lists those near the chosen one and a spread of the rest.
const MOST_OPTIONS = 400;

class Picker {
  constructor(name, pick) {
    this.menu = element("select", {
      "data-key": name,
      onchange: () => pick(Number(this.menu.value)),
    });
    this.node = element("label.picker", {}, element("span", {}, name), this.menu);
  }

  /** `textOf(index)` names an item. A `chosen` of -1 is none, which `noneText` names. */
  show(count, chosen, textOf, noneText = null) {
    const stride = Math.ceil(count / MOST_OPTIONS);
    const options = chosen < 0 && !noneText ? [[-1, "none"]] : noneText ? [[-1, noneText]] : [];
    for (let index = 0; index < count; index++) {
      const isNear = Math.abs(index - chosen) <= Math.max(stride, MOST_OPTIONS / 4);
      if (isNear || index % stride === 0 || index === count - 1)
        options.push([index, textOf(index)]);
    }
    // A menu that is made anew forgets what is being typed into it.
    if (String(options) !== this.listed) {
      this.listed = String(options);
      fill(
        this.menu,
        options.map(([value, text]) => element("option", { value }, text)),
      );
    }
    this.menu.value = chosen;
  }
}
