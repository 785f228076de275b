// Tasks over time. The drawing stretches with the window, so its labels are ordinary text.

import { h } from "./dom.js";
import * as format from "./format.js";

/** @import {Timeline} from "./types.js" */

const timeSteps = [0.01, 0.1, 0.5, 1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 14400, 21600, 43200];

/**
 * Returns a round number that is at least the value.
 * @param {number} value
 */
export function roundUp(value) {
  const unit = 10 ** Math.floor(Math.log10(value));
  return unit * ([1, 2, 5].find((factor) => factor * unit >= value) ?? 10);
}

/**
 * @param {number} step
 * @param {number} end
 */
export function multiples(step, end) {
  return Array.from({ length: Math.floor(end / step + 1e-9) + 1 }, (_, i) => i * step);
}

/** @param {Timeline} timeline */
export function taskPlot({ start, stepSeconds, running, failed }) {
  const peak = Math.max(...running);
  const countStep = roundUp(Math.max(peak / 4, 0.01));
  const top = countStep * Math.max(1, Math.ceil(peak / countStep));
  const length = running.length * stepSeconds;
  const timeStep = timeSteps.find((step) => step * 5 >= length) ?? 86400 * roundUp(length / 5 / 86400);

  /** @param {number} count */
  const y = (count) => (100 - (100 * count) / top).toFixed(2);
  const counts = multiples(countStep, top);
  const outline = running.map((count, i) => `V${y(count)}H${i + 1}`).join("");
  const failures = [...failed.keys()].filter((i) => failed[i] > 0);

  /** @param {number} step */
  const after = (step) => format.seconds(step * stepSeconds);
  const all = failed.reduce((sum, count) => sum + count, 0);
  const summary = [
    `Over ${format.seconds(length)} from ${format.moment(start)}.`,
    `At the busiest time about ${format.number(peak)} ran, after ${after(running.indexOf(peak))}.`,
    all ? `${format.count(all, "task")} failed, the first after ${after(failures[0])}.` : "None failed.",
  ].join(" ");

  const drawing = h(
    "svg",
    { viewBox: `0 0 ${running.length} 100`, preserveAspectRatio: "none", role: "img", "aria-label": summary },
    h("path.grid", { d: counts.map((count) => `M0 ${y(count)}H${running.length}`).join("") }),
    h("path.area", { d: `M0 100${outline}V100z` }),
    h("path.failed", { d: failures.map((i) => `M${i + 0.5} 100V0`).join("") }),
  );
  const marks = failures.map((i) => {
    const title = `${format.count(failed[i], "task")} failed after ${after(i)}`;
    return h("span.mark", { title, style: { left: `${(100 * (i + 0.5)) / running.length}%` } });
  });
  const labels = [
    counts.map((count) => h("span.y", { style: { top: `${y(count)}%` } }, format.number(count))),
    multiples(timeStep, length).map((time) =>
      h("span.x", { style: { left: `${(100 * time) / length}%` } }, format.seconds(time)),
    ),
  ];
  return h(
    "figure.plot",
    {},
    h("div.legend", {}, h("span.running", {}, "Tasks running"), h("span.failed", {}, "A task failed")),
    h("div.frame", {}, drawing, h("div", { "aria-hidden": true }, labels, marks)),
    h("figcaption", {}, summary),
  );
}
