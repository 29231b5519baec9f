// Splits Python source into lines of tokens, for colouring.

const KEYWORDS =
  "and as assert break class continue def del elif else except False finally for from global if " +
  "import in is lambda None nonlocal not or pass raise return True try while with yield";
const TOKEN = new RegExp(
  [
    "(?<comment>#[^\\n]*)",
    `(?<string>"""[^]*?"""|'''[^]*?'''|"(?:[^"\\\\\\n]|\\\\.)*"|'(?:[^'\\\\\\n]|\\\\.)*')`,
    `(?<keyword>\\b(?:${KEYWORDS.replaceAll(" ", "|")})\\b)`,
    "(?<number>\\b\\d[\\w.]*)",
  ].join("|"),
  "g",
);

/** For each line, its `text` and its `tokens`: pairs of a class or null, and some text. */
function highlighted(source) {
  const text = source.replace(/\r\n?/g, "\n").replace(/\n$/, "");
  const lines = text.split("\n").map((line) => ({ text: line, tokens: [] }));
  let [line, at] = [0, 0];
  const add = (name, piece) =>
    piece.split("\n").forEach((part, breaks) => {
      if (breaks) line++;
      if (part) lines[line].tokens.push([name, part]);
    });
  for (const match of text.matchAll(TOKEN)) {
    add(null, text.slice(at, match.index));
    add(
      Object.keys(match.groups).find((name) => match.groups[name]),
      match[0],
    );
    at = match.index + match[0].length;
  }
  add(null, text.slice(at));
  return lines;
}
