// How words and figures are shown.

import { element } from "./elements.js";

const TONES = {
  good: ["running", "active", "ready", "online", "stable"],
  bad: ["quarantined", "stuck", "fenced", "offline", "unreachable"],
  soft: ["stopped", "empty", "dead"],
};

export const digits = (number) => number.toLocaleString("en-US");
export const counted = (number, noun) => `${digits(number)} ${noun}${number === 1 ? "" : "s"}`;
export const span = (classes, ...children) => element("span", { class: classes }, ...children);
export const named = (text) => span("name", text);
export const soft = (text) => span("soft", text);
export const ids = (list) => list.join(", ") || soft("none");
export const notice = (text) => element("p", { class: "notice", "data-key": "notice" }, text);

export function state(word) {
  const tone = Object.keys(TONES).find((one) => TONES[one].includes(word.toLowerCase()));
  return span(`state ${tone ?? "warn"}`, word);
}

/** A count, in `tone` unless it is zero. */
export function figure(number, tone = "") {
  if (number === null) return span("figure zero", "–");
  return span(`figure ${number === 0 ? "zero" : tone}`, digits(number));
}

export function bytes(number) {
  const units = ["B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"];
  const power = number < 1 ? 0 : Math.floor(Math.log2(number) / 10);
  return `${digits(Number((number / 1024 ** power).toFixed(1)))} ${units[power]}`;
}

export function tiles(figures) {
  const each = Object.entries(figures).map(([label, value]) =>
    element("div", { class: "card" }, element("dt", {}, label), element("dd", {}, value)),
  );
  return element("dl", { class: "tiles", "data-key": "tiles" }, each);
}
