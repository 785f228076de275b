// The timeline of a job's attempts.

import { h } from "../dom.js";
import * as format from "../format.js";
import { badge, card } from "../widgets.js";

/** @import {Attempt, Phase} from "../types.js" */

const labels = {
  waiting: "Waiting",
  queued: "Queued",
  suspended: "Suspended",
  starting: "Starting",
  running: "Running",
};

/** @param {Phase} phase */
function length({ start, end }) {
  return Math.max(0, (end ? Date.parse(end) : Date.now()) - Date.parse(start));
}

/** @param {Attempt} attempt */
function total({ phases }) {
  return phases.reduce((sum, phase) => sum + length(phase), 0);
}

/** @param {Attempt[]} attempts */
export function timelineCard(attempts) {
  const longest = Math.max(1, ...attempts.map(total));
  const entries = attempts.map((attempt) => entry(attempt, longest));
  return card("Timeline", format.count(attempts.at(-1)?.number ?? 0, "attempt"), h("ol.timeline", {}, entries));
}

/**
 * @param {Attempt} attempt
 * @param {number} longest attempts share one scale
 */
function entry(attempt, longest) {
  const { number, phases, message, exitCode, logTail } = attempt;
  const bars = phases.map((phase) => {
    const style = { width: `${(100 * length(phase)) / longest}%` };
    return h("span", {
      "data-phase": phase.name,
      "data-open": !phase.end,
      style,
      title: `${labels[phase.name]} from ${format.moment(phase.start)}`,
    });
  });
  const legend = phases.map((phase) =>
    h("span", { "data-phase": phase.name }, `${labels[phase.name]} `, h("b", {}, format.duration(length(phase)))),
  );
  return h(
    "li",
    { key: number },
    h(
      "div.attempt",
      {},
      h("strong", {}, `Attempt ${number}`),
      badge(attempt),
      phases[0] && h("small", {}, format.moment(phases[0].start)),
    ),
    bars.length > 0 && h("div.phases", { "aria-hidden": true }, bars),
    h("div.legend", {}, legend, exitCode !== undefined && h("span", {}, "Exit code ", h("b", {}, exitCode))),
    message && h("p.message", {}, message),
    logTail && h("details", {}, h("summary", {}, "Its last lines"), h("pre", {}, logTail)),
  );
}
