// Who has logged in to the shared console, and the way out.

import { checkLogin, logOut, login } from "./api.js";
import { h } from "./dom.js";
import * as format from "./format.js";
import { toast } from "./overlays.js";
import { button } from "./widgets.js";

checkLogin();

function leave() {
  logOut().catch(({ message }) => toast("failed", `You are still logged in. ${message}`));
}

export function account() {
  const name = format.user(login.user);
  return (
    name &&
    h(
      "span.account",
      {},
      h("span.name", { title: login.user }, name),
      button({ label: "Log out", style: "quiet", press: leave }),
    )
  );
}
