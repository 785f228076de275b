// The page of one object: what all kinds have in common.

import { actionButtons } from "../actions.js";
import { listen } from "../api.js";
import { h } from "../dom.js";
import * as format from "../format.js";
import { icon } from "../icons.js";
import { JobLog } from "../log.js";
import { addressOf, kinds, pathOf, route } from "../routes.js";
import { badge, blank, button, card, link, listing, loading, notice, withCodeSpans, table, when } from "../widgets.js";
import { yamlCard } from "../yaml.js";
import { clusterCards } from "./cluster.js";
import { jobsCard } from "./cronjob.js";
import { timelineCard } from "./job.js";
import { serviceCards } from "./service.js";

/** @import {Child} from "../dom.js" */
/** @import {Detail, DetailUpdate, Fact, Page, Ref, Visit} from "../types.js" */

/**
 * @param {Ref} object
 * @param {Visit} visit
 * @returns {Page}
 */
export function detailPage(object, visit) {
  /** @type {DetailUpdate | undefined} */
  let update;
  /** @type {{uid: string, reader: JobLog} | undefined} */
  let log;
  listen(`object/${pathOf(object)}`, visit.signal, {
    message: (message) => {
      update = message;
      visit.repaint();
    },
  });

  /** @param {Detail} detail */
  function cards(detail) {
    const { row, cluster, attempts = [], service, jobs } = detail;
    if (cluster) return clusterCards(detail, cluster);
    if (service) return serviceCards(service);
    if (jobs) return jobsCard(jobs);
    if (log?.uid !== row.uid) {
      log?.reader.close();
      log = { uid: row.uid, reader: new JobLog(object, visit) };
    }
    return [timelineCard(attempts), log.reader.view(row)];
  }

  function view() {
    if (!update) return loading();
    const { detail, problem } = update;
    if (!detail) return missing(object, problem);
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
    return h(
      "div.detail",
      {},
      heading(detail),
      notices(detail),
      h("nav.tabs", { "aria-label": "Views" }, links),
      tabs[open](),
    );
  }

  return { title: object.name, view };
}

/**
 * @param {Ref} object
 * @param {string} [problem]
 */
function missing({ kind, namespace, name }, problem) {
  const what = `${kinds[kind].one.toLowerCase()} ${name}`;
  const back = button({ label: "Go to the overview", href: "#/" });
  if (problem) return blank("warning", `The ${what} cannot be read`, h("p", {}, withCodeSpans(problem)), back);
  return blank(
    kind,
    `There is no ${what} in ${namespace}`,
    h("p", {}, "It may have been deleted. If it appears, this page shows it."),
    back,
  );
}

/** @param {Detail} detail */
function heading(detail) {
  const { row } = detail;
  const crumbs = [
    h("a", { href: "#/" }, "Overview"),
    h("a", { href: `#/?namespace=${row.namespace}` }, row.namespace),
    h("a", { href: `#/?namespace=${row.namespace}&kind=${row.kind}` }, kinds[row.kind].many),
  ];
  return h(
    "header.heading",
    {},
    h("nav.crumbs", { "aria-label": "Where this is" }, crumbs),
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
function facts({ row, facts: own = [] }) {
  /** @type {Fact[]} */
  const all = [{ label: "Created", time: row.created }, ...own];
  if (row.kind !== "cronjob") all.unshift({ label: "Resources", text: format.resources(row) || "None requested" });
  if (row.owner) all.unshift({ label: kinds[row.owner.kind].one, link: row.owner });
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
