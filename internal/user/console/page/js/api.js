// Calls the console's server. Addresses are relative to the page's own.

/** Whether remora-server serves the page. The address of `kubectl ray console` begins with its secret. */
export const shared = location.pathname === "/";

/**
 * Gives the address of a call, a socket, a download or a dashboard. remora-server refuses one without the key that
 * the login has left in this origin's storage: its cookie also goes to the host's other ports.
 * @param {string} path
 */
export function authorized(path) {
  if (!shared) return path;
  const query = new URLSearchParams({ pageKey: localStorage.getItem("pageKey") ?? "" });
  return `${path}${path.includes("?") ? "&" : "?"}${query}`;
}

/**
 * @param {string} path
 * @param {object} body
 * @param {AbortSignal} [signal]
 * @returns {Promise<any>}
 */
async function send(path, body, signal) {
  let response, reply;
  try {
    const headers = { "Content-Type": "application/json" };
    response = await fetch(authorized(path), { method: "POST", headers, body: JSON.stringify(body), signal });
    reply = await response.json();
  } catch (cause) {
    const hint = shared ? "Try again shortly." : "Is kubectl ray console still running?";
    throw new Error(`The console does not answer. ${hint}`, { cause });
  }
  if (response.status === 401) checkLogin();
  if (!response.ok) throw new Error(reply.error ?? reply.message);
  return reply;
}

/** Who has logged in, once that is known. */
export const login = { user: "" };

/** Goes to the login, which leads back to this page, if the session has ended. */
export async function checkLogin() {
  if (!shared) return;
  const status = await send("login/status", {}).catch(() => undefined);
  if (status?.user) login.user = status.user;
  else if (status) location.replace(`login${location.hash}`);
}

export async function logOut() {
  await send("logout", {});
  localStorage.removeItem("pageKey");
  location.replace(`login${location.hash}`);
}

/**
 * @param {string} path
 * @param {object} body
 * @param {AbortSignal} [signal]
 * @returns {Promise<any>}
 * @throws {Error} with words for the user
 */
export function post(path, body, signal) {
  return send(`api/${path}`, body, signal);
}

/**
 * @typedef {object} Listener
 * @property {(message: any) => void} message is given parsed JSON, or an ArrayBuffer
 * @property {() => void} [opened] the stream begins, or begins again from its start
 * @property {() => void} [lost]
 */

const normalClosure = 1000;

/**
 * Listens to a stream until the signal or the server ends it, and reconnects if it breaks.
 * @param {string} path
 * @param {AbortSignal} signal
 * @param {Listener} listener
 */
export function listen(path, signal, listener, pause = 250) {
  if (signal.aborted) return;
  const url = new URL(authorized(`api/${path}`), location.href);
  url.protocol = url.protocol.replace("http", "ws");
  const socket = new WebSocket(url);
  const close = () => socket.close();
  signal.addEventListener("abort", close);
  socket.binaryType = "arraybuffer";
  socket.onopen = () => {
    pause = 250;
    listener.opened?.();
  };
  socket.onmessage = ({ data }) => listener.message(typeof data === "string" ? JSON.parse(data) : data);
  socket.onclose = ({ code }) => {
    signal.removeEventListener("abort", close);
    if (signal.aborted || code === normalClosure) return;
    listener.lost?.();
    checkLogin(); // A socket does not say why it was refused.
    setTimeout(() => listen(path, signal, listener, Math.min(2 * pause, 5000)), pause);
  };
}
