// A cluster's groups, rollout and pods.

import { h } from "../dom.js";
import * as format from "../format.js";
import { scaleButton } from "../scale.js";
import { badge, card, listing, meter, table } from "../widgets.js";

/** @import {ClusterDetail, Detail, Group, Listing, Pod, Rollout} from "../types.js" */

/**
 * @param {Detail} detail
 * @param {ClusterDetail} cluster
 */
export function clusterCards(detail, { groups, autoscaled, rollout, pods }) {
  const content = table(["Group", "Ready pods", "Bounds", "Each pod", ">"], groups, (group) => [
    [h("strong", {}, group.name), h("small", {}, changes(group))],
    readiness(group),
    group.head ? "" : bounds(group),
    format.resources(group.each) || h("span.none", {}, "No requests"),
    !group.head && scaleButton(detail, group),
  ]);
  const groupsCard = card("Groups", autoscaled && "Autoscaled", content);
  return [groupsCard, rolloutCard(rollout), podsCard(pods)];
}

/** @param {Group} group */
function changes({ outdated, draining }) {
  return [outdated && `${outdated} outdated`, draining && `${draining} draining`].filter(Boolean).join(", ");
}

/** @param {Group} group */
function readiness({ ready, desired }) {
  return h("span.progress", {}, meter(ready, desired, ready < desired ? "busy" : "healthy"), `${ready} of ${desired}`);
}

/** @param {Group} group */
function bounds({ min, max }) {
  return max === undefined ? `${format.number(min)} or more` : `${format.number(min)} to ${format.number(max)}`;
}

/** @param {Rollout} rollout */
function rolloutCard(rollout) {
  const { strategy, message, pods, outdated, health } = rollout;
  const current = Math.max(0, pods - outdated);
  const progress =
    outdated > 0 && h("span.progress", {}, meter(current, pods, health), `${current} of ${pods} up to date`);
  return card(
    "Rollout",
    [`Strategy: ${strategy}`, badge(rollout)],
    h("div.body", {}, progress, h("p.message.sentence", {}, message)),
  );
}

/** @param {Listing<Pod>} pods */
function podsCard(pods) {
  const content = table(["Pod", "State", "Node", ">Restarts", ">Age"], pods.items, (pod) => [
    [h("span.identifier", {}, pod.name), pod.trouble && h("small.trouble", { "data-tone": pod.health }, pod.trouble)],
    badge(pod),
    pod.node ? h("span.identifier", {}, pod.node) : h("span.none", {}, "–"),
    pod.restarts,
    format.age(pod.created),
  ]);

  return card(
    "Pods",
    pods.total > 0 && format.count(pods.total, "pod"),
    listing(pods, "This cluster has no pods now.", content),
  );
}
