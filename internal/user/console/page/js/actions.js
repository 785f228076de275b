// The buttons that change an object, and what each asks first.

import { authorized, post } from "./api.js";
import { h } from "./dom.js";
import { openDialog, toast } from "./overlays.js";
import { addressOf, kinds, pathOf } from "./routes.js";
import { button, notice } from "./widgets.js";

/** @import {IconName} from "./icons.js" */
/** @import {Detail, Kind, Ref, Row} from "./types.js" */

/**
 * An action is confirmed first for the kinds that have a warning.
 * @type {Record<string, {label: string, icon: IconName, done: string, warnings?: Partial<Record<Kind, string>>}>}
 */
const actions = {
  "pause-upgrade": { label: "Pause upgrade", icon: "pause", done: "Paused the upgrade of" },
  "resume-upgrade": { label: "Resume upgrade", icon: "play", done: "Resumed the upgrade of" },
  "run-again": { label: "Run again", icon: "again", done: "Created" },
  resume: { label: "Resume", icon: "play", done: "Resumed" },
  suspend: {
    label: "Suspend",
    icon: "pause",
    done: "Suspended",
    warnings: {
      cluster: "All its pods are removed, and whatever runs on them ends. You can resume it later.",
      job: "Its cluster is removed. When you resume it, the job starts again from the beginning.",
      service: "Its clusters and Services are removed, and it answers no requests until you resume it.",
    },
  },
  stop: {
    label: "Stop",
    icon: "stop",
    done: "Asked to stop",
    warnings: { job: "The job ends, and is not retried." },
  },
  delete: {
    label: "Delete",
    icon: "trash",
    done: "Deleted",
    warnings: {
      cluster: "Its pods go with it, and whatever runs on them ends. This cannot be undone.",
      job: "The job is stopped. Its own cluster goes with it, and its log too unless history is kept. This cannot be undone.",
      service: "Its clusters go with it, and it answers no more requests. This cannot be undone.",
      cronjob: "The jobs that it made go with it, running or not. This cannot be undone.",
      pool: "Its warm clusters go with it. Running jobs go on, but no other gets a cluster. This cannot be undone.",
    },
  },
};

/**
 * @param {string} action
 * @param {Row} row
 * @param {object} [input]
 * @returns {Promise<Ref>} the object to show next
 */
export function send(action, row, input) {
  return post(`action/${pathOf(row)}/${action}`, { uid: row.uid, ...input });
}

/**
 * Names what else is affected when the object's pods go.
 * @param {Row} row
 */
async function consequences(row) {
  /** @type {string[]} */
  const lines = await post(`consequences/${pathOf(row)}`, {}).catch((error) => [
    `What depends on it is not known. ${error.message}`,
  ]);
  const items = lines.map((line) => h("li", {}, line));
  return items.length > 0 && notice("stuck", h("ul.consequences", {}, items));
}

/** Keeps a key that is held down from running a job twice. */
const inFlight = new Set();

/**
 * @param {string} action
 * @param {Row} row
 */
function press(action, row) {
  const { label, done, warnings } = actions[action];
  const run = async () => {
    const from = location.hash;
    const next = await send(action, row);
    toast("healthy", `${done} ${next.name}.`);
    if (location.hash !== from) return;
    if (action === "delete") location.hash = "#/";
    else if (next.name !== row.name) location.hash = addressOf(next);
  };
  const warning = warnings?.[row.kind];
  const key = `${action} ${row.uid}`;
  if (warning) {
    const title = `${label} ${kinds[row.kind].one.toLowerCase()} ${row.name}?`;
    const content = [h("p.muted", {}, `In the namespace ${row.namespace}.`), h("p", {}, warning)];
    const more = action === "stop" ? undefined : consequences(row);
    openDialog({ title, content, more, verb: label, dangerous: true, run });
  } else if (!inFlight.has(key)) {
    inFlight.add(key);
    run()
      .catch((error) => toast("failed", error.message))
      .finally(() => setTimeout(() => inFlight.delete(key), 500));
  }
}

/** @param {Detail} detail */
export function actionButtons({ row, actions: buttons }) {
  return buttons.map(({ name, refusal }) => {
    if (name === "open-dashboard")
      return button({ label: "Ray dashboard", icon: "outside", refusal, href: authorized(`dashboard/${pathOf(row)}`) });
    if (!(name in actions)) return undefined; // Scaling belongs to each group.
    const { label, icon } = actions[name];
    const key = name.replace(/^(suspend|pause)/, "resume");
    return button({
      label,
      key,
      icon,
      style: name === "delete" ? "plain.destroys" : "plain",
      refusal,
      press: () => press(name, row),
    });
  });
}
