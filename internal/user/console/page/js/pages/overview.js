// Every cluster, job, service, cron job and pool, with totals. The filters live in the address.

import { h } from "../dom.js";
import { fleet } from "../fleet.js";
import * as format from "../format.js";
import { icon } from "../icons.js";
import { Remote } from "../remote.js";
import { addressOf, formAddress, kinds, pathOf, route, setQuery } from "../routes.js";
import { matching, namespaces, sorted, total } from "../selection.js";
import { VirtualList } from "../virtual.js";
import { badge, blank, button, loading, meter, searchBox } from "../widgets.js";
import { pastRuns } from "./past.js";

/** @import {Filter} from "../selection.js" */
/** @import {Page, Row, Visit} from "../types.js" */
/** @typedef {(changes: Record<string, string>) => void} Change */

const rowHeight = 56;
const noFilter = { q: "", kind: "", health: "", namespace: "", by: "", result: "" };

const healths = {
  stuck: "Stuck",
  failed: "Failed",
  busy: "In progress",
  healthy: "Running",
  paused: "Suspended",
  done: "Finished",
};

const columns = [
  ["name", "Name"],
  ["state", "State"],
  ["", "Blocking cause"],
  ["cpu", "CPUs"],
  ["memory", "Memory"],
  ["gpu", "GPUs"],
  ["age", "Age"],
];

/** Where the list was left, so that Back returns there. */
let left = { query: "", top: 0 };

/**
 * @param {Visit} visit
 * @returns {Page}
 */
export function overviewPage({ signal, repaint }) {
  const list = new VirtualList(h("div.rows", { role: "rowgroup", tabindex: -1 }), rowHeight, signal);
  /** @type {{order: string, rows: Row[]} | undefined} */
  let cache;
  /** @type {Row[]} */
  let shown = [];
  fleet.addEventListener("change", () => (cache = undefined), { signal });
  let shownQuery = String(route().query);
  if (shownQuery === left.query) list.top = left.top;
  signal.addEventListener("abort", () => (left = { query: shownQuery, top: list.top }));

  /** @type {Change} */
  function change(changes) {
    setQuery(changes);
    list.top = 0;
    repaint();
  }

  const past = pastRuns({ signal, repaint }, change, () => change(noFilter));
  /** @type {Remote<string>} */
  const user = new Remote("user", { signal, repaint });

  /** @param {KeyboardEvent & {target: HTMLElement}} event */
  function onkeydown(event) {
    const at = Number(event.target.closest("[aria-rowindex]")?.ariaRowIndex ?? 1) - 2;
    const ends = at < 0 ? {} : { ArrowUp: at - 1, PageUp: at - 10, PageDown: at + 10, Home: 0, End: Infinity };
    const to = new Map(Object.entries({ ArrowDown: at + 1, ...ends })).get(event.key);
    if (to === undefined || !shown.length) return;
    event.preventDefault();
    const index = Math.max(0, Math.min(to, shown.length - 1));
    list.reveal(index)?.querySelector("a")?.focus({ preventScroll: true });
  }

  function view() {
    const { query } = route();
    const filter = { ...noFilter, ...Object.fromEntries(query) };
    if (!fleet.rows.size) {
      if (!fleet.loaded) return !fleet.lost && loading();
      const runs = past.view(filter);
      return h("div.vacant", {}, nothingYet(past.listed()), runs);
    }
    shownQuery = String(query);
    const order = query.get("sort") ?? "name";
    if (cache?.order !== order) cache = { order, rows: sorted(fleet.rows.values(), order) };
    shown = matching(cache.rows, filter);
    list.show(shown.length, (index) => line(shown[index], index));

    const clear = button({ label: "Clear the filters", press: () => change(noFilter) });
    const objects = h(
      "section.card.objects",
      { onkeydown },
      toolbar(cache.rows, filter, change, user.get({}, user.value ? Infinity : 30_000)),
      h(
        "div.list",
        { role: "table", "aria-label": "Objects", "aria-rowcount": shown.length + 1 },
        head(order, change),
        list.element,
      ),
      !shown.length && blank("search", "Nothing matches", filter.namespace && scope(), clear),
      h(
        "footer",
        {},
        h("span", { role: "status" }, `${format.number(shown.length)} of ${format.count(fleet.rows.size, "object")}`),
        keys(),
      ),
    );
    const figures = summary(matching(cache.rows, { namespace: filter.namespace }), filter, change);
    return h(
      "div.overview",
      {},
      h("h1.unseen", {}, "Overview"),
      figures,
      objects,
      past.view(filter),
      namespaceTotals(cache.rows, filter, change),
    );
  }

  return { title: "Overview", view };
}

/** @param {boolean} hasPast */
function nothingYet(hasPast) {
  if (fleet.problems.some((problem) => problem.stale)) {
    return blank(
      "warning",
      "Nothing could be read yet",
      h("p", {}, "The console keeps trying, and fills this page when it can."),
    );
  }
  if (fleet.problems.some((problem) => problem.missing)) {
    return blank(
      "lock",
      "Nothing that can be listed",
      h("p", {}, "There may be more than this page can show, for the reason above."),
    );
  }
  return blank(
    "cluster",
    hasPast ? "Nothing is running now" : "Nothing to show yet",
    h("p", {}, "Clusters, jobs, services, cron jobs and pools appear here as soon as they exist."),
    scope(),
    h("p", {}, "To run a folder of your own:"),
    h("pre", {}, "kubectl ray job submit --working-dir . -- python train.py"),
    button({ label: "Create a job", icon: "plus", style: "primary", href: formAddress("job") }),
  );
}

function scope() {
  return fleet.session?.scope && h("p", {}, fleet.session.scope);
}

function keys() {
  return h("span.keys", {}, h("kbd", {}, "↑"), h("kbd", {}, "↓"), " move ", h("kbd", {}, "Enter"), " open");
}

/**
 * @param {Row[]} rows
 * @param {Filter} filter
 * @param {Change} change
 */
function summary(rows, filter, change) {
  const states = Object.entries(healths).map(([health, label]) => {
    const count = matching(rows, { health }).length;
    const pressed = filter.health === health;
    const properties = {
      "data-tone": count ? health : "paused",
      "aria-pressed": pressed,
      onclick: () => change({ health: pressed ? "" : health }),
    };
    return h("button.tile", properties, h("span", {}, label), h("strong", {}, format.number(count)));
  });
  const { cpu, memory, gpu } = total(rows);
  const figures = Object.entries({ GPUs: format.number(gpu), CPUs: format.number(cpu), Memory: format.bytes(memory) });
  const resources = figures.map(([label, text]) => h("div.tile", {}, h("span", {}, label), h("strong", {}, text)));
  return [
    h("div.card.tiles.states", { role: "group", "aria-label": "Filter by state" }, states),
    h("div.card.tiles.resources", { role: "group", "aria-label": "Requested resources" }, resources),
  ];
}

/**
 * @param {Row[]} rows
 * @param {Filter} filter
 * @param {Change} change
 * @param {string} [user]
 */
function toolbar(rows, filter, change, user) {
  const candidates = matching(rows, { ...filter, kind: "" });
  const choices = [["", "All"], ...Object.entries(kinds).map(([kind, { many }]) => [kind, many])].map(
    ([kind, label]) => {
      const count = h("span.count", {}, format.number(matching(candidates, { kind }).length));
      return h("button", { "aria-pressed": filter.kind === kind, onclick: () => change({ kind }) }, label, count);
    },
  );
  const pressed = Boolean(filter.by);
  const mine = h(
    "button",
    { "aria-pressed": pressed, onclick: () => change({ by: pressed ? "" : (user ?? "") }) },
    "Mine",
  );
  return h(
    "div.toolbar",
    {},
    searchBox("Search names, states and causes", filter.q, (q) => change({ q })),
    (user || pressed) && h("div.segments.mine", { title: `Submitted by ${filter.by || user}` }, mine),
    h("div.segments", { role: "group", "aria-label": "Filter by kind" }, choices),
  );
}

/**
 * @param {string} order
 * @param {Change} change
 */
function head(order, change) {
  const cells = columns.map(([column, label]) => {
    if (!column) return h("div", { role: "columnheader" }, label);
    const active = order.replace("-", "") === column;
    const ascending = ["cpu", "memory", "gpu"].includes(column) === order.startsWith("-");
    const sort = h(
      "button",
      { onclick: () => change({ sort: order === column ? `-${column}` : column }) },
      label,
      active && icon(ascending ? "up" : "down"),
    );
    return h(
      "div",
      { role: "columnheader", "aria-sort": active ? (ascending ? "ascending" : "descending") : undefined },
      sort,
    );
  });
  return h("div.line.head", { role: "row", "aria-rowindex": 1 }, cells);
}

/**
 * @param {Row} row
 * @param {number} index
 */
function line(row, index) {
  const what = row.owner ? `${kinds[row.kind].one} of ${row.owner.name}` : kinds[row.kind].one;
  const submitter = row.kind === "job" && format.user(row.submittedBy ?? "");
  const name = h(
    "div",
    {},
    h("a", { href: addressOf(row), title: row.name }, row.name),
    h("small", {}, [row.namespace, what, submitter].filter(Boolean).join(" · ")),
  );
  const figures = [
    row.cpu && format.number(row.cpu),
    row.memory && format.bytes(row.memory),
    row.gpu && format.number(row.gpu),
  ];
  return h(
    "div.line",
    { key: pathOf(row), role: "row", "aria-rowindex": index + 2 },
    h("div.name", { role: "cell" }, h("span.kind", {}, icon(row.kind)), name),
    h("div", { role: "cell" }, badge(row)),
    h("div.cause", { role: "cell", "data-tone": row.health, title: row.cause }, row.cause),
    figures.map((figure) => h("div", { role: "cell" }, figure || h("span.none", {}, "–"))),
    h("div.muted", { role: "cell", title: format.moment(row.created) }, format.age(row.created)),
  );
}

/**
 * @param {Row[]} rows
 * @param {Filter} filter
 * @param {Change} change
 */
function namespaceTotals(rows, filter, change) {
  const all = total(rows);
  const shareOf = all.gpu ? "gpu" : "cpu";
  const entries = namespaces(rows).map((own) => {
    const pressed = filter.namespace === own.name;
    return h(
      "button.namespace",
      { key: own.name, "aria-pressed": pressed, onclick: () => change({ namespace: pressed ? "" : own.name }) },
      h(
        "span.title",
        {},
        h("strong", {}, own.name),
        own.stuck > 0 && h("span.stuck", { title: "Stuck" }, icon("warning"), own.stuck),
      ),
      meter(own[shareOf], all[shareOf], "accent"),
      h("small", {}, format.resources(own) || "No resources requested"),
    );
  });
  const title = h("header", {}, h("h2", {}, "Namespaces"), h("div.aside", {}, `share of ${shareOf.toUpperCase()}s`));
  return h("section.card.namespaces", { "aria-label": "Totals by namespace" }, title, h("div.entries", {}, entries));
}
