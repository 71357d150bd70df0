// Tables and their pagers.

import { lastOffset } from "./asking.js";
import { element } from "./elements.js";
import { amendRoute, route } from "./route.js";
import { digits, span } from "./words.js";

/** Nothing, if the list fits on one page. */
export function pager(list, turn) {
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

export const pagePager = (list) => pager(list, (offset) => amendRoute({ offset }));

export function nothing(noun) {
  const text = route.q ? `No ${noun} match “${route.q}”.` : `There are no ${noun}.`;
  return element("p", { class: "card empty name", "data-key": "empty" }, text);
}

/** A column is its heading, its class, and a function from an item to what its cell holds. */
export function table(columns, rows, footer, classes = "") {
  const headings = columns.map(([heading, kind]) => element("th", { class: kind, scope: "col" }, heading));
  const head = element("thead", {}, element("tr", {}, headings));
  const whole = element("table", { class: classes, "aria-labelledby": "title" }, head, element("tbody", {}, rows));
  return element("div", { class: "card", "data-key": "table" }, whole, footer);
}

export function row(columns, item, attributes) {
  const cells = columns.map(([, kind, cell]) => element("td", { class: kind }, cell(item)));
  return element("tr", attributes, cells);
}

export function listing(noun, list, keyOf, columns) {
  if (list.total === 0) return nothing(noun);
  const rows = list.items.map((item) => row(columns, item, { "data-key": keyOf(item) }));
  return table(columns, rows, pagePager(list));
}
