// The form for a new job or cluster. The server builds the object, for the preview and for real.

import { login, post, shared as sharedConsole } from "../api.js";
import { h } from "../dom.js";
import { fleet } from "../fleet.js";
import { toast } from "../overlays.js";
import { addressOf, route } from "../routes.js";
import { button, card, loading, notice } from "../widgets.js";
import { yamlCard } from "../yaml.js";

/** @import {Child} from "../dom.js" */
/** @import {Kind, Page, Session, Visit} from "../types.js" */
/** @typedef {{yaml: string, problem?: string, refusal?: string, notes?: string[]}} Preview */
/** @typedef {Record<string, string | boolean>} Values */

const typingPause = 150;

/**
 * What was typed and neither created nor cancelled. It is not stored, as it may hold secrets.
 * @type {{job: Values, cluster: Values}}
 */
const drafts = { job: {}, cluster: {} };

/**
 * @param {"job" | "cluster"} kind
 * @param {Visit} visit
 * @returns {Page}
 */
export function createPage(kind, { signal, repaint }) {
  const filtered = route().query.get("namespace");
  /** @type {Values | undefined} */
  let values;
  /** @type {Preview} */
  let preview = { yaml: "" };
  let failure = "";
  let edits = 0;
  let creating = false;

  async function refresh() {
    const edit = ++edits;
    await new Promise((resolve) => setTimeout(resolve, typingPause));
    if (edit !== edits) return;
    const next = await post(`preview/${kind}`, values ?? {}).catch((error) => ({ yaml: "", problem: error.message }));
    if (edit === edits) preview = next;
    // The right may be granted meanwhile.
    if (next.refusal) setTimeout(() => edit === edits && !signal.aborted && refresh(), 5000);
    repaint();
  }

  /** @param {{target: HTMLInputElement}} event */
  function oninput({ target }) {
    drafts[kind][target.name] = target.type === "checkbox" ? target.checked : target.value;
    values = { ...values, ...drafts[kind] };
    failure = "";
    repaint();
    refresh();
  }

  /** @param {SubmitEvent} event */
  async function onsubmit(event) {
    event.preventDefault();
    if (creating || preview.refusal) return;
    creating = true;
    repaint();
    try {
      const created = await post(`create/${kind}`, values ?? {});
      drafts[kind] = {};
      toast("healthy", `Created ${created.name}.`);
      if (!signal.aborted) location.hash = addressOf(created);
    } catch (error) {
      failure = /** @type {Error} */ (error).message;
      creating = false;
      repaint();
    }
  }

  function cancel() {
    drafts[kind] = {};
    location.hash = filtered ? `#/?${new URLSearchParams({ namespace: filtered })}` : "#/";
  }

  function view() {
    if (!fleet.session || (sharedConsole && !values && !filtered && !fleet.loaded)) return loading();
    if (!values) {
      values = { namespace: filtered || defaultNamespace(fleet.session), ...drafts[kind] };
      refresh();
    }
    const { yaml, problem, refusal, notes } = preview;
    const label = `Create the ${kind}`;
    const submit = refusal
      ? button({ label, style: "primary", refusal })
      : h("button.button.primary", { "aria-busy": creating }, label);
    const filledIn = values.name && (kind === "cluster" || values.entrypoint);
    const error = failure || (filledIn && problem);
    const alert = h(
      "div.alert",
      { role: "alert" },
      error && notice("failed", error),
      refusal && notice("paused", refusal),
      !error && notes?.map((note) => notice("busy", note)),
    );
    const footer = h("footer", {}, alert, button({ label: "Cancel", press: cancel }), submit);
    const form = h(
      "form.stack",
      { oninput, onsubmit, autocomplete: "off" },
      sections(kind, values, fleet.session),
      footer,
    );
    const hint = filledIn
      ? "The YAML appears once the form is valid."
      : `Give it a name${kind === "job" ? " and a command" : ""} to see the YAML.`;
    const shown = yaml ? yamlCard("Preview", yaml) : card("Preview", undefined, h("p.empty", {}, hint));
    return h("div.create", {}, h("h1", {}, `New ${kind}`), form, shown);
  }

  return { title: `New ${kind}`, view };
}

/**
 * The shared console has no kubeconfig to go by. It takes the namespace of the user's newest job, or else of
 * the newest object that they see.
 * @param {Session} session
 */
function defaultNamespace({ namespace }) {
  const rows = sharedConsole ? [...fleet.rows.values()] : [];
  rows.sort((a, b) => Date.parse(b.created) - Date.parse(a.created));
  return (rows.find((row) => row.submittedBy === login.user) ?? rows[0])?.namespace ?? namespace;
}

/** @param {Values} values */
function tokenChoice(values) {
  const choices = [
    h("option", { value: "" }, "As the operator is set"),
    h("option", { value: "true" }, "Required"),
    h("option", { value: "false" }, "None: open to every pod"),
  ];
  return h("label.field", {}, "Token", h("select", { name: "tokenAuth", value: values.tokenAuth ?? "" }, choices));
}

/**
 * @param {"job" | "cluster"} kind
 * @param {Values} values
 * @param {Session} session
 */
function sections(kind, values, { defaults }) {
  /** @type {(name: string, label: string, properties?: Record<string, string | number | boolean>, tag?: string) => Child} */
  const field = (name, label, properties = {}, tag = "input") =>
    h(
      "label.field",
      { key: name },
      label,
      h(tag, { name, spellcheck: "false", value: values[name] ?? "", ...properties }),
    );
  /** @type {(name: string, label: string, help: string) => Child} */
  const option = (name, label, help) =>
    h(
      "label.option",
      { key: name },
      h("input", { name, type: "checkbox", checked: Boolean(values[name]) }),
      label,
      h("small", {}, help),
    );
  /** @type {(...fields: Child[]) => Child} */
  const row = (...fields) => h("div.fields", {}, fields);
  /** @type {(title: string, ...content: Child[]) => Child} */
  const section = (title, ...content) => card(title, undefined, h("div.body", {}, content));
  /** @param {string} id @param {string[]} choices */
  const suggestions = (id, choices) =>
    h(
      "datalist",
      { id },
      [...new Set(choices)].slice(0, 200).map((value) => h("option", { value })),
    );
  /** @param {string} node */
  const sizes = (node) =>
    row(
      field(`${node}CPU`, "CPUs", { placeholder: defaults.cpu }),
      field(`${node}Memory`, "Memory", { placeholder: defaults.memory }),
      field(`${node}GPU`, "GPUs", { placeholder: "0" }),
    );

  const known = [...fleet.rows.values()];
  const names = [
    row(
      field("name", "Name", { required: true }),
      field("namespace", "Namespace", { required: true, list: "namespaces" }),
    ),
    suggestions(
      "namespaces",
      known.map((other) => other.namespace),
    ),
  ];
  /** @param {Kind} wanted */
  const named = (wanted) =>
    known
      .filter((other) => other.kind === wanted && other.namespace === values.namespace && !other.owner)
      .map((other) => other.name);
  /** @type {(name: string, label: string, placeholder: string) => Child} */
  const lines = (name, label, placeholder) => field(name, label, { placeholder, rows: 2 }, "textarea");
  const count = { type: "number", min: 0 };
  const [pooled, shared] = [values.pool, values.existingCluster].map((name) => Boolean(String(name ?? "").trim()));
  const job = [
    field("entrypoint", "Command", { required: true, placeholder: "python train.py --epochs 10", rows: 2 }, "textarea"),
    row(
      field("pool", "Take a cluster from a pool", { placeholder: "No, start one", list: "pools" }),
      field("existingCluster", "Run on an existing cluster", { placeholder: "No, on its own", list: "clusters" }),
    ),
    suggestions("pools", named("pool")),
    suggestions("clusters", named("cluster")),
    row(
      !shared && field("retries", "Retries", { ...count, placeholder: "0" }),
      field("deadline", "Deadline", { placeholder: "None, or such as 12h" }),
      pooled && field("priority", "Priority", { type: "number", placeholder: "0" }),
    ),
    !shared && option("keepCluster", "Keep the cluster", "It goes on holding its resources after the job has ended."),
  ];
  const secrets = lines("secrets", "Secrets, as variables", "SECRET\nVARIABLE=SECRET/KEY");
  const environment = [
    row(lines("variables", "Variables", "SEED=1"), secrets),
    lines("pip", "Pip packages", "torch==2.9.0"),
    lines("runtimeEnv", "Runtime environment, as YAML that the RayJob shows", "working_dir: s3://bucket/code.zip"),
  ];
  const first =
    kind === "job" ? [section("Job", names, job), section("Environment", environment)] : section("Cluster", names);
  if (pooled || shared) return first;

  const bounds = [
    field("minWorkers", "Minimum", { ...count, placeholder: "0" }),
    field("maxWorkers", "Maximum", { ...count, placeholder: "No limit" }),
  ];
  return [
    first,
    section(
      "Ray",
      row(
        field("rayVersion", "Version", { placeholder: values.image ? "The image's" : defaults.rayVersion }),
        field("image", "Image", {
          placeholder: defaults.image.replace(defaults.rayVersion, String(values.rayVersion || defaults.rayVersion)),
        }),
      ),
      row(tokenChoice(values), field("runAsUser", "User ID", { ...count, placeholder: "The image's" })),
    ),
    section("Head", sizes("head")),
    section(
      "Workers",
      sizes("worker"),
      option("autoscale", "Autoscale", "Ray adds and removes workers as the work demands."),
      row(field("workers", "Workers", { ...count, placeholder: "1" }), Boolean(values.autoscale) && bounds),
    ),
    section(
      "Pods",
      row(
        lines("volumes", "Volumes", "CLAIM:/PATH\nCLAIM:/PATH:ro"),
        lines("tolerations", "Tolerations", "KEY=VALUE:EFFECT"),
      ),
      row(lines("imagePullSecrets", "Image pull secrets", "SECRET"), kind === "cluster" && secrets),
      field("queue", "Kueue queue", { placeholder: "None" }),
    ),
  ];
}
