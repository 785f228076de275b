// Who held which resources. The period, the grouping, the filters and the resource live in the address.

import { authorized } from "../api.js";
import { barPlot } from "../bars.js";
import { h } from "../dom.js";
import * as format from "../format.js";
import { icon } from "../icons.js";
import { Remote } from "../remote.js";
import { addressWith, route, runAddress } from "../routes.js";
import { blank, button, card, meter, notice, table, withCodeSpans } from "../widgets.js";
import { filters, groupingControls, periodControls } from "./usagefilters.js";

/** @import {Page, Visit} from "../types.js" */
/** @typedef {{cpuHours: number, memoryGiBHours: number, gpuHours: number, cost?: number}} Hours */
/** @typedef {Hours & {idle: Hours, warm: Hours}} Sum */
/** @typedef {Sum & {keys: Record<string, string>, runID?: string, series?: Hours[]}} Row */
/** @typedef {{key: keyof Hours, name: string, label: string, unit: string}} Resource */
/**
 * @typedef {object} Report
 * @property {string} from
 * @property {string} to
 * @property {string[]} by
 * @property {string} [currency]
 * @property {Row[]} rows
 * @property {number} rowCount
 * @property {Sum} total
 * @property {"hour" | "day"} step
 * @property {string[]} [starts]
 * @property {Sum[]} [series]
 * @property {string[]} [notes]
 * @property {string} [unavailable] why no server counts usage
 */

const parameters = ["from", "to", "month", "timeZone", "by", ...Object.keys(filters)];
const rowsAtOnce = 100;
const figure = new Intl.NumberFormat("en", { minimumFractionDigits: 2, maximumFractionDigits: 2 }).format;

/** @param {Record<string, string>} changes */
const change = (changes) => location.assign(addressWith(changes));

/**
 * @param {Visit} visit
 * @returns {Page}
 */
export function usagePage(visit) {
  /** @type {Remote<Report>} */
  const remote = new Remote("usage", visit);
  let days = ["", ""];
  let limit = rowsAtOnce;

  function showMore() {
    limit += 5 * rowsAtOnce;
    visit.repaint();
  }

  function view() {
    const { query } = route();
    const asked = new URLSearchParams([...query].filter(([name]) => parameters.includes(name)));
    const report = remote.get({ query: String(asked) }, 60_000);
    if (report?.unavailable) {
      return blank("usage", "No usage is counted here", h("p.sentence", {}, withCodeSpans(report.unavailable)));
    }
    const timeZone = query.get("timeZone") || "UTC";
    if (report) {
      const ends = [Date.parse(report.from), Date.parse(report.to) - 1];
      days = ends.map(new Intl.DateTimeFormat("sv", { timeZone }).format); // Sweden writes dates as ISO does.
    }
    const title = h("div.title", {}, h("span.kind", {}, icon("usage")), h("h1", {}, "Usage"));
    const actions = h("div.actions", {}, periodControls(query, change, days), report && csvButton(asked, report));
    const resources = report ? resourcesOf(report) : [];
    const usual = report?.total.gpuHours ? "gpu" : "cpu";
    const resource =
      resources.find(({ name }) => name === query.get("resource")) ?? resources.find(({ name }) => name === usual);
    return h(
      "div.detail.usage",
      {},
      h("header.heading", {}, title, h("div.grouping", {}, groupingControls(query, change)), actions),
      report &&
        resource && [
          tiles(report, resources, resource),
          report.notes && notice("paused", report.notes.join("\n")),
          report.rows.length > 0 && plots(report, resource, timeZone),
        ],
      card(
        "Breakdown",
        undefined,
        remote.show((value) => resource && breakdown(value, resource, limit, showMore)),
      ),
    );
  }

  return { title: "Usage", view };
}

/**
 * The file is for the period that is shown, also if time has passed.
 * @param {URLSearchParams} asked
 * @param {Report} report
 */
function csvButton(asked, { from, to }) {
  const query = new URLSearchParams({ ...Object.fromEntries(asked), month: "", from, to });
  const href = authorized(`download/usage.csv?query=${encodeURIComponent(String(query))}`);
  return button({ label: "Download CSV", icon: "download", href });
}

/**
 * @param {Report} report
 * @returns {Resource[]}
 */
function resourcesOf({ total, currency }) {
  /** @type {Resource[]} */
  const all = [
    { key: "gpuHours", name: "gpu", label: "GPU hours", unit: "GPU hours" },
    { key: "cpuHours", name: "cpu", label: "CPU hours", unit: "CPU hours" },
    { key: "memoryGiBHours", name: "memory", label: "Memory, GiB hours", unit: "GiB hours" },
    { key: "cost", name: "cost", label: currency ? `Cost, ${currency}` : "Cost", unit: currency ?? "in costs" },
  ];
  return all.filter(({ key }) => key in total);
}

/**
 * @param {Report} report
 * @param {Resource[]} resources
 * @param {Resource} chosen
 */
function tiles({ total }, resources, chosen) {
  const all = resources.map(({ key, name, label }) =>
    h(
      "button.tile",
      { key, "data-tone": "accent", "aria-pressed": name === chosen.name, onclick: () => change({ resource: name }) },
      h("span", {}, label),
      h("strong", {}, figure(total[key] ?? 0)),
      h("small", {}, `${figure(total.idle[key] ?? 0)} idle · ${figure(total.warm[key] ?? 0)} warm`),
    ),
  );
  return h("div.card.tiles", { role: "group", "aria-label": "Totals, and the resource to show" }, all);
}

/** @param {string} by */
function heading(by) {
  return by.startsWith("label:") ? by.slice("label:".length) : by[0].toUpperCase() + by.slice(1);
}

/** @param {string} by */
function unnamed(by) {
  return by === "user" ? "Unknown user" : `No ${by.replace("label:", "")}`;
}

/**
 * @param {Report} report
 * @param {Row} row
 */
function colourOf({ rows }, row) {
  return row.series ? `var(--series-${rows.indexOf(row)})` : "var(--edge)";
}

/**
 * @param {Report} report
 * @param {Resource} resource
 * @param {string} timeZone
 */
function plots(report, { key, label, unit }, timeZone) {
  const { starts = [], series = [], step, by, rows, rowCount } = report;
  /** @type {Intl.DateTimeFormatOptions} */
  const style =
    step === "hour" ? { weekday: "short", hour: "2-digit", minute: "2-digit" } : { month: "short", day: "numeric" };
  const clock = new Intl.DateTimeFormat("en", { timeZone, hourCycle: "h23", ...style });
  const times = starts.map((start) => clock.format(Date.parse(start)));
  /** @param {Hours[]} list */
  const valuesOf = (list) => list.map((hours) => hours[key] ?? 0);
  /** @param {{values: number[]}[]} layers */
  const beyond = (layers) =>
    valuesOf(series).map((all, i) => Math.max(0, all - layers.reduce((sum, { values }) => sum + values[i], 0)));

  const named = by.includes("run") ? ["run"] : by;
  const groups = rows
    .filter((row) => row.series)
    .map((row) => ({
      name: named
        .map((each) => (each === "run" ? row.keys.run.split("/")[1] : row.keys[each]) || unnamed(each))
        .join(" · "),
      colour: colourOf(report, row),
      values: valuesOf(row.series ?? []),
    }));
  if (rowCount > groups.length) groups.push({ name: "Others", colour: "var(--edge)", values: beyond(groups) });
  const parts = [
    { name: "Idle", colour: "var(--idle)", values: valuesOf(series.map(({ idle }) => idle)) },
    { name: "Warm", colour: "var(--warm)", values: valuesOf(series.map(({ warm }) => warm)) },
  ];
  const busy = { name: "Busy", colour: "var(--busy)", values: beyond(parts) };
  const aside = `${label}, each ${step}`;
  return h(
    "div.plots",
    {},
    card(`By ${named.join(" and ").replaceAll("label:", "")}`, aside, barPlot(times, groups, unit)),
    card("Busy, idle and warm", aside, barPlot(times, [busy, ...parts], unit)),
  );
}

/**
 * A run leads to its page, and anything else to its runs.
 * @param {Row} row
 * @param {string} by
 */
function keyCell({ keys, runID }, by) {
  const value = keys[by];
  if (!value) return h("span.muted", {}, unnamed(by));
  if (by === "run") {
    const [kind, name] = value.split("/");
    const href = runID && runAddress({ namespace: keys.namespace, id: runID });
    return [h(href ? "a" : "span", { href }, name), h("small", {}, kind)];
  }
  const selector = [route().query.get("selector"), `${heading(by)}=${value}`].filter(Boolean).join(",");
  /** @type {Record<string, string>} */
  const narrower = by.startsWith("label:") ? { selector } : { [by]: value };
  const within = keys.namespace ? { namespace: keys.namespace } : undefined;
  return h("a", { href: addressWith({ ...within, ...narrower, by: "run" }) }, value);
}

/**
 * @param {Report} report
 * @param {Resource} resource
 * @param {number} limit
 * @param {() => void} showMore
 */
function breakdown(report, { key, unit }, limit, showMore) {
  const { by, rows, rowCount, total } = report;
  if (!rows.length) return h("p.empty", {}, "No such hours were counted in this period.");
  const resources = resourcesOf(report);
  const all = total[key] ?? 0;
  const shown = rows.toSorted((a, b) => (b[key] ?? 0) - (a[key] ?? 0)).slice(0, limit);
  /** @param {number} [value] */
  const cell = (value) => (value ? figure(value) : h("span.none", {}, "–"));
  /** @param {Row} row */
  function cells(row) {
    const [first, ...others] = by.map((each) => keyCell(row, each));
    const swatch = h("span.swatch", { style: { background: colourOf(report, row) } });
    const own = row[key] ?? 0;
    return [
      h("div.group", {}, swatch, h("div", {}, first)),
      ...others,
      h("div.progress", {}, meter(own, all, "accent"), `${all ? Math.round((100 * own) / all) : 0}%`),
      ...resources.map((each) => cell(row[each.key])),
      cell(row.idle[key]),
      cell(row.warm[key]),
    ];
  }
  const of = key === "cost" ? "cost" : unit;
  const figures = [...resources.map(({ label }) => label), `Idle ${of}`, `Warm ${of}`].map((label) => `>${label}`);
  const count = `${format.number(shown.length)} of ${format.count(rowCount, "row")}`;
  return [
    table([...by.map(heading), `Share of ${of}`, ...figures], shown, cells),
    h(
      "footer",
      {},
      h("span", { role: "status" }, count, rowCount > rows.length && "; the CSV file has all"),
      rows.length > limit && button({ label: "Show more", press: showMore }),
    ),
  ];
}
