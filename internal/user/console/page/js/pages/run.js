// The page of one run, from history. The tab, the attempt and the place in a log are in the address.

import { authorized } from "../api.js";
import { h } from "../dom.js";
import * as format from "../format.js";
import { icon } from "../icons.js";
import { Remote } from "../remote.js";
import { addressOf, addressWith, kinds, route } from "../routes.js";
import { badge, blank, button, card, crumbs, loading, notice, table, when, withCodeSpans } from "../widgets.js";
import { yamlCard } from "../yaml.js";
import { compareTab } from "./runcompare.js";
import { runLog } from "./runlog.js";
import { searchTab } from "./runsearch.js";
import { tasksTab } from "./runtasks.js";

/** @import {Child} from "../dom.js" */
/** @import {Page, RunAttempt, RunDetail, RunRow, Visit} from "../types.js" */

/** @param {RunRow} [run] */
function maxAgeOf(run) {
  if (!run?.ended) return 4000;
  const since = Date.now() - Date.parse(run.ended);
  if (since < 30_000) return 4000; // Its last lines and tasks may still come.
  return run.gone ? Infinity : 30_000;
}

/**
 * @param {string} namespace
 * @param {string} id
 * @param {Visit} visit
 * @returns {Page}
 */
export function runPage(namespace, id, visit) {
  const path = `run/${namespace}/${id}`;
  /** @type {Remote<RunDetail>} */
  const remote = new Remote(`${path}/detail`, visit);
  const log = runLog(path, visit);
  const search = searchTab(path, visit);
  const tasks = tasksTab(path, visit);
  const compare = compareTab(path, visit);

  function view() {
    const maxAge = maxAgeOf(remote.value?.row);
    const run = remote.get({}, maxAge);
    if (!run) return remote.problem ? unread() : loading();
    const { query } = route();
    const attempt = run.attempts.find(({ number }) => String(number) === query.get("attempt")) ?? run.attempts.at(-1);
    /** @param {string} title */
    const never = (title) => card(title, undefined, h("p.empty", {}, "No attempt of this run has started."));
    /** @type {Record<string, () => Child>} */
    const tabs = {
      Overview: () =>
        h(
          "div.columns",
          {},
          h("div.stack", {}, attempt ? [attemptCard(attempt), log(run, attempt, maxAge)] : never("Log")),
          h("div.stack", {}, facts(run), attempt && !attempt.jobId && submissions(attempt)),
        ),
      Search: search,
      Tasks: () => (attempt ? tasks(attempt, maxAge) : never("Tasks")),
      Pods: () => (attempt ? pods(attempt) : never("Pods")),
      Events: () => events(run, attempt),
      Spec: () => (run.spec ? yamlCard("Spec, with secrets masked", run.spec) : noSpec(run)),
      Compare: () => (run.spec ? compare(run.row, maxAge) : noSpec(run)),
    };
    const open = Object.keys(tabs).find((tab) => tab.toLowerCase() === query.get("tab")) ?? "Overview";
    const links = Object.keys(tabs).map((tab, i) => {
      const href = addressWith({ tab: i ? tab.toLowerCase() : "" });
      return h("a", { href, "aria-current": tab === open ? "page" : undefined }, tab);
    });
    const { cause, health } = run.row;
    return h(
      "div.detail.run",
      {},
      heading(run.row),
      remote.failure(),
      cause && notice(health, h("p.blocker", {}, cause)),
      h(
        "div.views",
        {},
        h("nav.tabs", { "aria-label": "Views" }, links),
        !["Search", "Spec", "Compare"].includes(open) && attemptSwitch(run.attempts, attempt),
      ),
      tabs[open](),
    );
  }

  function unread() {
    const why = h("p.sentence", {}, withCodeSpans(remote.problem));
    const back = h("a", { href: "#/" }, "Go to the overview");
    return blank("history", "This run cannot be read", why, remote.retryButton(), back);
  }

  return {
    get title() {
      return remote.value?.row.name ?? "Run";
    },
    view,
  };
}

/** @param {RunRow} run */
function heading(run) {
  const { namespace, id, name } = run;
  /** @param {string} what @param {string} ending */
  const file = (what, ending) =>
    authorized(["download", what, ...[namespace, id, name + ending].map(encodeURIComponent)].join("/"));
  return h(
    "header.heading",
    {},
    crumbs(run),
    h("div.title", {}, h("span.kind", {}, icon("history")), h("h1", {}, name), badge(run)),
    h(
      "div.actions",
      { role: "group", "aria-label": "Actions" },
      !run.gone && button({ label: "Live page", icon: run.kind, href: addressOf(run) }),
      button({ label: "Download logs", icon: "download", href: file("logs", "-logs.zip") }),
      button({ label: "Download trace", icon: "download", href: file("trace", "-trace.json") }),
    ),
  );
}

/**
 * @param {RunAttempt[]} attempts
 * @param {RunAttempt} [shown]
 */
function attemptSwitch(attempts, shown) {
  const links = attempts.map((attempt) => {
    const { number, state, health } = attempt;
    const href = addressWith({ attempt: String(number), file: "", line: "" });
    const current = attempt === shown ? "true" : undefined;
    return h("a.connection", { href, title: state, "data-tone": health, "aria-current": current }, `Attempt ${number}`);
  });
  return attempts.length > 1 && h("nav.segments", { "aria-label": "Attempts" }, links);
}

/** @param {RunAttempt} attempt */
function attemptCard(attempt) {
  const { number, started, ended, reason, message, exitCode, cluster, shared, jobId, logTail } = attempt;
  const figures = Object.entries({
    Reason: reason,
    "Exit code": exitCode?.toString(),
    Started: started && format.moment(started),
    Ended: ended && format.moment(ended),
    Took: started && ended && format.between(started, ended),
    [shared ? "Shared cluster" : "Cluster"]: cluster,
    "ID in Ray": jobId,
  }).map(([label, text]) => text && h("span", {}, `${label} `, h("b", {}, text)));
  const entry = h(
    "li",
    { key: number },
    h("div.attempt", {}, h("strong", {}, `Attempt ${number}`), badge(attempt)),
    h("div.legend", {}, figures),
    message && h("p.message", {}, message),
    logTail && h("details", {}, h("summary", {}, "Its last lines"), h("pre", {}, logTail)),
  );
  return h("section.card", { "aria-label": "Attempt" }, h("ol.timeline", {}, entry));
}

/** @param {RunDetail} run */
function facts({ row, labels = {}, attempts, imported }) {
  const labelLines = Object.entries(labels).map(([name, value]) => `${name}=${value}`);
  const entries = Object.entries({
    [kinds[row.kind].one]: row.gone ? "No longer exists" : h("a", { href: addressOf(row) }, row.name),
    Created: format.moment(row.created),
    Ended: row.ended && format.moment(row.ended),
    Took: row.ended && format.between(row.created, row.ended),
    Attempts: String(attempts.at(-1)?.number ?? 0),
    Source: imported && "KubeRay's archive",
    "Run ID": h("code", {}, row.id),
    Labels: labelLines.length > 0 && h("code", {}, labelLines.join("\n")),
  }).map(([label, value]) => {
    const wide = label === "Run ID" || label === "Labels";
    return value && h(wide ? "div.wide" : "div", {}, h("dt", {}, label), h("dd", {}, value));
  });
  return card("Details", undefined, h("dl.facts", {}, entries));
}

/** @param {RunAttempt} attempt */
function submissions({ seen: { submissions: all = [] } }) {
  const entries = all
    .toReversed()
    .map(({ id, log, status, entrypoint, message }) =>
      h(
        "li",
        { key: id, title: message },
        log ? h("a", { href: addressWith({ file: log, line: "" }) }, id) : id,
        h("span.truth", {}, status),
        h("small", {}, entrypoint),
      ),
    );
  return all.length > 0 && card("Jobs sent to Ray", "Newest first", h("ul.conditions", {}, entries));
}

/** @param {RunAttempt} attempt */
function pods({ shared, seen: { pods: all = [] } }) {
  const troubledFirst = all.toSorted((a, b) => Number(!a.cause) - Number(!b.cause));
  const content = table(["Pod", "End", "Node", ">Started", ">Took"], troubledFirst, (pod) => [
    [h("span.identifier", {}, pod.name), h("small", {}, pod.head ? "Head" : pod.group)],
    [
      pod.cause
        ? h("p.trouble", { "data-tone": "failed" }, pod.cause)
        : h("span.muted", {}, pod.ended ? "Ended as planned" : "Has not ended"),
      pod.unread && h("small", {}, `Its logs cannot be read: ${pod.unread}`),
    ],
    pod.host,
    pod.started && format.moment(pod.started),
    pod.started && pod.ended && format.between(pod.started, pod.ended),
  ]);
  const none = shared ? "The pods of a shared cluster are in that cluster's run." : "No pod was recorded.";
  return card("Pods", "One line for each start of Ray", all.length ? content : h("p.empty", {}, none));
}

/**
 * @param {RunDetail} run
 * @param {RunAttempt} [attempt]
 */
function events(run, attempt) {
  const both = [...(run.events ?? []), ...(attempt?.seen.events ?? [])];
  const all = [...new Map(both.map((event) => [event.uid, event])).values()];
  all.sort((a, b) => Date.parse(b.time) - Date.parse(a.time));
  const content = table(["Reason", "Message", ">Times", ">Last"], all, (event) => [
    badge({ state: event.reason, health: event.warning ? "stuck" : "paused" }),
    [h("span.message", {}, event.message), h("small.identifier", {}, event.object)],
    event.count ?? 1,
    when(event.time),
  ]);
  const none = run.imported
    ? "KubeRay's archive has none of Kubernetes' events."
    : "No events were recorded, or you may not list events in this namespace.";
  return card("Events", "Newest first", all.length ? content : h("p.empty", {}, none));
}

/** @param {RunDetail} run */
function noSpec({ imported }) {
  const why = imported ? "KubeRay's archive has no spec." : "History has no spec of this run.";
  return card("Spec", undefined, h("p.empty", {}, why));
}
