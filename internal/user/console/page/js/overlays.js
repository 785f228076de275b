// What appears over the page: dialogs and toasts.

import { draw, element, h } from "./dom.js";
import { icon } from "./icons.js";
import { button, notice } from "./widgets.js";

/** @import {Child} from "./dom.js" */

/**
 * Reports how something went. An error stays until it is dismissed.
 * @param {"healthy" | "failed"} tone
 * @param {string} text
 */
export function toast(tone, text) {
  const dismiss = tone === "failed" && button({ label: "Dismiss", press: () => node.remove() });
  const node = element(
    h("div.toast", { "data-tone": tone }, icon(tone === "failed" ? "warning" : "check"), text, dismiss),
  );
  document.getElementById("toasts")?.append(node);
  if (!dismiss) setTimeout(() => node.remove(), 5000);
}

/**
 * Asks before doing something. If that fails, the dialog stays and says why.
 * @param {object} question
 * @param {string} question.title
 * @param {Child} question.content
 * @param {Promise<Child>} [question.more] further content, without which the question cannot be answered
 * @param {(form: FormData) => Child} [question.describeEdit] says what the fields will do, after each edit
 * @param {string} question.verb
 * @param {boolean} [question.dangerous]
 * @param {(form: FormData) => Promise<void>} question.run
 */
export function openDialog({ title, content, more, describeEdit, verb, dangerous, run }) {
  const dialog = /** @type {HTMLDialogElement} */ (
    element(h("dialog", { "aria-label": title, onclose: () => dialog.remove() }))
  );
  let busy = Boolean(more);
  /** @type {Child} */
  let note = more && h("p.muted", {}, "Checking…");
  more?.then((rest) => {
    note = rest;
    busy = false;
    paint();
  });

  /** @param {{currentTarget: HTMLFormElement}} event */
  function oninput({ currentTarget }) {
    note = describeEdit?.(new FormData(currentTarget));
    paint();
  }

  /** @param {SubmitEvent & {target: HTMLFormElement}} event */
  async function onsubmit(event) {
    event.preventDefault();
    if (busy) return;
    busy = true;
    paint();
    try {
      await run(new FormData(event.target));
      dialog.close();
    } catch (error) {
      busy = false;
      const { message } = /** @type {Error} */ (error);
      if (dialog.open) paint(message);
      else toast("failed", message);
    }
  }

  function paint(problem = "") {
    // Cancel comes first, so that it has the focus unless the content has a field.
    const buttons = [
      button({ label: "Cancel", press: () => dialog.close() }),
      h(`button.button.${dangerous ? "danger" : "primary"}`, { "aria-busy": busy }, verb),
    ];
    const alert = h("div.stack", { role: "alert" }, note, problem && notice("failed", h("p.sentence", {}, problem)));
    draw(dialog, h("form", { oninput, onsubmit }, h("h2", {}, title), content, alert, h("footer", {}, buttons)));
  }

  paint();
  document.body.append(dialog);
  dialog.showModal();
}
