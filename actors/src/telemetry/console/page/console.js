// The console. A page is a function that asks the node and returns fresh elements, and `patch` carries only the
// differences into the document, so a refresh keeps focus, selection and scroll.
//
// Names are users' text. They reach the document as text nodes and attribute values, and never as markup.

const REFRESH_MS = 2000;
const ANSWER_TIMEOUT_MS = 15_000;
const TYPING_PAUSE_MS = 200;
const PAGE_ROWS = 50;
// Few enough to leave the tree in sight when a whole disk's replicas fail.
const TROUBLE_ROWS = 5;
const TOPICS_PER_GROUP = 8;
const NEARLY_SPENT = 0.8;
const TOKEN_KEY = "klamm.admin.token";

const byId = (id) => document.getElementById(id);

// Elements

/** Attributes named `--x` set that CSS variable, `onclick` is the handler, and `data-key` identifies a list's item. */
function element(tag, attributes, ...children) {
  const made = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (name === "onclick") made.action = value;
    else if (name.startsWith("--")) made.style.setProperty(name, value);
    else made.setAttribute(name, value);
  }
  made.append(...children.flat().filter(Boolean));
  return made;
}

/** Makes the children of `parent` look like `wanted`, and keeps each node that is still there. */
function patch(parent, wanted) {
  const present = keyed([...parent.childNodes]);
  const fresh = keyed(wanted.filter(Boolean));
  for (const [key, node] of present) if (!fresh.has(key)) node.remove();
  let next = parent.firstChild;
  for (const [key, model] of fresh) {
    const node = present.get(key) ?? model;
    if (node !== model) imitate(node, model);
    if (node === next) next = next.nextSibling;
    else parent.insertBefore(node, next);
  }
}

function keyed(nodes) {
  let unnamed = 0;
  return new Map(nodes.map((node) => [`${node.nodeName} ${node.dataset?.key ?? `#${unnamed++}`}`, node]));
}

function imitate(node, model) {
  if (node.nodeType === Node.TEXT_NODE) {
    if (node.data !== model.data) node.data = model.data;
    return;
  }
  for (const name of node.getAttributeNames()) if (!model.hasAttribute(name)) node.removeAttribute(name);
  for (const { name, value } of model.attributes) {
    if (node.getAttribute(name) === value) continue;
    // The content security policy forbids the attribute, and allows the property.
    if (name === "style") node.style.cssText = value;
    else node.setAttribute(name, value);
  }
  node.action = model.action;
  patch(node, [...model.childNodes]);
}

// Words and figures

const TONES = {
  good: ["running", "active", "ready", "online", "stable"],
  bad: ["quarantined", "stuck", "fenced", "offline", "unreachable"],
  soft: ["stopped", "empty", "dead"],
};

const digits = (number) => number.toLocaleString("en-US");
const counted = (number, noun) => `${digits(number)} ${noun}${number === 1 ? "" : "s"}`;
const span = (classes, ...children) => element("span", { class: classes }, ...children);
const named = (text) => span("name", text);
const soft = (text) => span("soft", text);
const ids = (list) => list.join(", ") || soft("none");
const notice = (text) => element("p", { class: "notice", "data-key": "notice" }, text);

function state(word) {
  const tone = Object.keys(TONES).find((one) => TONES[one].includes(word.toLowerCase()));
  return span(`state ${tone ?? "warn"}`, word);
}

/** A count, in `tone` unless it is zero. */
function figure(number, tone = "") {
  if (number === null) return span("figure zero", "–");
  return span(`figure ${number === 0 ? "zero" : tone}`, digits(number));
}

function bytes(number) {
  const units = ["B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"];
  const power = number < 1 ? 0 : Math.floor(Math.log2(number) / 10);
  return `${digits(Number((number / 1024 ** power).toFixed(1)))} ${units[power]}`;
}

function tiles(figures) {
  const each = Object.entries(figures).map(([label, value]) =>
    element("div", { class: "card" }, element("dt", {}, label), element("dd", {}, value)),
  );
  return element("dl", { class: "tiles", "data-key": "tiles" }, each);
}

// Lists

/** Nothing, if the list fits on one page. */
function pager(list, turn) {
  const { total, offset, limit } = list;
  if (total <= limit) return null;
  const last = lastOffset(list);
  const button = (label, to) =>
    element("button", { "aria-disabled": to === offset, onclick: () => to === offset || turn(to) }, label);
  return element(
    "div",
    { class: "pager" },
    span("", `${digits(offset + 1)}–${digits(offset + list.items.length)} of ${digits(total)}`),
    button("First", 0),
    button("Previous", Math.max(0, offset - limit)),
    button("Next", Math.min(last, offset + limit)),
    button("Last", last),
  );
}

const lastOffset = ({ total, limit }) => Math.max(0, Math.ceil(total / limit) - 1) * limit;
const pagePager = (list) => pager(list, (offset) => amendRoute({ offset }));

function nothing(noun) {
  const text = route.q ? `No ${noun} match “${route.q}”.` : `There are no ${noun}.`;
  return element("p", { class: "card empty name", "data-key": "empty" }, text);
}

/** A column is its heading, its class, and a function from an item to what its cell holds. */
function table(columns, rows, footer, classes = "") {
  const headings = columns.map(([heading, kind]) => element("th", { class: kind, scope: "col" }, heading));
  const head = element("thead", {}, element("tr", {}, headings));
  const whole = element("table", { class: classes, "aria-labelledby": "title" }, head, element("tbody", {}, rows));
  return element("div", { class: "card", "data-key": "table" }, whole, footer);
}

function row(columns, item, attributes) {
  const cells = columns.map(([, kind, cell]) => element("td", { class: kind }, cell(item)));
  return element("tr", attributes, cells);
}

function listing(noun, list, keyOf, columns) {
  if (list.total === 0) return nothing(noun);
  const rows = list.items.map((item) => row(columns, item, { "data-key": keyOf(item) }));
  return table(columns, rows, pagePager(list));
}

// The supervision tree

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

async function treePage() {
  const top = await askList("tree");
  const troubled = await askList("tree", { trouble: 1 }, troubleOffset, TROUBLE_ROWS);
  const list = route.q ? await askPage("tree") : top;
  const rows = await actorRows(list.items, 0, "");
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

/** A search can list an actor both by itself and in its parent's branch, so a row's key has its ancestors' too. */
async function actorRows(actors, depth, parentKey) {
  const rows = [];
  for (const actor of actors) {
    const key = `${parentKey} ${actor.path}`;
    const label = route.q && depth === 0 ? actor.path : actor.name;
    const attributes = { "data-key": key, "data-path": actor.path, "--depth": depth, tabindex: -1 };
    rows.push(row(TREE_COLUMNS, { ...actor, label }, attributes));
    if (isOpen(actor)) rows.push(...(await branchRows(actor.path, depth + 1, key)));
  }
  return rows;
}

async function branchRows(path, depth, key) {
  const children = await askList("tree", { path }, openBranches.get(path));
  const rows = await actorRows(children.items, depth, key);
  const pages = pager(children, (offset) => {
    openBranches.set(path, offset);
    redraw();
  });
  if (!pages) return rows;
  const cell = element("td", { colspan: TREE_COLUMNS.length }, pages);
  return [element("tr", { "data-key": `pages ${key}`, "--depth": depth }, cell), ...rows];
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
function steerTree(event) {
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

// The other pages

async function brokersPage() {
  const list = await askPage("brokers");
  const { leader, voters } = list.quorum;
  const identity = (broker) => [
    String(broker.id),
    broker.id === leader && span("tag", "active controller"),
    broker.id !== leader && voters.includes(broker.id) && span("tag", "voter"),
  ];
  return [
    tiles({
      Brokers: figure(list.total),
      "Active controller": leader === null ? span("bad", "none") : `Node ${leader}`,
      Voters: ids(voters),
    }),
    listing("brokers", list, (broker) => broker.id, [
      ["Broker", "medium", identity],
      ["State", "", (broker) => state(broker.state)],
      ["Endpoints", "third", (broker) => named(broker.endpoints.join("\n"))],
      ["Rack", "", (broker) => (broker.rack === null ? figure(null) : named(broker.rack))],
      ["Replicas", "number", (broker) => figure(broker.replicas)],
      ["Leaders", "number", (broker) => figure(broker.leaders)],
      ["Out of sync", "number", (broker) => figure(broker.out_of_sync, "warn")],
    ]),
  ];
}

const topicLink = (topic) =>
  element("a", { class: "name", href: withQuery("#/partitions", { topic }) }, topic);

async function topicsPage() {
  return [
    listing("topics", await askPage("topics"), (topic) => topic.name, [
      ["Topic", "third", (topic) => [topicLink(topic.name), topic.internal && span("tag", "internal")]],
      ["Tenant", "", (topic) => span("name soft", topic.tenant)],
      ["Partitions", "number", (topic) => figure(topic.partitions)],
      ["Replicas", "number", (topic) => figure(topic.replication_factor)],
      ["Under-replicated", "number", (topic) => figure(topic.under_replicated, "warn")],
      ["Below min. ISR", "number", (topic) => figure(topic.under_min_isr, "bad")],
      ["Offline", "number", (topic) => figure(topic.offline, "bad")],
    ]),
  ];
}

function partitionState({ leader, replicas, isr }) {
  if (leader === null) return state("offline");
  return state(isr.length < replicas.length ? "under-replicated" : "online");
}

async function partitionsPage() {
  return [
    listing("partitions", await askPage("partitions", { topic: route.topic }), (one) => one.partition, [
      ["Partition", "", (one) => String(one.partition)],
      ["State", "", partitionState],
      ["Leader", "", (one) => ids(one.leader === null ? [] : [one.leader])],
      ["Replicas", "", (one) => ids(one.replicas)],
      ["In sync", "", (one) => ids(one.isr)],
    ]),
  ];
}

function lagByTopic({ topics }) {
  const worst = topics.toSorted((one, other) => other.lag - one.lag).slice(0, TOPICS_PER_GROUP);
  const lines = worst.map(({ name, lag }) => element("li", { "data-key": name }, topicLink(name), figure(lag)));
  const rest = topics.length - worst.length;
  return element("ul", {}, lines, rest > 0 && element("li", { class: "soft" }, `and ${digits(rest)} more`));
}

async function groupsPage() {
  const list = await askPage("groups");
  const silent = `${list.unreachable.length === 1 ? "broker" : "brokers"} ${list.unreachable.join(", ")}`;
  return [
    list.unreachable.length > 0 && notice(`The groups of ${silent} are missing here, for want of an answer.`),
    listing("groups", list, (group) => `${group.coordinator} ${group.name}`, [
      ["Group", "third", (group) => named(group.name)],
      ["Type", "", (group) => soft(group.type)],
      ["State", "", (group) => state(group.state)],
      ["Coordinator", "number", (group) => String(group.coordinator)],
      ["Lag", "number", (group) => figure(group.lag, "strong")],
      ["Lag by topic", "third apart", lagByTopic],
    ]),
  ];
}

const byteRate = (number) => `${bytes(number)}/s`;
const BUDGETS = {
  "max.memory.bytes": ["Memory", bytes],
  "max.connections": ["Connections", digits],
  "max.producer.ids": ["Producer ids", digits],
  "max.partitions": ["Partitions", digits],
  "max.storage.bytes": ["Storage", bytes],
  "produce.byte.rate": ["Produce rate", byteRate],
  "fetch.byte.rate": ["Fetch rate", byteRate],
};

function budget({ name, used, limit }) {
  const [label, format] = BUDGETS[name] ?? [name, digits];
  const line = (words, meter) =>
    element("li", { class: "budget", "data-key": name, title: name }, span("", label), span("number", ...words), meter);
  if (used === null) return line([soft(limit === null ? "no limit" : `at most ${format(limit)}`)]);
  if (limit === null) return line([format(used), soft(" · no limit")]);
  return line([format(used), soft(` of ${format(limit)}`)], bar(label, used >= limit ? 1 : used / limit));
}

function bar(label, share) {
  const tone = share === 1 ? "bad" : share >= NEARLY_SPENT ? "warn" : "";
  const meter = { role: "meter", "aria-label": label, "aria-valuenow": Math.round(share * 100) };
  return element("div", { class: `bar ${tone}`, "--share": share, ...meter });
}

async function tenantsPage() {
  const list = await askPage("tenants");
  if (list.total === 0) return [nothing("tenants")];
  const cards = list.items.map((tenant) =>
    element(
      "section",
      { class: "card tenant", "data-key": tenant.name },
      element("h2", {}, named(tenant.name), tenant.namespace && span("tag name", `namespace ${tenant.namespace}`)),
      element("ul", {}, tenant.budgets.map(budget)),
    ),
  );
  return [element("div", { class: "tenants", "data-key": "tenants" }, cards), pagePager(list)];
}

// Routes

const PAGES = new Map(
  Object.entries({
    tree: {
      draw: treePage,
      title: "Supervision tree",
      about: "The actors of this node. A branch's figures include everything below it.",
      search: "Search actors by path",
    },
    brokers: { draw: brokersPage, title: "Brokers", about: "The cluster, as this node knows it." },
    topics: { draw: topicsPage, title: "Topics", about: "Every topic, by its full name.", search: "Search topics" },
    partitions: { draw: partitionsPage, tab: "topics", about: "The partitions of this topic, and their brokers." },
    groups: {
      draw: groupsPage,
      title: "Groups",
      about: "Every group in the cluster. Its lag is the records that it has yet to commit.",
      search: "Search groups",
    },
    tenants: {
      draw: tenantsPage,
      title: "Tenants",
      about: "What each uses of its budgets on this node. Partitions count for the whole cluster.",
      search: "Search tenants",
    },
  }),
);

let route;

/** Fields that are empty or zero are left out. */
function withQuery(base, fields) {
  const query = new URLSearchParams(Object.entries(fields).filter(([, value]) => value));
  return query.size > 0 ? `${base}?${query}` : base;
}

function followRoute() {
  const [, wanted, rest] = /^#?\/?([^?]*)\??(.*)$/s.exec(location.hash);
  const fields = new URLSearchParams(rest);
  const name = PAGES.has(wanted) ? wanted : "tree";
  const offset = Number(fields.get("offset"));
  route = {
    name,
    topic: fields.get("topic") ?? "",
    q: fields.get("q") ?? "",
    offset: Number.isSafeInteger(offset) && offset > 0 ? offset : 0,
  };

  const { tab = name, title = route.topic, about, search = "" } = PAGES.get(name);
  for (const link of document.querySelectorAll("nav a")) link.ariaCurrent = link.hash === `#/${tab}` ? "page" : null;
  document.title = `${title} · Klamm`;
  byId("title").textContent = title;
  byId("about").textContent = about;
  Object.assign(byId("search"), { value: route.q, placeholder: search, ariaLabel: search, hidden: !search });
  patch(byId("view"), [element("p", { class: "loading" }, "Loading…")]);
  refresh();
}

/** Searching and paging stay in the address, without filling the browser's history. */
function amendRoute(changes) {
  route = { ...route, ...changes };
  const { name, ...fields } = route;
  history.replaceState(null, "", withQuery(`#/${name}`, fields));
  redraw();
}

// Asking the node

class Refusal extends Error {
  constructor(status, text) {
    super(text.trim() || `The node answered ${status}.`);
    this.status = status;
  }
}

class Silence extends Error {}

/** Aborts the round of requests that is under way. */
let round = new AbortController();

/** The answers since the last refresh, by URL. A click then waits only for what it brings into sight. */
const answers = new Map();

async function ask(what, fields = {}) {
  const url = withQuery(`console/${what}`, fields);
  if (!answers.has(url)) answers.set(url, await fetchJson(url));
  return answers.get(url);
}

async function fetchJson(url) {
  const token = sessionStorage.getItem(TOKEN_KEY);
  // A header is bytes, one to a character.
  const headers = token ? { Authorization: `Bearer ${String.fromCodePoint(...new TextEncoder().encode(token))}` } : {};
  const signal = AbortSignal.any([round.signal, AbortSignal.timeout(ANSWER_TIMEOUT_MS)]);
  let response, text;
  try {
    response = await fetch(url, { headers, signal, cache: "no-store" });
    text = await response.text();
  } catch (cause) {
    throw new Silence("This node cannot be reached.", { cause });
  }
  if (!response.ok) throw new Refusal(response.status, text);
  return JSON.parse(text);
}

/** One page of a list, or its last if the list has shrunk to end before `offset`. */
async function askList(what, fields = {}, offset = 0, limit = PAGE_ROWS) {
  const list = { ...(await ask(what, { ...fields, offset, limit })), offset, limit };
  return offset > 0 && offset >= list.total ? askList(what, fields, lastOffset(list), limit) : list;
}

const askPage = (what, fields = {}) => askList(what, { ...fields, q: route.q }, route.offset);

// Refreshing

let running = false;
let timer;
let drawnAt = null;

function refresh() {
  answers.clear();
  redraw();
}

/** Begins a round of requests. One that is under way is dropped, and has ended before the next begins. */
async function redraw() {
  clearTimeout(timer);
  round.abort();
  if (running) return;
  running = true;
  while (round.signal.aborted) {
    round = new AbortController();
    await runRound();
  }
  running = false;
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
  if (!document.hidden) timer = setTimeout(refresh, REFRESH_MS);
}

function showNode(node) {
  byId("login").hidden = true;
  byId("page").hidden = false;
  const readiness = state(node.ready ? "ready" : "not ready");
  patch(byId("node"), [span("strong", `Node ${node.id}`), soft(node.roles.join(", ")), readiness]);
  patch(byId("footer"), [span("", `Klamm ${node.version} · cluster `), named(node.cluster_id)]);
}

function showPage(content) {
  const focused = document.activeElement;
  patch(byId("view"), content);
  byId("view").classList.remove("stale");
  drawnAt = new Date();
  // A row that moves loses the focus.
  if (focused !== document.activeElement && focused.isConnected) focused.focus({ preventScroll: true });
  if (sought) focusRow([...document.querySelectorAll(".tree tr")].find((line) => line.dataset.path === sought));
  sought = null;
}

function showFailure(error) {
  const view = byId("view");
  view.querySelector(".loading")?.remove();
  view.classList.add("stale");
  if (error instanceof Silence) byId("node").querySelector(".state")?.replaceWith(state("unreachable"));
  const age = view.hasChildNodes() ? ` What you see is from ${drawnAt.toLocaleTimeString()}.` : "";
  say(`${error.message.replace(/^./, (first) => first.toUpperCase()).replace(/\.?$/, ".")}${age}`);
}

function say(text) {
  const line = byId("notice");
  // A screen reader would repeat it at every change.
  if (line.textContent !== text) line.textContent = text;
  line.hidden = !text;
}

function askForToken() {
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

// Events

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

document.addEventListener("visibilitychange", () => (document.hidden ? clearTimeout(timer) : refresh()));
window.addEventListener("hashchange", followRoute);
followRoute();
