// The jobs that a cron job has made.

import { h } from "../dom.js";
import { fleet } from "../fleet.js";
import * as format from "../format.js";
import { sorted } from "../selection.js";
import { badge, card, link, listing, table } from "../widgets.js";

/** @import {Ref} from "../types.js" */

/** @param {Ref} cronJob */
export function jobsCard({ kind, namespace, name }) {
  const own = [...fleet.rows.values()].filter(
    (row) => row.namespace === namespace && row.owner?.kind === kind && row.owner.name === name,
  );
  const items = sorted(own, "age").slice(0, 100);
  const rows = items.map((job) => [
    [link(job), job.cause && h("small.trouble", { "data-tone": job.health }, job.cause)],
    badge(job),
    format.age(job.created),
  ]);
  const jobs = { items, total: own.length, loaded: fleet.loaded };
  return card("Jobs", "Newest first", listing(jobs, "It has no jobs now.", table(["Job", "State", ">Age"], rows)));
}
