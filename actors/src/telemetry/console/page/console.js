// The console: it follows the address, refreshes the page, and takes the events.

import { TOKEN_KEY, answers, ask } from "./asking.js";
import { byId, element, patch } from "./elements.js";
import { askForToken, say, showFailure, showNode, showPage } from "./frame.js";
import { PAGES } from "./pages.js";
import { drawWith, redraw, round, schedule, unschedule } from "./rounds.js";
import { amendRoute, readRoute, route } from "./route.js";
import { steerTree } from "./tree.js";

const REFRESH_MS = 2000;
const TYPING_PAUSE_MS = 200;

function followRoute() {
  readRoute(PAGES);
  const { name } = route;
  const { tab = name, title = route.topic, about, search = "" } = PAGES.get(name);
  for (const link of document.querySelectorAll("nav a")) link.ariaCurrent = link.hash === `#/${tab}` ? "page" : null;
  document.title = `${title} · Klamm`;
  byId("title").textContent = title;
  byId("about").textContent = about;
  Object.assign(byId("search"), { value: route.q, placeholder: search, ariaLabel: search, hidden: !search });
  patch(byId("view"), [element("p", { class: "loading" }, "Loading…")]);
  refresh();
}

function refresh() {
  answers.clear();
  redraw();
}

async function runRound() {
  try {
    const node = await ask("node");
    showNode(node);
    const content = await PAGES.get(route.name).draw();
    if (round.signal.aborted) return;
    showPage(content);
    say(node.ready ? "" : `This node is not ready: ${node.why_not}`);
  } catch (error) {
    if (round.signal.aborted) return;
    answers.clear();
    if (error.status === 401) return askForToken();
    showFailure(error);
  }
  if (!document.hidden) schedule(refresh, REFRESH_MS);
}

byId("login").addEventListener("submit", (event) => {
  event.preventDefault();
  sessionStorage.setItem(TOKEN_KEY, byId("token").value.trim());
  byId("token").value = "";
  refresh();
});

let typing;
byId("search").addEventListener("input", () => {
  clearTimeout(typing);
  typing = setTimeout(() => amendRoute({ q: byId("search").value, offset: 0 }), TYPING_PAUSE_MS);
});

byId("view").addEventListener("click", (event) => event.target.closest("button")?.action?.());

document.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || event.target.matches("input")) return;
  if (event.key !== "/") return steerTree(event);
  event.preventDefault();
  byId("search").focus();
});

document.addEventListener("visibilitychange", () => (document.hidden ? unschedule() : refresh()));
window.addEventListener("hashchange", followRoute);
drawWith(runRound);
followRoute();
