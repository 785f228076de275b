// The difference between another run's spec and this one's.

import { h } from "../dom.js";
import * as format from "../format.js";
import { Remote } from "../remote.js";
import { route, runAddress, setQuery } from "../routes.js";
import { card, choice } from "../widgets.js";

/** @import {DiffLine, RunList, RunRow, Visit} from "../types.js" */

const maxChoices = 500;

/**
 * @param {string} path
 * @param {Visit} visit
 */
export function compareTab(path, visit) {
  /** @type {Remote<RunList>} */
  const runs = new Remote("runs", visit);
  /** @type {Remote<DiffLine[][]>} */
  const diff = new Remote(`${path}/diff`, visit);

  /** @param {string} other */
  function pick(other) {
    setQuery({ other });
    visit.repaint();
  }

  /**
   * @param {RunRow} run
   * @param {number} maxAge
   */
  return (run, maxAge) => {
    const listed = runs.get({ namespace: run.namespace }, 60_000)?.runs ?? [];
    /** @param {RunRow} other */
    const likeness = ({ kind, name }) => (kind === run.kind ? 1 + Number(name === run.name) : 0);
    const others = listed.filter(({ id }) => id !== run.id).sort((a, b) => likeness(b) - likeness(a));
    const previous = others.find((each) => likeness(each) && Date.parse(each.created) <= Date.parse(run.created));
    const other = route().query.get("other") ?? previous?.id ?? "";
    const options = others
      .filter(({ id }, i) => i < maxChoices || id === other)
      .map(({ id, name, state, created }) => [id, `${name} · ${state} · ${format.moment(created)}`]);
    if (!options.some(([id]) => id === other)) options.unshift([other, other || "Choose a run"]);
    const tools = [
      choice("Run to compare with", other, options, pick),
      other && h("a", { href: runAddress({ namespace: run.namespace, id: other }) }, "Open that run"),
    ];
    const none = others.length ? "No earlier run is of this kind. Choose another." : "This namespace has no other run.";
    if (other) diff.get({ other }, maxAge);
    return card(
      "Difference from another run",
      tools,
      other ? diff.show(changes) : runs.show(() => h("p.empty", {}, none)),
    );
  };
}

/** @param {DiffLine[][]} hunks */
function changes(hunks) {
  if (!hunks.length) return h("p.empty", {}, "The two specs are the same. Secrets are masked, so they may differ.");
  const all = hunks.flat();
  const removed = format.count(all.filter((line) => !line.new).length, "line");
  const added = format.count(all.filter((line) => !line.old).length, "line");
  return [
    h("p.found", {}, `− ${removed} only in that run, + ${added} only in this one.`),
    h(
      "div.diff",
      { tabindex: 0, role: "region", "aria-label": "The changed lines" },
      hunks.map((hunk) => h("div.hunk", {}, hunk.map(diffLine))),
    ),
  ];
}

/** @param {DiffLine} line */
function diffLine(line) {
  const numbers = { "data-old": line.old, "data-new": line.new };
  if (!line.new) return h("del", numbers, `− ${line.text}`);
  return line.old ? h("div", numbers, `  ${line.text}`) : h("ins", numbers, `+ ${line.text}`);
}
