// Where a dashboard sends a browser that lacks its cookie. Only this origin has the key with which to open it.

import { authorized } from "../api.js";
import { blank } from "../widgets.js";

/** @import {Page} from "../types.js" */

/**
 * @param {string} uid the cluster's
 * @param {string} [fragment] the dashboard's own, encoded
 * @returns {Page}
 */
export function dashboardPage(uid, fragment = "") {
  const address = new URL(authorized(`dashboard/by/uid/${uid}`), location.href);
  address.hash = new URLSearchParams(`hash=${fragment}`).get("hash") ?? "";
  location.replace(address);
  return { title: "Ray dashboard", view: () => blank("outside", "Opening Ray's dashboard") };
}
