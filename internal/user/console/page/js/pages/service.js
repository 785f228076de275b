// A service's upgrade, traffic and applications.

import { h } from "../dom.js";
import { icon } from "../icons.js";
import { badge, card, link, meter, table } from "../widgets.js";

/** @import {ServiceDetail, Upgrade, ServiceCluster} from "../types.js" */

/** @param {ServiceDetail} service */
export function serviceCards({ active, pending, upgrade }) {
  if (!active || !pending || !upgrade) return applicationsCard("Applications", active ?? pending);
  return [
    upgradeCard(upgrade, active, pending),
    applicationsCard("Applications on the new cluster", pending),
    applicationsCard("Applications on the active cluster", active),
  ];
}

/**
 * @param {Upgrade} upgrade
 * @param {ServiceCluster} active
 * @param {ServiceCluster} pending
 */
function upgradeCard(upgrade, active, pending) {
  const steps = upgrade.steps.map((label, i) => {
    const done = i < upgrade.step;
    const properties = { "data-done": done, "aria-current": i === upgrade.step ? "step" : undefined };
    return h("li", properties, h("span.number", {}, done ? icon("check") : i + 1), label);
  });
  const sides = Object.entries({ Active: active, New: pending });
  const split = sides.map(
    ([side, { traffic }]) => traffic > 0 && h("span", { "data-side": side, style: { width: `${traffic}%` } }),
  );
  const legend = sides.map(([side, { cluster, traffic, capacity }]) =>
    h(
      "div",
      { "data-side": side },
      h("span", {}, h("b", {}, `${traffic}%`), " of traffic"),
      h("span", {}, `${side}: `, link(cluster)),
      capacity !== undefined && h("span.progress", {}, meter(capacity, 100, "paused"), `${capacity}% capacity`),
    ),
  );
  const content = [
    h("ol.steps", {}, steps),
    h("div.split", { "aria-hidden": true }, split),
    h("div.sides", {}, legend),
  ];
  return card("Upgrade", badge(upgrade), h("div.body", {}, content));
}

/**
 * @param {string} title
 * @param {ServiceCluster} [version]
 */
function applicationsCard(title, version) {
  if (!version) return card(title, undefined, h("p.empty", {}, "This service has no cluster now."));
  const rows = version.applications.flatMap((application) => [application, ...(application.deployments ?? [])]);
  const content = table(["Name", "State", "Message"], rows, (row) => [
    h(version.applications.includes(row) ? "strong" : "span.deployment", {}, row.name),
    badge(row),
    h("span.message", {}, row.message),
  ]);
  const none = h("p.empty", {}, "Ray has not reported any application yet.");
  return card(title, link(version.cluster), rows.length ? h("div.applications", {}, content) : none);
}
