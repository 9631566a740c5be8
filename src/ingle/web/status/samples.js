// The server's counters, turned into rates. They are collected whichever view is shown.

import { status } from "../feeds.js";
import { SPAN_MS } from "./chart.js";

const SHORTEST_MS = 500;

export const samples = [];

let before = null;

export function total(name) {
  return Object.values(status.value.models).reduce((sum, counts) => sum + counts[name], 0);
}

status.watch(() => {
  const time = performance.now();
  if (status.error || time - before?.time < SHORTEST_MS) return;
  const { models, resident_bytes, reserved_bytes } = status.value;
  function rate(name) {
    if (!before) return 0;
    const gains = Object.entries(models).map(([model, { [name]: count }]) => {
      const earlier = before.models[model]?.[name] ?? 0;
      // A worker that has started again counts from zero.
      return count >= earlier ? count - earlier : count;
    });
    return (1000 * gains.reduce((sum, gain) => sum + gain, 0)) / (time - before.time);
  }
  samples.push({
    time,
    generated: rate("generated_tokens"),
    computed: rate("prompt_tokens_computed"),
    reused: rate("prompt_tokens_reused"),
    running: total("running"),
    waiting: total("waiting"),
    resident: resident_bytes,
    reserved: reserved_bytes,
  });
  while (time - samples[0].time > SPAN_MS) samples.shift();
  before = { time, models };
});
