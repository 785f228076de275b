// The bar at the top of every page, and the banners below it.

import { account } from "./account.js";
import { shared } from "./api.js";
import { h } from "./dom.js";
import { fleet } from "./fleet.js";
import { icon } from "./icons.js";
import { formAddress, route } from "./routes.js";
import { button, notice, withCodeSpans } from "./widgets.js";

const root = document.documentElement;
root.dataset.theme = localStorage.getItem("theme") ?? "";

function switchTheme() {
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  const theme = (root.dataset.theme || system) === "dark" ? "light" : "dark";
  root.dataset.theme = theme === system ? "" : theme;
  localStorage.setItem("theme", root.dataset.theme);
}

function connection() {
  if (fleet.lost || fleet.problems.some((problem) => problem.stale)) return { tone: "failed", text: "Disconnected" };
  return fleet.loaded ? { tone: "healthy", text: "Live" } : { tone: "busy", text: "Connecting" };
}

function banners() {
  if (!fleet.lost) {
    // Only the overview says which rows it lacks.
    const problems = fleet.problems.filter((problem) => problem.stale || !route().path);
    return problems.map((problem) => notice(problem.stale ? "failed" : "paused", withCodeSpans(problem.message)));
  }
  return notice(
    "failed",
    h("strong", {}, "The console does not answer. "),
    "This page shows what it last knew, and keeps trying.",
    !shared && withCodeSpans(" If you ended `kubectl ray console`, run it again and open the new address."),
  );
}

export function shell() {
  const { session } = fleet;
  const { tone, text } = connection();
  const bar = h(
    "header.bar",
    {},
    h("a.brand", { href: "#/" }, h("img", { src: "icon.svg", alt: "" }), "Remora"),
    session &&
      h("span.context", {}, h("strong", {}, session.context), session.onlyNamespace && ` / ${session.namespace}`),
    h("span.connection", { "data-tone": tone, role: "status" }, text),
    button({ label: "Usage", icon: "usage", style: "quiet", href: "#/usage" }),
    h("button.button.quiet", { "aria-label": "Switch between light and dark", onclick: switchTheme }, icon("theme")),
    button({ label: "New cluster", icon: "plus", href: formAddress("cluster") }),
    button({ label: "New job", icon: "plus", style: "primary", href: formAddress("job") }),
    account(),
  );
  return [bar, h("div.banners", { role: "alert" }, banners())];
}
