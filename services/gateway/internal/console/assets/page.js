// Loads pages and sends forms. A browser's own requests carry no session, so this script makes them instead.
import { keepLive, stopLive } from "./live.js";
import { forgetSession, hasSession, request } from "./session.js";

const signOnPath = "/console/sign-on", pendingKey = "ebbSignOn";

// open signs in if the address is a link from ebb console or an answer from the identity provider. Otherwise it shows
// the page at the address.
export async function open() {
  if (/^#\d+-[A-Z2-7]+$/.test(location.hash)) {
    const link = location.hash.slice(1);
    history.replaceState(null, "", location.pathname);
    return post("/console/sign-in", { link });
  }
  if (location.pathname === signOnPath && location.search) return finishSignOn();
  if (!hasSession()) return reveal();
  const response = await request(location.href);
  if (response.redirected) history.replaceState(null, "", response.url);
  await show(response);
  if (history.state) scrollTo(0, history.state.scrollY);
  else if (location.hash) document.getElementById(location.hash.slice(1))?.scrollIntoView();
}

// post reloads the page once a form has had its effect, or shows why it had none.
export async function post(path, fields) {
  const response = await request(path, { method: "POST", body: new URLSearchParams(fields) });
  if (!response.ok) return show(response);
  if (path === "/console/sign-out") forgetSession();
  location.reload();
}

// startSignOn sends the browser to the identity provider. Only this tab keeps what is needed to use the answer.
export async function startSignOn(path, fields) {
  const response = await request(path, { method: "POST", body: new URLSearchParams({ origin: location.origin }) });
  if (!response.ok) return show(response);
  const verifier = response.headers.get("Ebb-Verifier");
  sessionStorage.setItem(pendingKey, JSON.stringify({ verifier, role: fields.get("role"), page: location.href }));
  location.assign(response.headers.get("Ebb-Provider"));
}

function finishSignOn() {
  const answer = Object.fromEntries(new URLSearchParams(location.search));
  const { verifier = "", role = "", page = "/console/" } = JSON.parse(sessionStorage.getItem(pendingKey)) ?? {};
  sessionStorage.removeItem(pendingKey);
  history.replaceState(null, "", page);
  return post(signOnPath, { ...answer, verifier, role, origin: location.origin });
}

export function showFailure(error) {
  stopLive();
  document.getElementById("stale").textContent = `${error.message}. Reload the page to try again.`;
  reveal();
}

async function show(response) {
  const fresh = new DOMParser().parseFromString(await response.text(), "text/html");
  if (!fresh.getElementById("main")) throw new Error(`The gateway answered with status ${response.status}`);
  stopLive();
  document.title = fresh.title;
  document.body = fresh.body;
  reveal();
  for (const box of document.querySelectorAll("[data-follow]")) box.scrollTop = box.scrollHeight;
  if ("live" in document.body.dataset) keepLive();
}

function reveal() {
  delete document.body.dataset.anonymous;
  document.querySelector("[autofocus]")?.focus();
}
