// Has one round of requests under way at a time.

/** Aborts the round of requests that is under way. */
export let round = new AbortController();

let running = false;
let timer;
let draw;

/** Says what a round does. */
export function drawWith(action) {
  draw = action;
}

/** Begins a round of requests. One that is under way is dropped, and has ended before the next begins. */
export async function redraw() {
  unschedule();
  round.abort();
  if (running) return;
  running = true;
  while (round.signal.aborted) {
    round = new AbortController();
    await draw();
  }
  running = false;
}

/** A round that begins earlier calls it off. */
export function schedule(action, delayMs) {
  timer = setTimeout(action, delayMs);
}

export const unschedule = () => clearTimeout(timer);
