// What a page asks the server for, and asks for again once it is old.

import { post } from "./api.js";
import { h } from "./dom.js";
import { button, notice, withCodeSpans } from "./widgets.js";

/** @import {Child} from "./dom.js" */
/** @import {Visit} from "./types.js" */

const retryPause = 10_000;

/**
 * It asks only while it is drawn, and has one request open at a time, as a browser allows a host only six.
 * @template T
 */
export class Remote {
  /** @type {T | undefined} stays if a later request for the same fails */
  value;
  problem = "";
  #path;
  #visit;
  #asked = "";
  /** When the last answer came, or Infinity while one is awaited. */
  #answered = Infinity;
  #request = new AbortController();

  /**
   * @param {string} path
   * @param {Visit} visit
   */
  constructor(path, visit) {
    this.#path = path;
    this.#visit = visit;
  }

  /**
   * Returns the answer, if it has come.
   * @param {object} question
   * @param {number} maxAge in milliseconds
   */
  get(question, maxAge) {
    const asked = JSON.stringify(question);
    const changed = asked !== this.#asked;
    if (changed) [this.#asked, this.value, this.problem] = [asked, undefined, ""];
    if (changed || Date.now() - this.#answered > Math.min(maxAge, this.problem ? retryPause : Infinity)) this.#ask();
    return this.value;
  }

  /** Makes the next get ask anew. */
  forget() {
    this.#asked = "";
  }

  async #ask() {
    this.#request.abort();
    this.#request = new AbortController();
    this.#answered = Infinity;
    const signal = AbortSignal.any([this.#visit.signal, this.#request.signal]);
    const [value, problem] = await post(this.#path, JSON.parse(this.#asked), signal).then(
      (answer) => [answer, ""],
      (error) => [this.value, error.message],
    );
    if (signal.aborted) return;
    [this.value, this.problem, this.#answered] = [value, problem, Date.now()];
    this.#visit.repaint();
  }

  retryButton() {
    const press = () => {
      this.problem = "";
      this.#ask();
      this.#visit.repaint();
    };
    return button({ label: "Try again", press });
  }

  /** Says why the last request failed, if it did. */
  failure() {
    return this.problem && notice("paused", h("p.sentence", {}, withCodeSpans(this.problem)), this.retryButton());
  }

  /**
   * Shows the answer, or why there is none.
   * @param {(value: T) => Child} content
   */
  show(content) {
    const waiting = !this.problem && h("p.empty", { role: "status" }, "Loading…");
    return [this.failure(), this.value === undefined ? waiting : content(this.value)];
  }
}
