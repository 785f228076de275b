import { listen } from "./api.js";
import { h } from "./dom.js";
import * as format from "./format.js";
import { icon } from "./icons.js";
import { LogText } from "./logtext.js";
import { VirtualList } from "./virtual.js";
import { button, card, notice, withCodeSpans, searchBox } from "./widgets.js";

/** @import {Child} from "./dom.js" */
/** @import {Status, Visit} from "./types.js" */

/**
 * @typedef {object} Source
 * @property {string} path of its stream
 * @property {string} name of the file that it is saved as
 * @property {string} whole says how to get what the page leaves out
 * @property {number} [line] to open at
 */

const lineHeight = 20;
const redrawPause = 100;
const linesAbove = 8;

/** @type {Map<string, {first: number, top: number, search: string, following: boolean}>} how each log was left */
const places = new Map();

/** Shows a job's live log, or a recorded one. A long recorded one comes in parts. */
export class LogViewer {
  #source;
  #visit;
  #list;
  #text = new LogText();
  #reading = new AbortController();
  #closing = new AbortController();
  #ended = false;
  #problem = "";
  /** The number of the part's first line. */
  #first = 1;
  /** Whether lines follow the part. */
  #more = false;
  /** The lines of the last part that was full, and of the whole log. Each is 0 until it is known. */
  #partLines = 0;
  #total = 0;
  /** Whether the source's line has yet to be shown. */
  #seeking = false;
  /** @type {string[]} what the server could not get */
  #missing = [];
  #following = true;
  #search = "";
  /** @type {number[] | undefined} the indexes of the lines that hold the search */
  #found;
  /** @type {number | undefined} */
  #redraw;

  /**
   * @param {Source} source
   * @param {Visit} visit
   */
  constructor(source, visit) {
    this.#source = source;
    this.#visit = { ...visit, signal: AbortSignal.any([visit.signal, this.#closing.signal]) };
    this.#list = new VirtualList(
      h("div.log", { tabindex: 0, role: "region", "aria-label": "The log's lines" }),
      lineHeight,
      this.#visit.signal,
      (pixels) => this.#followOrLeave(pixels),
    );
    if (source.line) [this.#seeking, this.#following] = [true, false];
    else this.#keepPlace();
    this.#read();
  }

  /** @param {number} pixels how far down the reader has scrolled */
  #followOrLeave(pixels) {
    const { scrollHeight, scrollTop, clientHeight } = this.#list.element;
    const followed = this.#following;
    // The log may have grown since the scroll, so only a move upwards means that the reader left.
    if (scrollHeight - scrollTop - clientHeight < lineHeight) this.#following = true;
    else if (pixels < 0) this.#following = false;
    if (this.#following !== followed) this.#visit.repaint();
  }

  /** Opens the log where its reader left it for another page. */
  #keepPlace() {
    const { path } = this.#source;
    const { first = 1, top = 0, search = "", following = true } = places.get(path) ?? {};
    this.#first = first;
    this.#search = search;
    this.#following = following;
    if (!following) this.#list.top = top;
    this.#visit.signal.addEventListener("abort", () =>
      places.set(path, { first: this.#first, top: this.#list.top, search: this.#search, following: this.#following }),
    );
  }

  close() {
    this.#closing.abort();
  }

  #read() {
    this.#reading.abort();
    this.#reading = new AbortController();
    const path = this.#source.path + (this.#first > 1 ? `&first=${this.#first}` : "");
    listen(path, AbortSignal.any([this.#visit.signal, this.#reading.signal]), {
      opened: () => {
        this.#text = new LogText();
        this.#ended = false;
        this.#more = false;
        this.#problem = "";
        this.#missing = [];
        this.#changed();
      },
      message: (message) => {
        if (message instanceof ArrayBuffer) {
          this.#text.add(message);
          this.#found = undefined;
        } else if (message.missing) {
          this.#missing.push(message.missing);
        } else if (message.more) {
          this.#more = true;
          this.#partLines = this.#text.lines.length;
        } else {
          this.#ended = true;
          this.#total = message.total ?? 0;
          this.#problem = message.problem;
        }
        // A long log comes in hundreds of pieces, and a frame for each would slow it down.
        if (!this.#redraw) this.#redraw = setTimeout(() => this.#changed(), redrawPause);
      },
      lost: () => (this.#ended = true),
    });
  }

  /**
   * @param {number} first
   * @param {boolean} atEnd
   */
  #openPart(first, atEnd) {
    this.#first = Math.max(1, first);
    this.#text = new LogText();
    this.#more = false;
    this.#following = atEnd;
    this.#list.top = 0;
    this.#read();
    this.#changed();
  }

  /** Scrolls to the source's line once it has come, in whichever part. */
  #seek() {
    const { line = 1 } = this.#source;
    const index = line - this.#first;
    if (index < this.#text.lines.length) {
      this.#seeking = false;
      queueMicrotask(() => this.#list.reveal(index + linesAbove));
    } else if (this.#more) {
      this.#openPart(index > linesAbove ? line - linesAbove : line, false);
    }
  }

  #parts() {
    if (this.#first === 1 && !this.#more) return undefined;
    const next = this.#first + this.#text.lines.length;
    const total = this.#total >= next - 1 ? this.#total : 0;
    const span = this.#partLines || this.#text.lines.length;
    const atStart = this.#first === 1 ? "These are the first lines." : undefined;
    const atEnd = this.#more ? undefined : "No later line is known.";
    const last = Math.max(next, total - span + 1);
    const range = `Lines ${format.number(this.#first)} to ${format.number(Math.max(this.#first, next - 1))}`;
    return h(
      "nav.parts",
      { "aria-label": "Parts of the log" },
      h("p", {}, range, total > 0 && ` of ${format.number(total)}`),
      button({ label: "First", refusal: atStart, press: () => this.#openPart(1, false) }),
      button({ label: "Earlier", refusal: atStart, press: () => this.#openPart(this.#first - span, true) }),
      button({ label: "Later", refusal: atEnd, press: () => this.#openPart(next, false) }),
      button({
        label: "Last",
        refusal: atEnd ?? (total ? undefined : "The lines are still being counted."),
        press: () => this.#openPart(last, true),
      }),
    );
  }

  #changed() {
    this.#redraw = undefined;
    this.#found = undefined;
    this.#visit.repaint();
  }

  /** Says what the page itself has dropped. */
  #leftOut() {
    const { dropped, shortened } = this.#text;
    const { whole } = this.#source;
    return [
      dropped > 0 && `The first ${format.count(dropped, "line")} are left out. ${whole}`,
      shortened && `Very long lines are cut. ${whole}`,
    ].filter((text) => text !== false);
  }

  #save() {
    const part = this.#parts() ? [`This is the part from line ${this.#first}. ${this.#source.whole}`] : [];
    const lines = [...[...part, ...this.#leftOut()].map((text) => `── ${text} ──`), ...this.#text.lines];
    const href = URL.createObjectURL(new Blob([lines.join("\n"), "\n"], { type: "text/plain" }));
    Object.assign(document.createElement("a"), { href, download: `${this.#source.name}.log` }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
  }

  /** Draws the lines, and returns how many there are to scroll through. */
  #showLines() {
    const { lines, dropped } = this.#text;
    const search = this.#search.toLowerCase();
    if (search) this.#found ??= [...lines.keys()].filter((index) => lines[index].toLowerCase().includes(search));
    const found = this.#found;
    const count = (found ?? lines).length;
    this.#list.show(count, (row) => {
      const index = found?.[row] ?? row;
      const number = this.#first + dropped + index;
      const current = number === this.#source.line ? "true" : undefined;
      return h(
        "div",
        { key: number, "data-line": number, "aria-current": current },
        marked(lines[index] ?? "", search),
      );
    });
    // Only once the element is in the document does it have a height.
    queueMicrotask(() => this.#following && this.#list.reveal(count));
    return count;
  }

  /**
   * @param {Status} status of the job or attempt
   * @param {Child} [picker] chooses among recorded logs
   */
  view({ state }, picker) {
    if (this.#seeking) this.#seek();
    const count = this.#showLines();
    const { lines } = this.#text;
    const live = !this.#ended;
    const streaming = live && lines.length > 0 && ["Pending", "Running", "Finishing"].includes(state);
    const suspended = !picker && (state === "Suspending" || state === "Suspended");

    const size = (this.#search ? `${format.number(count)} of ` : "") + format.count(lines.length, "line");
    const follow = () => {
      this.#following = !this.#following;
      this.#visit.repaint();
    };
    const tools = [
      picker,
      streaming && h("span.connection", { "data-tone": "healthy" }, "Streaming"),
      suspended && h("span.connection", { "data-tone": "paused" }, "Suspended"),
      h("span.size", { "aria-busy": live }, size),
      searchBox("Filter lines", this.#search, (text) => {
        this.#search = text;
        this.#changed();
      }),
      h("button.button.plain", { "aria-pressed": this.#following, onclick: follow }, icon("down"), "Follow"),
      button({ label: "Save", icon: "download", press: () => this.#save() }),
    ];
    const problem =
      this.#problem &&
      notice(
        "failed",
        h("p", {}, withCodeSpans(this.#problem)),
        button({ label: "Try again", press: () => this.#read() }),
      );
    const waitingText = `Lines appear here ${suspended ? "once the job is resumed" : "as the job prints them"}.`;
    const awaited = picker && state !== "Running" ? "Loading…" : waitingText;
    const nothing = live ? awaited : "The log is empty.";
    const gaps = [...this.#leftOut(), ...this.#missing].map((text) => h("p", {}, withCodeSpans(text)));
    const body = lines.length ? this.#list.element : !problem && h("p.empty", {}, nothing);
    const lacks = gaps.length > 0 && notice("stuck", h("div.gaps", {}, gaps));
    return card("Log", tools, problem, lacks, this.#parts(), body);
  }
}

/**
 * @param {string} line
 * @param {string} search in lower case
 */
function marked(line, search) {
  const at = search ? line.toLowerCase().indexOf(search) : -1;
  if (at < 0) return line;
  return [line.slice(0, at), h("mark", {}, line.slice(at, at + search.length)), line.slice(at + search.length)];
}
