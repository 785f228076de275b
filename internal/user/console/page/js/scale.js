// The dialog that scales a worker group.

import { send } from "./actions.js";
import { h } from "./dom.js";
import * as format from "./format.js";
import { openDialog, toast } from "./overlays.js";
import { button, notice } from "./widgets.js";

/** @import {Detail, Group} from "./types.js" */

const noLimit = 2 ** 31 - 1;
const labels = { replicas: "Replicas", min: "Minimum", max: "Maximum" };
const names = /** @type {(keyof typeof labels)[]} */ (Object.keys(labels));

/**
 * What was not edited is not sent, so that it cannot undo what the autoscaler did meanwhile.
 * @param {Group} group
 * @param {FormData} form
 * @returns {{replicas?: number, min?: number, max?: number}}
 */
function edits(group, form) {
  const edited = names.filter((name) => form.get(name) !== String(group[name] ?? ""));
  return Object.fromEntries(edited.map((name) => [name, Number(form.get(name) || (name === "max" ? noLimit : 0))]));
}

/**
 * Replicas that were left alone follow the bounds.
 * @param {Group} group
 * @param {FormData} form
 */
function describeEdit(group, form) {
  const { replicas, min = group.min, max = group.max ?? noLimit } = edits(group, form);
  const next = Math.min(Math.max(group.replicas, min), max);
  if (replicas !== undefined || min > max || next === group.replicas) return undefined;
  const [verb, bound] = next > group.replicas ? ["rise", labels.min] : ["fall", labels.max];
  return notice("busy", `Replicas will ${verb} from ${group.replicas} to ${format.number(next)}, the ${bound}.`);
}

/**
 * @param {Detail} detail
 * @param {Group} group
 */
export function scaleButton({ row, actions: buttons, cluster }, group) {
  const fields = names.map((name) => {
    const limits = { min: 0, max: noLimit, required: name !== "max" };
    const placeholder = name === "max" && "No limit";
    const input = h("input", { name, type: "number", placeholder, value: group[name], ...limits });
    return h("label.field", {}, labels[name], input);
  });
  const autoscaled =
    cluster?.autoscaled && notice("paused", "Ray's autoscaler sets the replicas. To steer it, change the bounds.");
  const requeues =
    cluster?.requeues &&
    notice("stuck", "If the replicas change, Kueue suspends the cluster and queues it again. What runs on it ends.");

  /** @param {FormData} form */
  async function run(form) {
    const size = edits(group, form);
    if (!Object.keys(size).length) return;
    await send("scale", row, { group: group.name, ...size });
    toast("healthy", `Scaled ${group.name}.`);
  }

  const press = () =>
    openDialog({
      title: `Scale ${group.name}`,
      content: [h("div.fields", {}, fields), autoscaled, requeues],
      describeEdit: (form) => describeEdit(group, form),
      verb: "Scale",
      run,
    });
  const refusal = buttons.find(({ name }) => name === "scale")?.refusal;
  return button({ label: "Scale", icon: "scale", refusal, press });
}
