// Turns a log's bytes into lines, within a bound on memory.

const maxLines = 500_000;
const maxCharacters = 64 << 20;
const maxLine = 10_000;
const cutMark = "… (cut)";

// eslint-disable-next-line no-control-regex -- these are a terminal's colours and cursor moves
const escapes = /\x1b\[[0-?]*[ -/]*[@-~]/g;

/**
 * Returns what a terminal would leave of a line: a progress bar overwrites itself after each "\r".
 * @param {string} line
 */
export function visible(line) {
  const text = line.replace(escapes, "").split("\r").findLast(Boolean) ?? "";
  return text.length > maxLine ? text.slice(0, maxLine) + cutMark : text;
}

export class LogText {
  /** @type {string[]} the last may be unfinished */
  lines = [];
  /** How many lines were dropped from the start. */
  dropped = 0;
  /** Whether any line was cut. */
  shortened = false;
  #characters = 0;
  #unfinished = "";
  #decoder = new TextDecoder();

  /** @param {ArrayBuffer} bytes */
  add(bytes) {
    if (this.#unfinished) this.#characters -= this.lines.pop()?.length ?? 0;
    const parts = (this.#unfinished + this.#decoder.decode(bytes, { stream: true })).split("\n");
    const rest = parts.pop() ?? "";
    this.#unfinished = rest.slice(rest.lastIndexOf("\r", rest.length - 2) + 1);
    if (this.#unfinished.length > 2 * maxLine) this.#unfinished = this.#unfinished.slice(0, 2 * maxLine) + cutMark;
    if (this.#unfinished) parts.push(this.#unfinished);
    for (const line of parts.map(visible)) {
      this.lines.push(line);
      this.#characters += line.length;
      this.shortened ||= line.endsWith(cutMark);
    }
    if (this.lines.length > maxLines || this.#characters > maxCharacters) {
      const oldest = this.lines.splice(0, Math.ceil(this.lines.length / 10));
      this.dropped += oldest.length;
      for (const line of oldest) this.#characters -= line.length;
    }
  }
}
