// A pool's clusters, and the jobs that wait for one.

import { h } from "../dom.js";
import * as format from "../format.js";
import { badge, card, link, listing, table } from "../widgets.js";

/** @import {PoolDetail} from "../types.js" */

/** @param {PoolDetail} pool */
export function poolCards({ clusters, queue }) {
  const own = table(["Cluster", "State", "Claimed by", "Resources", ">Age"], clusters.items, (cluster) => [
    [link(cluster), cluster.cause && h("small.trouble", { "data-tone": cluster.health }, cluster.cause)],
    badge(cluster),
    cluster.owner?.kind === "job" ? link(cluster.owner) : h("span.none", {}, "–"),
    format.resources(cluster),
    format.age(cluster.created),
  ]);
  const waiting = table(["Job", "Submitted by", ">Place", ">Priority", ">Age"], queue.items, (job) => [
    link(job),
    job.submittedBy ?? h("span.none", {}, "–"),
    job.place,
    job.priority ?? "0",
    format.age(job.created),
  ]);
  return [
    card("Clusters", "Unclaimed first", listing(clusters, "It has no clusters now.", own)),
    card("Queue", "Next first", listing(queue, "No job is waiting.", waiting)),
  ];
}
