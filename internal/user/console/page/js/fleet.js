// The page's copy of every object's row, which the server keeps current.

import { listen } from "./api.js";
import { pathOf } from "./routes.js";

/** @import {FleetUpdate, Problem, Row, Session} from "./types.js" */

class Fleet extends EventTarget {
  /** @type {Map<string, Row>} */
  rows = new Map();
  /** @type {Problem[]} */
  problems = [];
  /** @type {Session | undefined} */
  session;
  loaded = false;
  /** The console's own server has gone. */
  lost = false;
  /** When an object last disappeared, in milliseconds. */
  lastDeletion = 0;

  connect() {
    listen("fleet", new AbortController().signal, {
      message: (update) => this.#apply(update),
      lost: () => {
        this.lost = true;
        this.dispatchEvent(new Event("change"));
      },
    });
  }

  /** @param {FleetUpdate} update */
  #apply(update) {
    if (update.session) {
      this.session = update.session;
      this.rows.clear();
    }
    for (const object of update.gone) this.rows.delete(pathOf(object));
    if (update.gone.length) this.lastDeletion = Date.now();
    for (const row of update.rows) this.rows.set(pathOf(row), row);
    this.problems = update.problems;
    this.loaded = update.loaded;
    this.lost = false;
    this.dispatchEvent(new Event("change"));
  }
}

export const fleet = new Fleet();
