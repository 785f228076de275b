import { h } from "./dom.js";
import { toast } from "./overlays.js";
import { button, card } from "./widgets.js";

/**
 * Shows YAML with its keys in colour, and a button that copies it.
 * @param {string} title
 * @param {string} yaml
 */
export function yamlCard(title, yaml) {
  const copy = () =>
    navigator.clipboard.writeText(yaml).then(
      () => toast("healthy", "Copied the YAML."),
      () => toast("failed", "The browser did not allow copying. Select the text instead."),
    );
  // Splitting on a group leaves the keys at the odd places.
  const parts = yaml
    .split(/(?<=^[ -]{0,80})([\w./][\w./-]*)(?=:(?: |$))/m)
    .map((part, i) => (i % 2 ? h("span.key", {}, part) : part));
  return card(title, button({ label: "Copy", icon: "copy", press: copy }), h("pre.yaml", { tabindex: 0 }, parts));
}
