// Picks, orders and adds up the overview's rows.

/** @import {Health, Resources, Row, RunRow} from "./types.js" */

/** @typedef {{q: string, kind: string, health: string, namespace: string, by: string, result: string}} Filter */

/** @type {Health[]} */
const byUrgency = ["stuck", "failed", "busy", "healthy", "paused", "done"];

// Numeric, so that job-9 comes before job-10.
const { compare } = new Intl.Collator("en", { numeric: true });

/** @type {Record<string, (a: Row, b: Row) => number>} */
const orders = {
  name: (a, b) => compare(a.name, b.name) || compare(a.namespace, b.namespace) || compare(a.kind, b.kind),
  state: (a, b) => byUrgency.indexOf(a.health) - byUrgency.indexOf(b.health) || compare(a.state, b.state),
  cpu: (a, b) => b.cpu - a.cpu,
  memory: (a, b) => b.memory - a.memory,
  gpu: (a, b) => b.gpu - a.gpu,
  age: (a, b) => Date.parse(b.created) - Date.parse(a.created),
};

/**
 * @param {Iterable<Row>} rows
 * @param {string} order a column, after "-" for its reverse
 */
export function sorted(rows, order) {
  const column = order.replace("-", "");
  const by = Object.hasOwn(orders, column) ? orders[column] : orders.name;
  const sign = order.startsWith("-") ? -1 : 1;
  return [...rows].sort((a, b) => sign * by(a, b) || orders.name(a, b));
}

/**
 * @template {Row | RunRow} T
 * @param {T[]} rows
 * @param {Partial<Filter>} filter each word of q must be in a row's name, namespace, state, cause or user
 */
export function matching(rows, { q = "", kind, health, namespace, by }) {
  const words = q.toLowerCase().split(/\s+/).filter(Boolean);
  return rows.filter((row) => {
    if ((kind && row.kind !== kind) || (health && row.health !== health) || (namespace && row.namespace !== namespace))
      return false;
    const user = ("submittedBy" in row && row.submittedBy) || "";
    if (by && user !== by) return false;
    const text = words.length ? `${row.namespace}/${row.name} ${row.state} ${row.cause} ${user}`.toLowerCase() : "";
    return words.every((word) => text.includes(word));
  });
}

/**
 * A job or service repeats the resources of its clusters, so only clusters are added up.
 * @param {Row[]} rows
 * @returns {Resources}
 */
export function total(rows) {
  const sum = { cpu: 0, memory: 0, gpu: 0 };
  for (const row of rows) {
    if (row.kind !== "cluster") continue;
    sum.cpu += row.cpu;
    sum.memory += row.memory;
    sum.gpu += row.gpu;
  }
  return sum;
}

/** @param {Row[]} rows */
export function namespaces(rows) {
  return [...Map.groupBy(rows, (row) => row.namespace)]
    .map(([name, own]) => ({ name, stuck: matching(own, { health: "stuck" }).length, ...total(own) }))
    .sort((a, b) => b.gpu - a.gpu || b.cpu - a.cpu || compare(a.name, b.name));
}
