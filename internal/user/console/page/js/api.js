// Calls the console's server. Addresses are relative to the page's own, which holds the secret.

/**
 * @param {string} path
 * @param {object} body
 * @param {AbortSignal} [signal]
 * @returns {Promise<any>}
 * @throws {Error} with words for the user
 */
export async function post(path, body, signal) {
  let response, reply;
  try {
    const headers = { "Content-Type": "application/json" };
    response = await fetch(`api/${path}`, { method: "POST", headers, body: JSON.stringify(body), signal });
    reply = await response.json();
  } catch (cause) {
    throw new Error("The console does not answer. Is kubectl ray console still running?", { cause });
  }
  if (!response.ok) throw new Error(reply.error);
  return reply;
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
  const url = new URL(`api/${path}`, location.href);
  url.protocol = "ws:";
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
    setTimeout(() => listen(path, signal, listener, Math.min(2 * pause, 5000)), pause);
  };
}
