import { h } from "./dom.js";

// Strokes on a grid of 16 by 16.
const strokes = {
  cluster: "M6 2h4v4H6zM1.5 10h4v4h-4zM10.5 10h4v4h-4zM8 6v2M3.5 10V8h9v2",
  job: "M2 3h12v10H2zM4.5 6l2 2-2 2M8.5 10.2h3",
  service: "M8 2a6 6 0 100 12A6 6 0 008 2zM2 8h12M8 2c-3 3-3 9 0 12 3-3 3-9 0-12",
  cronjob: "M8 2a6 6 0 100 12A6 6 0 008 2zM8 4.8V8l2.2 1.5",
  pool: "M8 2l6 3-6 3-6-3zM2 8l6 3 6-3M2 11l6 3 6-3",
  history: "M2.5 8a5.5 5.5 0 101.7-4L2.5 5.7M2.5 2.5v3.2h3.2M8 5v3.2l2 1.3",
  usage: "M2 13.5h12M4 11V8M8 11V3M12 11V6",
  close: "M4.5 4.5l7 7M11.5 4.5l-7 7",
  search: "M7 2.5a4.5 4.5 0 100 9 4.5 4.5 0 000-9zM10.5 10.5L14 14",
  plus: "M8 3v10M3 8h10",
  outside: "M9 3h4v4M13 3L7.5 8.5M11.5 9.5V13H3V4.5h3.5",
  theme: "M13.5 9.5a5.8 5.8 0 01-7-7 5.8 5.8 0 107 7z",
  warning: "M8 2.2L14.5 13.5h-13zM8 6.5v3.2M8 11.6v.1",
  info: "M8 2a6 6 0 100 12A6 6 0 008 2zM8 7.5V11M8 5.2v.1",
  lock: "M3.5 7.5h9V14h-9zM5.5 7.5V5a2.5 2.5 0 015 0v2.5",
  check: "M3.5 8.5l3 3 6-7",
  pause: "M5.5 3.5v9M10.5 3.5v9",
  play: "M4.5 3l8 5-8 5z",
  stop: "M4 4h8v8H4z",
  again: "M13 8a5 5 0 11-1.6-3.7L13 6M13 2.5V6H9.5",
  trash: "M2.5 4.5h11M6 4.5v-2h4v2M4 4.5l.6 9h6.8l.6-9",
  scale: "M5 6l3-3 3 3M5 10l3 3 3-3",
  copy: "M5.5 5.5h8v8h-8zM2.5 10.5v-8h8",
  download: "M8 2.5v8M4.5 7L8 10.5 11.5 7M3 13.5h10",
  down: "M8 3v10M4 9l4 4 4-4",
  up: "M8 13V3M4 7l4-4 4 4",
};

/** @typedef {keyof typeof strokes} IconName */

/** @param {IconName} name */
export function icon(name) {
  return h("svg.icon", { viewBox: "0 0 16 16", "aria-hidden": true }, h("path", { d: strokes[name] }));
}
