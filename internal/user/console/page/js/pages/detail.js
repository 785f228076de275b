// The page of one object: what all kinds have in common.

import { actionButtons } from "../actions.js";
import { listen } from "../api.js";
import { h } from "../dom.js";
import * as format from "../format.js";
import { icon } from "../icons.js";
import { LogViewer } from "../log.js";
import { Remote } from "../remote.js";
import { addressOf, kinds, pathOf, route, runAddress } from "../routes.js";
import {
  badge,
  blank,
  button,
  card,
  crumbs,
  link,
  listing,
  loading,
  notice,
  withCodeSpans,
  table,
  when,
} from "../widgets.js";
import { yamlCard } from "../yaml.js";
import { clusterCards } from "./cluster.js";
import { jobsCard } from "./cronjob.js";
import { timelineCard } from "./job.js";
import { poolCards } from "./pool.js";
import { serviceCards } from "./service.js";

/** @import {Child} from "../dom.js" */
/** @import {Detail, DetailUpdate, Fact, Page, Ref, Row, RunList, RunRow, Visit} from "../types.js" */

/**
 * @param {Ref} object
 * @param {Visit} visit
 * @returns {Page}
 */
export function detailPage(object, visit) {
  /** @type {DetailUpdate | undefined} */
  let update;
  /** @type {{uid: string, reader: LogViewer} | undefined} */
  let log;
  listen(`object/${pathOf(object)}`, visit.signal, {
    message: (message) => {
      update = message;
      visit.repaint();
    },
  });

  /** @type {Remote<RunList>} */
  const runs = new Remote("runs", visit);

  /**
   * Returns the run of the object, or without one the newest under its name.
   * @param {Row} [row]
   */
  function runOf(row) {
    const owner = row?.kind === "cluster" ? row.owner : undefined; // Its cluster is part of a job's or service's run.
    if (!runsPods(owner ?? object)) return undefined;
    const find = () => runs.value?.runs.find(({ id }) => !row || owner || id === row.uid);
    // History learns of a new object a moment after the console does.
    const awaited = row && !find() && !runs.value?.noServer && Date.now() - Date.parse(row.created) < 60_000;
    runs.get(owner ?? object, awaited || (!row && find()?.gone === false) ? 2000 : 30_000);
    return find();
  }

  /** @param {Detail} detail */
  function cards(detail) {
    const { row, cluster, attempts = [], service, jobs, pool } = detail;
    if (cluster) return clusterCards(detail, cluster);
    if (service) return serviceCards(service);
    if (jobs) return jobsCard(jobs);
    if (pool) return poolCards(pool);
    if (log?.uid !== row.uid) {
      log?.reader.close();
      const whole = "`kubectl ray job logs` prints the whole log.";
      log = { uid: row.uid, reader: new LogViewer({ path: `log/${pathOf(object)}`, name: object.name, whole }, visit) };
    }
    return [timelineCard(attempts), log.reader.view(row)];
  }

  function view() {
    if (!update) return loading();
    const { detail, problem } = update;
    if (!detail) return missing(object, problem, problem ? undefined : runOf());
    /** @type {Record<string, () => Child>} */
    const tabs = {
      Overview: () =>
        h("div.columns", {}, h("div.stack", {}, cards(detail)), h("div.stack", {}, facts(detail), conditions(detail))),
      Events: () => events(detail),
      YAML: () => yamlCard("YAML", detail.yaml),
    };
    const open = Object.keys(tabs).find((tab) => tab.toLowerCase() === route().query.get("tab")) ?? "Overview";
    const links = Object.keys(tabs).map((tab, i) => {
      const href = addressOf(object, i ? tab.toLowerCase() : "");
      const count = tab === "Events" && detail.events.total > 0 && h("span.count", {}, detail.events.total);
      return h("a", { href, "aria-current": tab === open ? "page" : undefined }, tab, count);
    });
    const run = runOf(detail.row);
    return h(
      "div.detail",
      {},
      heading(detail),
      notices(detail),
      h("nav.tabs", { "aria-label": "Views" }, links, run && h("a", { href: runAddress(run) }, "History")),
      tabs[open](),
    );
  }

  return { title: object.name, view };
}

/**
 * The other kinds only make objects, and so have neither resources nor a run.
 * @param {Ref} object
 */
function runsPods({ kind }) {
  return kind !== "cronjob" && kind !== "pool";
}

/**
 * @param {Ref} object
 * @param {string} [problem]
 * @param {RunRow} [run]
 */
function missing({ kind, namespace, name }, problem, run) {
  const what = `${kinds[kind].one.toLowerCase()} ${name}`;
  const back = button({ label: "Go to the overview", href: "#/" });
  if (problem) return blank("warning", `The ${what} cannot be read`, h("p", {}, withCodeSpans(problem)), back);
  return blank(
    kind,
    `There is no ${what} in ${namespace}`,
    h("p", {}, "It may have been deleted. If it appears, this page shows it."),
    run && [
      h("p", {}, "History has its last run, from ", when(run.created), ": ", badge(run)),
      button({ label: "Open its last run", icon: "history", style: "primary", href: runAddress(run) }),
    ],
    back,
  );
}

/** @param {Detail} detail */
function heading(detail) {
  const { row } = detail;
  return h(
    "header.heading",
    {},
    crumbs(row),
    h("div.title", {}, h("span.kind", {}, icon(row.kind)), h("h1", {}, row.name), badge(row)),
    h("div.actions", { role: "group", "aria-label": "Actions" }, actionButtons(detail)),
  );
}

/** @param {Detail} detail */
function notices({ row, advice, warnings = [] }) {
  const tone = row.health === "healthy" ? "busy" : row.health;
  return [
    row.cause && notice(tone, h("p.blocker", {}, row.cause), advice && h("p.advice", {}, withCodeSpans(advice))),
    warnings.map((warning) => notice("paused", warning)),
  ];
}

/** @param {Detail} detail */
function facts({ row, facts: own = [], noDashboards }) {
  /** @type {Fact[]} */
  const all = [{ label: "Created", time: row.created }, ...own];
  if (runsPods(row)) all.unshift({ label: "Resources", text: format.resources(row) || "None requested" });
  if (row.owner) all.unshift({ label: kinds[row.owner.kind].one, link: row.owner });
  if (noDashboards) all.push({ label: "Ray dashboard", text: noDashboards });
  const entries = all.map(({ label, text, time, link: target, code }) => {
    const value = [
      target && link(target),
      code ? h("code", {}, text) : text,
      (text || target) && time && " · ",
      time && when(time),
    ];
    return h(code ? "div.wide" : "div", {}, h("dt", {}, label), h("dd", {}, value));
  });
  return card("Details", undefined, h("dl.facts", {}, entries));
}

/** @param {Detail} detail */
function conditions({ conditions: all = [] }) {
  /** @param {{type: string}} condition */
  const rank = ({ type }) => ["Stalled", "Ready"].indexOf(type);
  const entries = all
    .toSorted((a, b) => rank(b) - rank(a))
    .map(({ type, status, reason, message, lastTransitionTime }) =>
      h(
        "li",
        { key: type, title: message },
        h("strong", {}, type),
        h("span.truth", { "data-truth": status }, status),
        h("small", {}, reason !== type && `${reason} · `, when(lastTransitionTime)),
      ),
    );
  const none = h("p.empty", {}, "No operator has reported on this object yet.");
  return card("Conditions", undefined, all.length ? h("ul.conditions", {}, entries) : none);
}

/** @param {Detail} detail */
function events({ events: all }) {
  const content = table(
    ["Reason", "Message", ">Times", ">Last"],
    all.items,
    ({ warning, reason, message, count, time }) => [
      badge({ state: reason, health: warning ? "stuck" : "paused" }),
      h("span.message", {}, message),
      count,
      when(time),
    ],
  );

  return card(
    "Events",
    "Newest first",
    listing(all, "There are no events. Kubernetes keeps them for about an hour.", content),
  );
}
