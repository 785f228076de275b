// What Ray told of an attempt's tasks, actors and nodes.

import { h } from "../dom.js";
import * as format from "../format.js";
import { visible } from "../logtext.js";
import { taskPlot } from "../plot.js";
import { Remote } from "../remote.js";
import { badge, card, notice, table, withCodeSpans } from "../widgets.js";

/** @import {Counts, RunAttempt, Tasks, Visit} from "../types.js" */

/**
 * @param {string} path
 * @param {Visit} visit
 */
export function tasksTab(path, visit) {
  /** @type {Remote<Tasks[]>} */
  const remote = new Remote(`${path}/tasks`, visit);
  /**
   * @param {RunAttempt} attempt
   * @param {number} maxAge
   */
  return ({ number }, maxAge) => {
    const tasks = remote.get({ attempt: number }, maxAge)?.find(({ attempt }) => attempt === number);
    if (!tasks) return card("Tasks", undefined, remote.show(noTasks));
    return [
      remote.failure(),
      tasks.notes?.map((note) => notice("paused", withCodeSpans(note))),
      overTime(tasks),
      functions(tasks),
      failures(tasks),
      actors(tasks),
      lostNodes(tasks),
    ];
  };
}

function noTasks() {
  return h("p.empty", {}, "No task was recorded.");
}

/** @param {Counts} counts */
function sum({ finished, failed, cutOff, unfinished }) {
  return finished + failed + cutOff + unfinished;
}

/** @param {Tasks} tasks */
function overTime({ total, timeline }) {
  const { finished, failed, cutOff, unfinished } = total;
  const parts = Object.entries({ finished, failed, "cut off": cutOff, "not ended yet": unfinished })
    .filter(([, count]) => count)
    .map(([what, count]) => `${format.number(count)} ${what}`);
  if (!parts.length) return card("Tasks", undefined, noTasks());
  const plot = timeline?.running?.length ? taskPlot(timeline) : h("p.empty", {}, "No task is known to have run.");
  return card("Tasks", `${format.count(sum(total), "task")}: ${parts.join(", ")}`, plot);
}

/** @param {Tasks} tasks */
function functions({ functions: all = [] }) {
  const headings = ["Function", ">Tasks", ">Finished", ">Failed", ">Mean", ">Longest", ">Total time"];
  const content = table(headings, all, (own) => [
    [
      h("span.identifier", {}, own.name),
      own.cutOff > 0 &&
        h("small", {}, `${format.count(own.cutOff, "task")} cut off: not ended when the job or its cluster did`),
      own.unfinished > 0 && h("small", {}, `${format.count(own.unfinished, "task")} still waiting or running`),
    ],
    format.number(sum(own)),
    format.number(own.finished),
    own.failed ? h("b.trouble", { "data-tone": "failed" }, format.number(own.failed)) : "0",
    ...[own.meanSeconds, own.maxSeconds, own.totalSeconds].map((time) =>
      own.finished + own.failed ? format.seconds(time) : "–",
    ),
  ]);
  return all.length > 0 && card("Functions", "Each try counts as a task", content);
}

/** @param {string} text */
function withoutColours(text) {
  return text.split("\n").map(visible).join("\n");
}

/** @param {Tasks} tasks */
function failures({ failures: all = [], total }) {
  const entries = all.map(({ function: name, task, try: retries, time, type, exception }) =>
    h(
      "li",
      { key: `${task} ${retries}` },
      h(
        "div.attempt",
        {},
        h("strong.identifier", {}, name),
        type && badge({ state: type, health: "failed" }),
        h("small", { title: `Task ${task}` }, retries > 0 && `Retry ${retries} · `, time && format.moment(time)),
      ),
      exception && h("pre", {}, withoutColours(exception)),
    ),
  );
  const part = total.failed > all.length && `${format.number(all.length)} of ${format.number(total.failed)}, `;
  return all.length > 0 && card("Failed tasks", [part, "earliest first"], h("ol.timeline", {}, entries));
}

/** @param {string} state one of Ray's, as in CUT_OFF */
function inWords(state) {
  return state.slice(0, 1) + state.slice(1).toLowerCase().replaceAll("_", " ");
}

/** @param {Tasks} tasks */
function actors({ actors: all = [], actorCount = 0 }) {
  const content = table(["Actor", "State", "Cause", ">Restarts"], all, (actor) => [
    [h("span.identifier", { title: actor.id }, actor.class), actor.name && h("small", {}, actor.name)],
    actor.failed
      ? badge({ state: "Failed", health: "failed" })
      : badge({ state: inWords(actor.state), health: actor.state === "ALIVE" ? "healthy" : "paused" }),
    actor.cause && h("span.message", {}, withoutColours(actor.cause)),
    actor.restarts ?? 0,
  ]);
  const part = actorCount > all.length && `${format.number(all.length)} of ${format.number(actorCount)}, `;
  return all.length > 0 && card("Actors", [part, "failed ones first"], content);
}

/** @param {Tasks} tasks */
function lostNodes({ nodes = [] }) {
  const lost = nodes.filter(({ state, cause }) => state === "DEAD" && cause);
  const content = table(["Node", "Cause"], lost, ({ id, pod, cause }) => [
    h("span.identifier", { title: id }, pod ?? id),
    h("span.message", {}, cause),
  ]);
  return (
    lost.length > 0 && card("Lost nodes", `${format.number(lost.length)} of ${format.number(nodes.length)}`, content)
  );
}
