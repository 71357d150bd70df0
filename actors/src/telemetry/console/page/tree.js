// The page of the supervision tree.

import { askList, askPage } from "./asking.js";
import { byId, element } from "./elements.js";
import { nothing, pagePager, pager, row, table } from "./lists.js";
import { redraw } from "./rounds.js";
import { amendRoute, route } from "./route.js";
import { counted, digits, figure, named, soft, span, state, tiles } from "./words.js";

// Few enough to leave the tree in sight when a whole disk's replicas fail.
const TROUBLE_ROWS = 5;

/** The offset of the page that each open branch shows. */
const openBranches = new Map([["/broker", 0]]);
let troubleOffset = 0;
/** The path whose row takes the focus when it has been drawn. */
let sought = null;

const withBelow = (actor, field) => actor[field] + actor.below[field];
const isOpen = (actor) => actor.below.children > 0 && openBranches.has(actor.path);

const TREE_COLUMNS = [
  ["Actor", "wide", actorLabel],
  ["Kind", "medium", (actor) => soft(actor.kind.replaceAll("_", " "))],
  // A pool is a part of its members' paths, and no actor.
  ["State", "", (actor) => actor.kind !== "pool" && state(actor.state)],
  ["Restarts", "number", (actor) => figure(withBelow(actor, "restarts"), "warn")],
  ["Mailbox", "number", (actor) => figure(withBelow(actor, "mailbox"))],
];

export async function treePage() {
  const top = await askList("tree");
  const troubled = await askList("tree", { trouble: 1 }, troubleOffset, TROUBLE_ROWS);
  const list = route.q ? await askPage("tree") : top;
  const rows = await actorRows(list.items, 0);
  const sum = (of) => top.items.reduce((total, actor) => total + of(actor), 0);
  return [
    tiles({
      Actors: figure(sum((actor) => 1 + actor.below.actors)),
      "In trouble": figure(troubled.total, "bad"),
      Restarts: figure(sum((actor) => withBelow(actor, "restarts"))),
      "Messages waiting": figure(sum((actor) => withBelow(actor, "mailbox"))),
    }),
    troubled.total > 0 && troublePanel(troubled),
    list.total > 0 ? table(TREE_COLUMNS, rows, pagePager(list), "tree") : nothing("actors"),
  ];
}

async function actorRows(actors, depth) {
  const rows = [];
  for (const actor of actors) {
    const label = route.q ? actor.path : actor.name;
    const attributes = { "data-key": actor.path, "data-path": actor.path, "--depth": depth, tabindex: -1 };
    rows.push(row(TREE_COLUMNS, { ...actor, label }, attributes));
    if (isOpen(actor)) rows.push(...(await branchRows(actor.path, depth + 1)));
  }
  return rows;
}

async function branchRows(path, depth) {
  const children = await askList("tree", { path }, openBranches.get(path));
  const rows = await actorRows(children.items, depth);
  const pages = pager(children, (offset) => {
    openBranches.set(path, offset);
    redraw();
  });
  if (!pages) return rows;
  const cell = element("td", { colspan: TREE_COLUMNS.length }, pages);
  return [element("tr", { "data-key": `pages ${path}`, "--depth": depth }, cell), ...rows];
}

function actorLabel(actor) {
  const { children, actors, troubled } = actor.below;
  const cause =
    actor.cause && element("span", { class: "cause name", title: actor.cause }, `Last failure: ${actor.cause}`);
  if (children === 0) return [span("leaf name", actor.label), cause];
  const toggle = () => {
    if (!openBranches.delete(actor.path)) openBranches.set(actor.path, 0);
    redraw();
  };
  return [
    element("button", { class: "branch", "aria-expanded": isOpen(actor), onclick: toggle }, named(actor.label)),
    element("span", { class: "tag", title: `${counted(actors, "actor")} below` }, digits(actors)),
    troubled > 0 && span("tag bad", `${digits(troubled)} in trouble`),
    cause,
  ];
}

function troublePanel(troubled) {
  const items = troubled.items.map((actor) =>
    element(
      "li",
      { "data-key": actor.path },
      state(actor.state),
      element("button", { class: "name", title: "Show in the tree", onclick: () => reveal(actor.path) }, actor.path),
      soft(counted(actor.restarts, "restart")),
      actor.cause && element("p", { class: "name" }, actor.cause),
    ),
  );
  return element(
    "section",
    { class: "card trouble", "data-key": "trouble" },
    element("h2", {}, `${counted(troubled.total, "actor")} in trouble`),
    element("ul", {}, items),
    pager(troubled, (offset) => {
      troubleOffset = offset;
      redraw();
    }),
  );
}

/** Opens the branches above an actor in trouble, each at its first page, where the node puts such actors. */
function reveal(path) {
  const segments = path.split("/");
  for (let end = 2; end < segments.length; end++) openBranches.set(segments.slice(0, end).join("/"), 0);
  sought = path;
  byId("search").value = "";
  amendRoute({ q: "", offset: 0 });
}

/** Up and down move between rows, right opens a branch and left closes it. */
export function steerTree(event) {
  const here = event.target.closest(".tree tbody tr");
  if (!here) return;
  const branch = here.querySelector(".branch");
  const open = branch?.getAttribute("aria-expanded") === "true";
  if (event.key === "ArrowDown") focusRow(here.nextElementSibling);
  else if (event.key === "ArrowUp") focusRow(here.previousElementSibling);
  else if (event.key === (open ? "ArrowLeft" : "ArrowRight")) branch?.click();
  else return;
  event.preventDefault();
}

const focusRow = (line) => (line?.querySelector("button") ?? line)?.focus();

export function focusSought() {
  if (sought) focusRow([...document.querySelectorAll(".tree tr")].find((line) => line.dataset.path === sought));
  sought = null;
}
