// The pages' addresses. They are in the fragment, so that a link needs no secret of its own.

/** @import {Kind, Ref} from "./types.js" */

/** @type {Record<Kind, {one: string, many: string}>} */
export const kinds = {
  cluster: { one: "Cluster", many: "Clusters" },
  job: { one: "Job", many: "Jobs" },
  service: { one: "Service", many: "Services" },
  cronjob: { one: "Cron job", many: "Cron jobs" },
  pool: { one: "Pool", many: "Pools" },
};

/** @param {Ref} object */
export function pathOf({ kind, namespace, name }) {
  return [kind, namespace, name].map(encodeURIComponent).join("/");
}

/**
 * @param {Ref} object
 * @param {string} [tab]
 */
export function addressOf(object, tab) {
  return `#/${pathOf(object)}${tab ? `?tab=${tab}` : ""}`;
}

/** @param {{namespace: string, id: string}} run */
export function runAddress({ namespace, id }) {
  return `#/run/${encodeURIComponent(namespace)}/${encodeURIComponent(id)}`;
}

/**
 * The form's address. It starts in the namespace that the overview is filtered by, or that of the object shown.
 * @param {"job" | "cluster"} kind
 */
export function formAddress(kind) {
  const { path, query } = route();
  const parts = path.split("/");
  const namespace = parts.length === 3 ? parts[1] : query.get("namespace");
  return `#/new/${kind}${namespace ? `?${new URLSearchParams({ namespace })}` : ""}`;
}

export function route() {
  const [path, ...query] = location.hash.replace(/^#\/?/, "").split("?");
  return { path, query: new URLSearchParams(query.join("?")) };
}

/**
 * Returns this page's address with another query.
 * @param {Record<string, string>} changes an empty value removes its name
 */
export function addressWith(changes) {
  const { path, query } = route();
  for (const [name, value] of Object.entries(changes)) {
    if (value) query.set(name, value);
    else query.delete(name);
  }
  return `#/${path}${query.size ? `?${query}` : ""}`;
}

/**
 * Changes the address's query, without a new entry in the browser's history.
 * @param {Record<string, string>} changes
 */
export function setQuery(changes) {
  history.replaceState(null, "", addressWith(changes));
}
