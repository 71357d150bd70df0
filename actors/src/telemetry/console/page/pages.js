// The list of pages, and all but the tree. A page is a function that asks the node and returns fresh elements.

import { askPage } from "./asking.js";
import { element } from "./elements.js";
import { listing, nothing, pagePager } from "./lists.js";
import { route, withQuery } from "./route.js";
import { treePage } from "./tree.js";
import { bytes, digits, figure, ids, named, notice, soft, span, state, tiles } from "./words.js";

const TOPICS_PER_GROUP = 8;
const NEARLY_SPENT = 0.8;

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

export const PAGES = new Map(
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
