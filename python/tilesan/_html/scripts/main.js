// Starts the page, and has the keys that work anywhere on it.

function setTheme(isDark) {
  document.documentElement.dataset.theme = isDark ? "dark" : "light";
  byId("theme").setAttribute("aria-pressed", isDark);
  paint.forget();
}

function followTheme(repaint) {
  const system = matchMedia("(prefers-color-scheme: dark)");
  const change = (isDark) => {
    setTheme(isDark);
    repaint();
  };
  setTheme(system.matches);
  system.addEventListener("change", () => change(system.matches));
  byId("theme").addEventListener("click", () =>
    change(document.documentElement.dataset.theme !== "dark"),
  );
}

function listenToKeys(selection) {
  const help = byId("keys");
  const actions = {
    n: () => selection.moveStep(1),
    p: () => selection.moveStep(-1),
    a: () => selection.pickStep(null),
    "]": () => selection.moveTask(1),
    "[": () => selection.moveTask(-1),
    "}": () => selection.moveLaunch(1),
    "{": () => selection.moveLaunch(-1),
    f: () => selection.moveEntry(),
    "?": () => help.showModal(),
  };
  byId("help").addEventListener("click", actions["?"]);
  document.addEventListener("keydown", (event) => {
    // Many keyboards need AltGr, which is Ctrl and Alt, for a bracket.
    const isShortcut = event.metaKey || (event.ctrlKey && !event.altKey);
    if (isShortcut || help.open || !Object.hasOwn(actions, event.key)) return;
    event.preventDefault();
    actions[event.key]();
  });
}

async function start() {
  let selection = null;
  followTheme(() => selection?.pickStep(selection.step));
  const trace = await readTrace();
  selection = new Selection(trace);
  showVerdict(trace);
  byId("workspace").hidden = !trace.launches.length && !selection.entries.length;
  selection.watchers = [FindingCard, Controls, Gallery, Source].map((Part) => new Part(selection));
  listenToKeys(selection);
  selection.open();
}

start()
  .catch((error) => {
    fill(byId("finding"), element("h2", {}, `This trace cannot be shown: ${error.message}`));
    throw error;
  })
  .finally(() => document.body.removeAttribute("aria-busy"));
