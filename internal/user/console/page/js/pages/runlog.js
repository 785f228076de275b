// A run's log, with the choice of its file.

import { h } from "../dom.js";
import * as format from "../format.js";
import { LogViewer } from "../log.js";
import { Remote } from "../remote.js";
import { route, setQuery } from "../routes.js";
import { card, choice } from "../widgets.js";

/** @import {LogFile, RunAttempt, RunDetail, Visit} from "../types.js" */

/**
 * @param {string} path
 * @param {Visit} visit
 */
export function runLog(path, visit) {
  /** @type {Remote<LogFile[]>} */
  const remote = new Remote(`${path}/files`, visit);
  /** @type {{key: string, viewer: LogViewer} | undefined} */
  let open;

  /** @param {string} file */
  function pick(file) {
    setQuery({ file, line: "" });
    visit.repaint();
  }

  /**
   * @param {RunDetail} run
   * @param {RunAttempt} attempt
   * @param {number} maxAge
   */
  return ({ row }, attempt, maxAge) => {
    const { query } = route();
    const files = remote.get({ attempt: attempt.number }, maxAge) ?? [];
    const hasDriver = row.kind === "job";
    // No path stands for the driver's log, which can then be read before the files are listed.
    const file = query.get("file") ?? (hasDriver ? "" : firstChoice(files, attempt));
    if (!file && !hasDriver) {
      const none = remote.show(() => h("p.empty", {}, "No log was recorded."));
      return card("Log", undefined, none);
    }

    const line = Number(query.get("line")) || undefined;
    const source = `${path}/log?${new URLSearchParams({ attempt: String(attempt.number), file })}`;
    const key = `${source} ${line}`;
    if (open?.key !== key) {
      open?.viewer.close();
      const name = `${row.name}-${attempt.number}${file && `-${file.split("/").at(-1)}`}`.replace(/\.log$/, "");
      const whole = "Download the logs to get all of it.";
      open = { key, viewer: new LogViewer({ path: source, name, whole, line }, visit) };
    }

    const driver = hasDriver ? files.find((each) => each.driver) : undefined;
    const options = files
      .filter((each) => each !== driver)
      .map((each) => [each.path, `${each.path} (${format.bytes(each.size)})`]);
    if (hasDriver) options.unshift(["", `The driver's log${driver ? ` (${format.bytes(driver.size)})` : ""}`]);
    const chosen = file === driver?.path ? "" : file;
    if (!options.some(([value]) => value === chosen)) options.push([chosen, chosen]);
    const unlisted = remote.problem && h("small", { title: remote.problem }, "Other files cannot be listed");
    return open.viewer.view(attempt, [unlisted, choice("Log file", chosen, options, pick)]);
  };
}

/**
 * A cluster or a service has no driver of its own.
 * @param {LogFile[]} files
 * @param {RunAttempt} attempt
 */
function firstChoice(files, { seen }) {
  const submitted = files.find((file) => file.path === seen.submissions?.[0].log);
  return (submitted ?? files.find((file) => file.size > 0) ?? files.at(0))?.path ?? "";
}
