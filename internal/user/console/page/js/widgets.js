// Small pieces that several pages show.

import { h } from "./dom.js";
import * as format from "./format.js";
import { icon } from "./icons.js";
import { addressOf, kinds } from "./routes.js";

/** @import {Child} from "./dom.js" */
/** @import {IconName} from "./icons.js" */
/** @import {Ref, Health, Listing, Status} from "./types.js" */

/** @param {Status} status */
export function badge({ state, health }) {
  // A state such as Starting can be busy or stuck, and colour alone must not tell which.
  const stuck =
    health === "stuck" && h("span.sign", { role: "img", "aria-label": "Needs attention:" }, icon("warning"));
  return h("span.badge", { "data-tone": health }, stuck, state);
}

/**
 * Shows what is in backquotes as code.
 * @param {string} text
 */
export function withCodeSpans(text) {
  return text.split(/`([^`]+)`/).map((part, i) => (i % 2 ? h("code", {}, part) : part));
}

/** @param {Ref} object */
export function link(object) {
  return h("a", { href: addressOf(object) }, object.name);
}

/** @param {Ref} object */
export function crumbs({ namespace, kind }) {
  return h(
    "nav.crumbs",
    { "aria-label": "Where this is" },
    h("a", { href: "#/" }, "Overview"),
    h("a", { href: `#/?namespace=${namespace}` }, namespace),
    h("a", { href: `#/?namespace=${namespace}&kind=${kind}` }, kinds[kind].many),
  );
}

/** @param {string} time */
export function when(time) {
  return h("time", { datetime: time, title: format.moment(time) }, format.relative(time));
}

/**
 * @param {string} title
 * @param {Child} aside shown across from the title
 * @param {Child[]} content
 */
export function card(title, aside, ...content) {
  const head = h("header", {}, h("h2", {}, title), h("div.aside", {}, aside));
  return h("section.card", { key: title, "aria-label": title }, head, content);
}

/**
 * @param {Health} tone
 * @param {Child[]} content
 */
export function notice(tone, ...content) {
  return h(
    "div.notice",
    { "data-tone": tone },
    icon(tone === "stuck" || tone === "failed" ? "warning" : "info"),
    h("div", {}, content),
  );
}

/**
 * An empty state: what is shown when there is no content.
 * @param {IconName} picture
 * @param {string} title
 * @param {Child[]} help
 */
export function blank(picture, title, ...help) {
  return h("div.blank", {}, icon(picture), h("h2", {}, title), help);
}

export function loading() {
  return h("div.blank", { role: "status" }, h("div.spinner"), h("p", {}, "Loading…"));
}

/**
 * @template {object} T
 * @param {string[]} headings one that starts with ">" is of a column of numbers
 * @param {T[]} items a row stays with its item's name, and so does the focus
 * @param {(item: T) => Child[]} cells
 */
export function table(headings, items, cells) {
  const styles = headings.map((text) => (text.startsWith(">") ? ".figure" : ""));
  const labels = headings.map((text) => text.replace(">", ""));
  const head = labels.map((label, i) => h(`th${styles[i]}`, { scope: "col" }, label));
  const body = items.map((item) => {
    const row = cells(item).map((cell, i) => h(`td${styles[i]}`, { "data-label": labels[i] }, cell));
    return h("tr", { key: "name" in item && String(item.name) }, row);
  });
  return h("div.scrolls", {}, h("table", {}, h("thead", {}, h("tr", {}, head)), h("tbody", {}, body)));
}

/**
 * Shows a list's content, or why there is none, and says if it is only a part.
 * @param {Listing<unknown>} list
 * @param {string} empty
 * @param {Child} content
 */
export function listing({ items, total, loaded, problem }, empty, content) {
  const part =
    total > items.length &&
    h("p.empty", {}, `These are the first ${format.number(items.length)} of ${format.number(total)}.`);
  const none = !problem && h("p.empty", {}, loaded ? empty : "Loading…");
  return [problem && notice("paused", withCodeSpans(problem)), items.length ? [content, part] : none];
}

/**
 * A bar for a number that is also shown beside it.
 * @param {number} part
 * @param {number} whole
 * @param {Health | "accent"} tone
 */
export function meter(part, whole, tone) {
  const width = `${whole ? Math.min(100, (100 * part) / whole) : 0}%`;
  return h("span.meter", { "data-tone": tone, "aria-hidden": true }, h("span", { style: { width } }));
}

/**
 * A button or link. With a refusal it does nothing, but can still be reached to read why.
 * @param {object} options
 * @param {string} options.label
 * @param {string} [options.key] shared by buttons that take each other's place, and so each other's focus
 * @param {IconName} [options.icon]
 * @param {string} [options.style]
 * @param {string} [options.refusal]
 * @param {string} [options.href]
 * @param {() => void} [options.press]
 */
export function button({ label, key = label, icon: picture, style = "plain", refusal, href, press }) {
  const content = [picture && icon(picture), label];
  if (refusal) {
    const properties = { type: "button", "aria-disabled": true, "aria-description": refusal };
    const tip = h("span.tip", { role: "tooltip" }, refusal);
    return h("span.refused", { key }, h(`button.button.${style}`, properties, content), tip);
  }
  /** @param {MouseEvent} event the second of a double click may land on the opposite action */
  const onclick = (event) => event.detail < 2 && press?.();
  if (!href) return h(`button.button.${style}`, { key, type: "button", onclick }, content);
  const outside = href.startsWith("#") ? {} : { target: "_blank", rel: "noopener noreferrer" };
  return h(`a.button.${style}`, { key, href, ...outside }, content);
}

/**
 * @param {string} label
 * @param {string} value
 * @param {string[][]} options each is a value and its text
 * @param {(value: string) => void} change
 */
export function choice(label, value, options, change) {
  /** @param {{target: HTMLSelectElement}} event */
  const onchange = ({ target }) => change(target.value);
  const entries = options.map(([own, text]) => h("option", { key: own, value: own, selected: own === value }, text));
  return h("select.choice", { "aria-label": label, onchange }, entries);
}

/**
 * @param {string} label
 * @param {string} value
 * @param {(value: string) => void} change
 */
export function searchBox(label, value, change) {
  /** @param {{target: HTMLInputElement}} event */
  const oninput = ({ target }) => change(target.value);
  const input = h("input", {
    type: "search",
    "aria-label": label,
    placeholder: label,
    spellcheck: "false",
    value,
    oninput,
  });
  return h("label.search", {}, icon("search"), input, h("kbd", { "aria-hidden": true }, "/"));
}
