// What stands around a page: the node's state, notices, and the form that asks for the token.

import { Silence, TOKEN_KEY } from "./asking.js";
import { byId, patch } from "./elements.js";
import { focusSought } from "./tree.js";
import { named, soft, span, state } from "./words.js";

let drawnAt = null;

export function showNode(node) {
  byId("login").hidden = true;
  byId("page").hidden = false;
  const readiness = state(node.ready ? "ready" : "not ready");
  patch(byId("node"), [span("strong", `Node ${node.id}`), soft(node.roles.join(", ")), readiness]);
  patch(byId("footer"), [span("", `Klamm ${node.version} · cluster `), named(node.cluster_id)]);
}

export function showPage(content) {
  const focused = document.activeElement;
  patch(byId("view"), content);
  byId("view").classList.remove("stale");
  drawnAt = new Date();
  // A row that moves loses the focus.
  if (focused !== document.activeElement && focused.isConnected) focused.focus({ preventScroll: true });
  focusSought();
}

export function showFailure(error) {
  const view = byId("view");
  view.querySelector(".loading")?.remove();
  view.classList.add("stale");
  if (error instanceof Silence) byId("node").querySelector(".state")?.replaceWith(state("unreachable"));
  const age = view.hasChildNodes() ? ` What you see is from ${drawnAt.toLocaleTimeString()}.` : "";
  say(`${error.message.replace(/^./, (first) => first.toUpperCase()).replace(/\.?$/, ".")}${age}`);
}

export function say(text) {
  const line = byId("notice");
  // A screen reader would repeat it at every change.
  if (line.textContent !== text) line.textContent = text;
  line.hidden = !text;
}

export function askForToken() {
  const refused = sessionStorage.getItem(TOKEN_KEY) !== null;
  sessionStorage.removeItem(TOKEN_KEY);
  say("");
  patch(byId("view"), []);
  byId("page").hidden = true;
  if (refused) byId("login-hint").textContent = "The node refused that token.";
  else if (byId("login").hidden) byId("login-hint").textContent = "It is kept in this tab, until you close it.";
  byId("login").hidden = false;
  byId("token").focus();
}
