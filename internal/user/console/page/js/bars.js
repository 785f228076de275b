// Stacked bars over time.

import { h } from "./dom.js";
import * as format from "./format.js";
import { multiples, roundUp } from "./plot.js";

/** @typedef {{name: string, colour: string, values: number[]}} Layer */

const maxLabels = 6;
const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });

/**
 * @param {string[]} times a label for each bar
 * @param {Layer[]} layers from the bottom
 * @param {string} unit
 */
export function barPlot(times, layers, unit) {
  const totals = times.map((_, i) => layers.reduce((sum, { values }) => sum + values[i], 0));
  const peak = Math.max(0, ...totals);
  const step = peak ? roundUp(peak / 4) : 1;
  const top = step * Math.max(1, Math.ceil(peak / step));
  /** @param {number} value */
  const y = (value) => (100 - (100 * value) / top).toFixed(2);
  const levels = multiples(step, top);

  const floor = times.map(() => 0);
  const stacks = layers.map(({ colour, values }) => {
    const bars = values.map((value, i) => {
      const bottom = y(floor[i]);
      floor[i] += value;
      return value > 0 ? `M${i}.12 ${bottom}V${y(floor[i])}h.76V${bottom}z` : "";
    });
    return h("path", { d: bars.join(""), style: { fill: colour } });
  });
  const summary = peak
    ? `Highest: ${format.number(peak)} ${unit}, ${times[totals.indexOf(peak)]}.`
    : `No ${unit} in this period.`;
  const drawing = h(
    "svg",
    { viewBox: `0 0 ${times.length} 100`, preserveAspectRatio: "none", role: "img", "aria-label": summary },
    h("path.grid", { d: levels.map((level) => `M0 ${y(level)}H${times.length}`).join("") }),
    stacks,
  );

  const every = Math.ceil(times.length / maxLabels);
  const labels = [
    levels.map((level) => h("span.y", { style: { top: `${y(level)}%` } }, compact.format(level))),
    times.map(
      (time, i) => i % every === 0 && h("span.x", { style: { left: `${(100 * (i + 0.5)) / times.length}%` } }, time),
    ),
  ];
  const tips = times.map((time, i) => {
    const parts = layers.filter(({ values }) => values[i] > 0);
    const lines = parts.map(({ name, values }) => `${name}: ${format.number(values[i])}`);
    return h("div", { title: [`${time}: ${format.number(totals[i])} ${unit}`, ...lines].join("\n") });
  });
  const legend = layers.map(({ name, colour }) => h("span", { title: name, style: { "--colour": colour } }, name));
  return h(
    "figure.plot.bars",
    {},
    h("div.legend", {}, legend),
    h("div.frame", {}, drawing, h("div", { "aria-hidden": true }, labels, h("div.tips", {}, tips))),
    h("figcaption", {}, summary),
  );
}
