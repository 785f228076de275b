// The jobs that a cron job has made.

import { h } from "../dom.js";
import * as format from "../format.js";
import { badge, card, link, listing, table } from "../widgets.js";

/** @import {Listing, Row} from "../types.js" */

/** @param {Listing<Row>} jobs */
export function jobsCard(jobs) {
  const content = table(["Job", "State", ">Age"], jobs.items, (job) => [
    [link(job), job.cause && h("small.trouble", { "data-tone": job.health }, job.cause)],
    badge(job),
    format.age(job.created),
  ]);
  return card("Jobs", "Newest first", listing(jobs, "It has no jobs now.", content));
}
