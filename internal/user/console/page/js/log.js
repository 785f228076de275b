import { listen } from "./api.js";
import { h } from "./dom.js";
import * as format from "./format.js";
import { icon } from "./icons.js";
import { LogText } from "./logtext.js";
import { pathOf } from "./routes.js";
import { VirtualList } from "./virtual.js";
import { button, card, notice, withCodeSpans, searchBox } from "./widgets.js";

/** @import {Ref, Status, Visit} from "./types.js" */

const lineHeight = 20;
const redrawPause = 100;

/** @type {Map<string, {top: number, search: string, following: boolean}>} how each job's log was left */
const places = new Map();

/** The live log of a job, through all its attempts. */
export class JobLog {
  #job;
  #visit;
  #list;
  #text = new LogText();
  #reading = new AbortController();
  #ended = false;
  #problem = "";
  /** @type {string[]} what the server could not get */
  #missing = [];
  #following = true;
  #search = "";
  /** @type {number[] | undefined} the indexes of the lines that hold the search */
  #found;
  /** @type {number | undefined} */
  #redraw;

  /**
   * @param {Ref} job
   * @param {Visit} visit
   */
  constructor(job, visit) {
    this.#job = job;
    this.#visit = visit;
    this.#list = new VirtualList(
      h("div.log", { tabindex: 0, role: "region", "aria-label": "The log's lines" }),
      lineHeight,
      visit.signal,
      (pixels) => this.#followOrLeave(pixels),
    );
    this.#keepPlace();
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
    const path = pathOf(this.#job);
    const { top = 0, search = "", following = true } = places.get(path) ?? {};
    this.#search = search;
    this.#following = following;
    if (!following) this.#list.top = top;
    this.#visit.signal.addEventListener("abort", () =>
      places.set(path, { top: this.#list.top, search: this.#search, following: this.#following }),
    );
  }

  close() {
    this.#reading.abort();
  }

  #read() {
    this.close();
    this.#reading = new AbortController();
    listen(`log/${pathOf(this.#job)}`, AbortSignal.any([this.#visit.signal, this.#reading.signal]), {
      opened: () => {
        this.#text = new LogText();
        this.#ended = false;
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
        } else {
          this.#ended = true;
          this.#problem = message.problem;
        }
        // A long log comes in hundreds of pieces, and a frame for each would slow it down.
        if (!this.#redraw) this.#redraw = setTimeout(() => this.#changed(), redrawPause);
      },
      lost: () => (this.#ended = true),
    });
  }

  #changed() {
    this.#redraw = undefined;
    this.#found = undefined;
    this.#visit.repaint();
  }

  /** Says what the page itself has dropped. */
  #leftOut() {
    const { dropped, shortened } = this.#text;
    const whole = "`kubectl ray job logs` prints the whole log.";
    return [
      dropped > 0 && `The first ${format.count(dropped, "line")} are left out. ${whole}`,
      shortened && `Very long lines are cut. ${whole}`,
    ].filter((text) => text !== false);
  }

  #save() {
    const lines = [...this.#leftOut().map((text) => `── ${text} ──`), ...this.#text.lines];
    const href = URL.createObjectURL(new Blob([lines.join("\n"), "\n"], { type: "text/plain" }));
    Object.assign(document.createElement("a"), { href, download: `${this.#job.name}.log` }).click();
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
      const number = dropped + index + 1;
      return h("div", { key: number, "data-line": number }, marked(lines[index] ?? "", search));
    });
    // Only once the element is in the document does it have a height.
    queueMicrotask(() => this.#following && this.#list.reveal(count));
    return count;
  }

  /** @param {Status} job */
  view({ state }) {
    const count = this.#showLines();
    const { lines } = this.#text;
    const live = !this.#ended;
    const streaming = live && lines.length > 0 && ["Pending", "Running", "Finishing"].includes(state);
    const suspended = state === "Suspending" || state === "Suspended";

    const size = (this.#search ? `${format.number(count)} of ` : "") + format.count(lines.length, "line");
    const follow = () => {
      this.#following = !this.#following;
      this.#visit.repaint();
    };
    const tools = [
      streaming && h("span.connection", { "data-tone": "healthy" }, "Streaming"),
      suspended && h("span.connection", { "data-tone": "paused" }, "Suspended"),
      h("span.size", {}, size),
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
    const nothing = live ? waitingText : "The log is empty.";
    const gaps = [...this.#leftOut(), ...this.#missing].map((text) => h("p", {}, withCodeSpans(text)));
    const body = lines.length ? this.#list.element : !problem && h("p.empty", {}, nothing);
    return card("Log", tools, problem, gaps.length > 0 && notice("stuck", gaps), body);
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
