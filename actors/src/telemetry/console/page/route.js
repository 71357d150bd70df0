// The page, the search and the offset that the address holds.

import { redraw } from "./rounds.js";

export let route;

/** Fields that are empty or zero are left out. */
export function withQuery(base, fields) {
  const query = new URLSearchParams(Object.entries(fields).filter(([, value]) => value));
  return query.size > 0 ? `${base}?${query}` : base;
}

/** Takes the route from the address. A name that `pages` lacks leads to the tree. */
export function readRoute(pages) {
  const [, wanted, rest] = /^#?\/?([^?]*)\??(.*)$/s.exec(location.hash);
  const fields = new URLSearchParams(rest);
  const name = pages.has(wanted) ? wanted : "tree";
  const offset = Number(fields.get("offset"));
  route = {
    name,
    topic: fields.get("topic") ?? "",
    q: fields.get("q") ?? "",
    offset: Number.isSafeInteger(offset) && offset > 0 ? offset : 0,
  };
}

/** Searching and paging stay in the address, without filling the browser's history. */
export function amendRoute(changes) {
  route = { ...route, ...changes };
  const { name, ...fields } = route;
  history.replaceState(null, "", withQuery(`#/${name}`, fields));
  redraw();
}
