// The controls of the usage page. Their state is the address's query, which has the API's parameters.

import { h } from "../dom.js";
import { button, choice } from "../widgets.js";

/** @typedef {(changes: Record<string, string>) => void} Change */

export const filters = { namespace: "Namespace", user: "User", pool: "Pool", selector: "Labels" };

const periods = [
  ["from=24h", "Last 24 hours"],
  ["from=7d", "Last 7 days"],
  ["", "Last 30 days"],
  ["from=90d", "Last 90 days"],
  ["month=this", "This month"],
  ["month=last", "Last month"],
];

const groupings = [
  ["namespace", "By namespace"],
  ["user", "By user"],
  ["namespace,user", "By namespace and user"],
  ["namespace,pool", "By pool"],
  ["run", "By run"],
];

/**
 * @param {URLSearchParams} query
 * @param {Change} change
 * @param {string[]} days the first and the last that are shown, as in 2026-12-31
 */
export function periodControls(query, change, [first, last]) {
  const current = String(new URLSearchParams([...query].filter(([name]) => ["from", "to", "month"].includes(name))));
  const options = periods.some(([value]) => value === current) ? periods : [...periods, [current, "Chosen dates"]];
  /** @param {string} period */
  const pick = (period) => change({ from: "", to: "", month: "", ...Object.fromEntries(new URLSearchParams(period)) });

  /**
   * @param {"from" | "to"} name
   * @param {string} value
   */
  function date(name, value) {
    /** @param {{target: HTMLInputElement}} event a year that is being typed is not valid yet */
    const onchange = ({ target }) =>
      target.validity.valid && change({ month: "", from: first, to: last, [name]: target.value });
    const label = name === "from" ? "First day" : "Last day";
    const limits = { required: true, min: "2000-01-01", max: "9999-12-31" };
    return h("input", { key: name, type: "date", "aria-label": label, value, onchange, ...limits });
  }

  const zone = query.get("timeZone") ?? "UTC";
  const zones = [...new Set(["UTC", Intl.DateTimeFormat().resolvedOptions().timeZone, zone])];
  return [
    choice("Period", current, options, pick),
    h("div.dates", {}, date("from", first), "–", date("to", last)),
    choice(
      "Time zone",
      zone,
      zones.map((name) => [name, name]),
      (timeZone) => change({ timeZone }),
    ),
  ];
}

/**
 * @param {URLSearchParams} query
 * @param {Change} change
 */
export function groupingControls(query, change) {
  const by = query.get("by") ?? "namespace";
  const label = /^label:([^,]*)$/.exec(by)?.[1];
  const options = [...groupings, [label === undefined ? "label:team" : by, "By label"]];
  if (!options.some(([value]) => value === by)) options.push([by, `By ${by}`]);
  /** @param {{target: HTMLInputElement}} event */
  const onchange = ({ target }) => target.value.trim() && change({ by: `label:${target.value.trim()}` });
  const chosen = Object.entries(filters).filter(([name]) => query.get(name));
  return [
    choice("Grouping", by, options, (value) => change({ by: value })),
    label !== undefined && h("input.key", { "aria-label": "Label's key", spellcheck: "false", value: label, onchange }),
    chosen.map(([name, text]) =>
      button({ key: name, label: `${text}: ${query.get(name)}`, icon: "close", press: () => change({ [name]: "" }) }),
    ),
  ];
}
