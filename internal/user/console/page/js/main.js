// Opens the page that the address names, and draws it again whenever anything may have changed.

import { shared } from "./api.js";
import { draw, h, oncePerFrame } from "./dom.js";
import { fleet } from "./fleet.js";
import { createPage } from "./pages/create.js";
import { dashboardPage } from "./pages/dashboard.js";
import { detailPage } from "./pages/detail.js";
import { overviewPage } from "./pages/overview.js";
import { runPage } from "./pages/run.js";
import { usagePage } from "./pages/usage.js";
import { kinds, route } from "./routes.js";
import { shell } from "./shell.js";
import { blank, button } from "./widgets.js";

/** @import {Kind, Page, Visit} from "./types.js" */

const top = /** @type {HTMLElement} */ (document.getElementById("shell"));
const main = /** @type {HTMLElement} */ (document.getElementById("page"));

/** @type {{path: string, page: Page, leave: AbortController} | undefined} */
let current;

const repaint = oncePerFrame(() => {
  draw(top, shell());
  if (!current) return;
  draw(main, h("div.page", { key: current.path }, current.page.view()));
  showTitle(current.page);
});

/** @param {Page} page */
function showTitle({ title }) {
  const text = `${title} · Remora`;
  if (document.title !== text) document.title = text;
}

/**
 * @param {string} path
 * @param {Visit} visit
 * @returns {Page}
 */
function open(path, visit) {
  const [kind, ...rest] = path.split("/");
  if (!path) return overviewPage(visit);
  if (path === "usage") return usagePage(visit);
  if (path === "new/job" || path === "new/cluster") return createPage(path === "new/job" ? "job" : "cluster", visit);
  if (kind === "dashboard" && shared && /^[-0-9a-f]+$/.test(rest[0])) return dashboardPage(rest[0], rest[1]);
  const named = rest.length === 2 && rest.every((part) => /^[a-z0-9][-a-z0-9.]*$/.test(part));
  if (kind === "run" && named) return runPage(rest[0], rest[1], visit);
  if (Object.hasOwn(kinds, kind) && named) {
    return detailPage({ kind: /** @type {Kind} */ (kind), namespace: rest[0], name: rest[1] }, visit);
  }
  const view = () => blank("search", "There is no such page", button({ label: "Go to the overview", href: "#/" }));
  return { title: "No such page", view };
}

function navigate() {
  const { path } = route();
  if (path !== current?.path) {
    if (current) main.focus({ preventScroll: true });
    current?.leave.abort();
    const leave = new AbortController();
    current = { path, leave, page: open(path, { signal: leave.signal, repaint }) };
    showTitle(current.page);
    main.scrollTop = 0;
  }
  repaint();
}

addEventListener("hashchange", navigate);
addEventListener("keydown", (event) => {
  const search = main.querySelector("input[type=search]");
  const typing = event.target instanceof Element && event.target.closest("input, textarea, dialog");
  if (event.key === "/" && !typing && search instanceof HTMLInputElement) {
    event.preventDefault();
    search.select();
  }
});
fleet.addEventListener("change", repaint);
setInterval(repaint, 1000); // Keeps the ages current.
fleet.connect();
navigate();
