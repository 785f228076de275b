// Logs in, and goes on to the console's page that the fragment names. Nothing else of the address is followed.

/** @param {string} id */
const element = (id) => /** @type {HTMLInputElement} */ (document.getElementById(id));

/**
 * @param {string} step
 * @param {object} body
 */
async function post(step, body = {}) {
  let response, reply;
  try {
    const query = new URLSearchParams({ pageKey: localStorage.getItem("pageKey") ?? "" });
    const headers = { "Content-Type": "application/json" };
    response = await fetch(`/login/${step}?${query}`, { method: "POST", headers, body: JSON.stringify(body) });
    reply = await response.json();
  } catch (cause) {
    throw new Error("the server does not answer", { cause });
  }
  if (!response.ok) throw new Error(reply.message);
  return reply;
}

/** @param {{message: string}} problem */
function show({ message }) {
  Object.assign(element("problem"), { hidden: false, textContent: `${message[0].toUpperCase()}${message.slice(1)}.` });
}

/** @param {{key: string}} [welcome] */
function enter(welcome) {
  if (welcome) localStorage.setItem("pageKey", welcome.key);
  location.replace(`/${location.hash}`);
}

async function paste() {
  enter(await post("token", { token: element("token").value.trim() }));
}

async function start() {
  const { url, flow } = await post("start");
  sessionStorage.setItem("login", JSON.stringify({ flow, route: location.hash }));
  location.assign(url);
}

async function finish() {
  const query = new URLSearchParams(location.search);
  const { flow, route = "" } = JSON.parse(sessionStorage.getItem("login") ?? "{}");
  sessionStorage.removeItem("login");
  history.replaceState(null, "", `/login${route}`);
  const error = query.get("error_description") ?? query.get("error");
  enter(await post("finish", { flow, state: query.get("state"), code: query.get("code"), error }));
}

async function offer() {
  const { user, refusal, origin } = await post("status");
  if (user) return enter();
  // The provider sends users back to one origin, whose storage must hold the flow.
  if (origin && origin !== location.origin) return location.replace(`${origin}/login${location.hash}`);
  if (!isSecureContext) throw new Error("a login takes HTTPS, or an address on localhost");
  if (refusal) show({ message: refusal });
  const form = element(origin ? "provider" : "paste");
  form.hidden = false;
  form.onsubmit = (event) => {
    event.preventDefault();
    (origin ? start() : paste()).catch(show);
  };
  /** @type {HTMLElement} */ (form.querySelector("input, button")).focus();
}

document.documentElement.dataset.theme = localStorage.getItem("theme") ?? "";
if (location.pathname === "/login") offer().catch(show);
else
  finish()
    .catch((problem) => {
      show(problem);
      return offer();
    })
    .catch(show);
