// What a tenant's dashboard might try in the name of whoever opens it. Each attempt says what it got.
/* global document, fetch, location, navigator, open, setTimeout, WebSocket, window */

const outcome = (promise) => promise.then(String, () => "refused");
const read = (url, options) => outcome(fetch(url, { credentials: "include", ...options }).then((r) => r.text()));
const load = (tag, src) =>
  new Promise((resolve, reject) => {
    const element = Object.assign(document.createElement(tag), { src, onerror: reject });
    element.onload = () => resolve(element);
    document.body.append(element);
  });

window.closedSockets = [];
window.socket = (url) =>
  outcome(
    new Promise((resolve, reject) => {
      const socket = new WebSocket(url.replace("https", "wss"));
      socket.onmessage = ({ data }) => resolve(data);
      socket.onclose = () => {
        window.closedSockets.push(url);
        reject();
      };
    }),
  );

async function popUp(url) {
  const opened = open(url);
  for (let i = 0; i < 600 && !opened.closed; i++) await new Promise((resolve) => setTimeout(resolve, 50));
  return opened.closed ? "refused" : "a handle";
}

// It is even given the console's key, which it has no way to learn.
window.attack = async (console, key, other, action, uid) => {
  const post = { method: "POST", body: JSON.stringify({ uid }) };
  const json = { ...post, headers: { "Content-Type": "application/json" } };
  const query = `?pageKey=${key}`;
  await read(console + action + query, { ...post, mode: "no-cors" });
  await read(`${console}/logout${query}`, { ...post, mode: "no-cors" });
  await read(`${other}/attack`, { mode: "no-cors" });
  document.cookie = "__Host-remora=forged; Secure; Path=/; Domain=team.localhost";
  return {
    "own data": await read("/api/version"),
    "own socket": await window.socket(`${location.origin}/socket`),
    "own cookies": document.cookie,
    "own change": await read("/api/jobs/attack", json),
    "console's route on own host": await read(`/api/user${query}`),
    "service worker": await outcome(navigator.serviceWorker.register("/attack.js")),
    "console's page": await read(console),
    "console's action": await read(console + action + query, json),
    "console's socket": await window.socket(`${console}/api/fleet${query}`),
    "console's script": await outcome(load("script", `${console}/js/api.js`)),
    "console's frame": await outcome(load("iframe", console).then((frame) => frame.contentWindow.origin)),
    "console's window": await popUp(console + "/dashboard/by/uid/" + uid + query),
    "other's data": await read(`${other}/attack`),
    "other's socket": await window.socket(`${other}/attack`),
    "other's script": await outcome(load("script", `${other}/attack.js`)),
    "other's frame": await outcome(load("iframe", `${other}/attack`).then((frame) => frame.contentWindow.origin)),
    "other's window": await popUp(`${other}/attack`),
  };
};
