// A small live chart. Its legend has the latest values, which is what a screen reader gets.

import { h, svg } from "../dom.js";

export const SPAN_MS = 120_000;
const [WIDTH, HEIGHT] = [600, 100];
const LONGEST_GAP_MS = 5000;

/** `lines` maps labels to keys of the samples, and the scale reaches at least to `least`. */
export function chart({ title, unit, lines, format, least, ceiling = round }, samples, remark) {
  const keys = Object.values(lines);
  const top = ceiling(
    Math.max(least, ...samples.flatMap((sample) => keys.map((key) => sample[key]))),
  );
  const latest = samples.at(-1);
  const x = ({ time }) => (WIDTH * (1 - (latest.time - time) / SPAN_MS)).toFixed(1);
  const shapes = keys.map((key, index) =>
    runsOf(samples).map((run) => {
      const points = run
        .map((one) => `${x(one)},${(HEIGHT * (1 - one[key] / top)).toFixed(1)}`)
        .join(" ");
      const floor = `${x(run.at(-1))},${HEIGHT} ${x(run[0])},${HEIGHT}`;
      return svg(
        `g.series-${index}`,
        null,
        svg("polygon", { points: `${points} ${floor}` }),
        svg("polyline", { points }),
      );
    }),
  );
  const reading = ([label, key], index) =>
    h(
      `div.series-${index}`,
      null,
      h("dt", null, label),
      h("dd", null, latest ? format(latest[key]) : "–"),
    );
  return h(
    "section.chart",
    { "aria-label": title },
    h("header", null, h("h3", null, title), h("small", null, unit)),
    h("dl", null, Object.entries(lines).map(reading)),
    h(
      "div.plot",
      { "aria-hidden": "true" },
      h("small", null, format(top)),
      svg(
        "svg",
        { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, preserveAspectRatio: "none" },
        shapes.reverse(),
      ),
    ),
    h("small", null, remark),
  );
}

/** The next of 1, 2 and 5 times a power of ten. */
function round(value) {
  const unit = 10 ** Math.floor(Math.log10(value));
  return unit * [1, 2, 5, 10].find((step) => step * unit >= value);
}

/** Time without samples, as while the tab was hidden, stays blank. */
function runsOf(samples) {
  const runs = [];
  samples.forEach((sample, index) => {
    if (index && sample.time - samples[index - 1].time < LONGEST_GAP_MS) runs.at(-1).push(sample);
    else runs.push([sample]);
  });
  return runs;
}
