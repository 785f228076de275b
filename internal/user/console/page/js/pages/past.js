// The overview's list of runs whose object is gone.

import { h } from "../dom.js";
import { fleet } from "../fleet.js";
import * as format from "../format.js";
import { icon } from "../icons.js";
import { Remote } from "../remote.js";
import { kinds, runAddress } from "../routes.js";
import { matching } from "../selection.js";
import { badge, button, card, choice, searchBox, table, when } from "../widgets.js";

/** @import {Filter} from "../selection.js" */
/** @import {RunList, RunRow, Visit} from "../types.js" */

const results = ["Succeeded", "Failed", "Stopped", "Suspended", "Deleted", "Unknown"];
const step = 100;

/** History learns of a deletion a moment after the console does, so it is asked often for a while. */
function maxAge() {
  return Date.now() - fleet.lastDeletion < 15_000 ? 1500 : 30_000;
}

/**
 * @param {Visit} visit
 * @param {(changes: Record<string, string>) => void} change
 * @param {() => void} clearFilters
 */
export function pastRuns(visit, change, clearFilters) {
  /** @type {Remote<RunList>} */
  const remote = new Remote("runs", visit);
  let limit = step;
  let listed = false;

  function showMore() {
    limit += 5 * step;
    visit.repaint();
  }

  /**
   * @param {RunList} list
   * @param {Filter} filter
   */
  function content({ runs, more, narrowed }, { q, kind, namespace }) {
    const found = matching(runs, { q, kind, namespace }).filter((run) => run.gone);
    const notes = [
      `${format.number(Math.min(limit, found.length))} of ${format.count(found.length, "past run")}`,
      narrowed && `in ${narrowed} alone`,
      more && `among the newest ${format.number(runs.length)}; a namespace or a result finds older ones`,
    ];
    const clear = button({ label: "Clear the filters", press: clearFilters });
    return [
      found.length
        ? table(["Name", "Result", "Cause", ">Ended", ">Took"], found.slice(0, limit), cells)
        : h("div.empty", {}, h("p", {}, "No past run matches."), clear),
      h(
        "footer",
        {},
        h("span", { role: "status" }, notes.filter(Boolean).join(", ")),
        found.length > limit && button({ label: "Show more", press: showMore }),
      ),
    ];
  }

  /** @param {Filter} filter */
  function view(filter) {
    if (!fleet.session) return undefined;
    const namespace = fleet.session.onlyNamespace ? "" : filter.namespace;
    const list = remote.get({ namespace, result: filter.result }, maxAge());
    if (list?.noServer) return line("No history is kept here, so past runs are not listed.");
    // Once it is there the card stays, and with it the focus.
    listed ||= Boolean(list && (filter.result || list.more || list.runs.some((run) => run.gone)));
    if (!listed && remote.problem) return line(`Past runs cannot be listed: ${remote.problem}`);
    if (!listed)
      return line(
        list ? "No past runs yet. A run is listed here once its object is deleted." : "Looking for past runs…",
      );
    const options = [["", "Any result"], ...results.map((result) => [result, result])];
    const tools = [
      // Without live objects, the overview has no search of its own.
      !fleet.rows.size && searchBox("Search past runs", filter.q, (q) => change({ q })),
      choice("Result", filter.result, options, (result) => change({ result })),
    ];
    const body = remote.show((value) => content(value, filter));
    return h("div.past", {}, card("Past runs", tools, body));
  }

  return { view, listed: () => listed };
}

/** @param {string} text */
function line(text) {
  return h("p.no-past", {}, icon("history"), text);
}

/** @param {RunRow} run */
function cells(run) {
  const name = h(
    "div",
    {},
    h("a", { href: runAddress(run) }, run.name),
    h("small", {}, `${run.namespace} · ${kinds[run.kind].one}`),
  );
  return [
    h("div.name", {}, h("span.kind", {}, icon(run.kind)), name),
    badge(run),
    run.cause && h("span.cause", { title: run.cause }, run.cause),
    run.ended && when(run.ended),
    run.ended && format.between(run.created, run.ended),
  ];
}
