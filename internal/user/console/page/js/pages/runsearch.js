// The search through all of a run's logs.

import { h } from "../dom.js";
import * as format from "../format.js";
import { visible } from "../logtext.js";
import { Remote } from "../remote.js";
import { addressWith, route, setQuery } from "../routes.js";
import { card, notice, searchBox } from "../widgets.js";

/** @import {Matches, Visit} from "../types.js" */

/**
 * @param {string} path
 * @param {Visit} visit
 */
export function searchTab(path, visit) {
  /** @type {Remote<Matches>} */
  const remote = new Remote(`${path}/search`, visit);
  let typed = route().query.get("find") ?? "";

  /** @param {SubmitEvent & {target: HTMLFormElement}} event */
  function onsubmit(event) {
    event.preventDefault();
    const form = new FormData(event.target);
    setQuery({ find: typed, regexp: form.has("regexp") ? "1" : "", case: form.has("case") ? "1" : "" });
    remote.forget();
    visit.repaint();
  }

  return () => {
    const { query } = route();
    const pattern = query.get("find");
    /** @param {string} name @param {string} label */
    const option = (name, label) =>
      h("label.option", {}, h("input", { type: "checkbox", name, checked: query.has(name) }), label);
    const form = h(
      "form.finder",
      { onsubmit },
      searchBox("Text to find", typed, (text) => (typed = text)),
      h("button.button.primary", {}, "Search"),
      option("case", "Match case"),
      option("regexp", "Regular expression"),
    );
    if (pattern) remote.get({ pattern, regexp: query.has("regexp"), ignoreCase: !query.has("case") }, Infinity);
    const hint = h("p.empty", {}, "This searches every recorded file of every attempt.");
    return card("Search", undefined, form, pattern ? remote.show(results) : hint);
  };
}

/** @param {Matches} found */
function results({ matches, more, gaps = 0 }) {
  const files = [...Map.groupBy(matches, ({ attempt, path }) => `Attempt ${attempt} · ${path}`)];
  const groups = files.map(([title, own]) => {
    const lines = own.map(({ attempt, path, line, text }) => {
      const href = addressWith({ tab: "", attempt: String(attempt), file: path, line: String(line) });
      return h("li", {}, h("a", { href }, h("span", {}, line), h("span", {}, visible(text))));
    });
    return [h("h3", {}, title), h("ol", {}, lines)];
  });
  const sum = `${format.count(matches.length, "line")} in ${format.count(files.length, "file")}.`;
  const stopped = more && " The search stopped there; a narrower one finds the rest.";
  return [
    gaps > 0 && notice("stuck", `The logs have ${format.count(gaps, "gap")}, so lines may be missing.`),
    h("p.found", { role: "status" }, matches.length ? sum : "No line matches.", stopped),
    h("div.matches", {}, groups),
  ];
}
