import { draw, element, h } from "./dom.js";

/** @import {View} from "./dom.js" */

const margin = 8;

/** A list of rows of one height, of which only the visible ones are in the document. */
export class VirtualList {
  #rows;
  #height;
  #count = 0;
  #top = 0;
  /** The element is not at #top yet: it was out of the document, which resets it, or had too few rows. */
  #displaced = false;
  /** @type {(index: number) => View} */
  #row = () => h("div");

  /**
   * @param {View} frame the element that scrolls
   * @param {number} height of a row, in pixels
   * @param {AbortSignal} signal
   * @param {(pixels: number) => void} [scrolled] hears how far down the reader moved, but not the list's own moves
   */
  constructor(frame, height, signal, scrolled) {
    this.#height = height;
    this.#rows = element(h("div.virtual", { role: "presentation", style: { "--row": `${height}px` } }));
    this.element = element({ ...frame, children: [this.#rows] });
    this.element.addEventListener("scroll", () => {
      if (!this.element.isConnected) return;
      // One event stands for all of a frame's moves, and #top has the list's own already.
      const pixels = this.element.scrollTop - this.#top;
      this.#settle();
      if (pixels) scrolled?.(pixels);
    });
    const sizes = new ResizeObserver(() => this.#paint());
    sizes.observe(this.element);
    signal.addEventListener("abort", () => sizes.disconnect());
  }

  /**
   * @param {number} count
   * @param {(index: number) => View} row
   */
  show(count, row) {
    this.#count = count;
    this.#row = row;
    this.#rows.style.height = `${count * this.#height}px`;
    this.#paint();
    this.#displaced ||= !this.element.isConnected;
    queueMicrotask(() => this.#displaced && this.#return());
  }

  /** How far the list is scrolled, in pixels. A new value takes effect when the rows for it are shown. */
  get top() {
    return this.#top;
  }

  set top(pixels) {
    this.#top = pixels;
    this.#displaced = true;
  }

  #return() {
    const { isConnected, scrollHeight, clientHeight } = this.element;
    if (!isConnected || Math.floor(this.#top) > scrollHeight - clientHeight) return;
    this.element.scrollTop = this.#top;
    this.#settle();
  }

  #settle() {
    this.#top = this.element.scrollTop;
    this.#displaced = false;
    this.#paint();
  }

  /**
   * Scrolls no further than it takes to show a row, and returns that row.
   * @param {number} index
   */
  reveal(index) {
    const { scrollTop, clientHeight } = this.element;
    const top = index * this.#height;
    this.element.scrollTop = Math.min(top, Math.max(scrollTop, top + this.#height - clientHeight));
    this.#settle();
    return this.#rows.children[index - this.#first()];
  }

  #first() {
    return Math.max(0, Math.floor(this.element.scrollTop / this.#height) - margin);
  }

  #paint() {
    const first = this.#first();
    const end = Math.min(this.#count, first + Math.ceil(this.element.clientHeight / this.#height) + 2 * margin);
    this.#rows.style.paddingTop = `${first * this.#height}px`;
    draw(
      this.#rows,
      Array.from({ length: end - first }, (_, i) => this.#row(first + i)),
    );
  }
}
