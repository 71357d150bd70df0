// Asks the node.

import { round } from "./rounds.js";
import { route, withQuery } from "./route.js";

const ANSWER_TIMEOUT_MS = 15_000;
const PAGE_ROWS = 50;
export const TOKEN_KEY = "klamm.admin.token";

class Refusal extends Error {
  constructor(status, text) {
    super(text.trim() || `The node answered ${status}.`);
    this.status = status;
  }
}

export class Silence extends Error {}

/** The answers since the last refresh, by URL. A click then waits only for what it brings into sight. */
export const answers = new Map();

export async function ask(what, fields = {}) {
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

export const lastOffset = ({ total, limit }) => Math.max(0, Math.ceil(total / limit) - 1) * limit;

/** One page of a list, or its last if the list has shrunk to end before `offset`. */
export async function askList(what, fields = {}, offset = 0, limit = PAGE_ROWS) {
  const list = { ...(await ask(what, { ...fields, offset, limit })), offset, limit };
  return offset > 0 && offset >= list.total ? askList(what, fields, lastOffset(list), limit) : list;
}

export const askPage = (what, fields = {}) => askList(what, { ...fields, q: route.q }, route.offset);
