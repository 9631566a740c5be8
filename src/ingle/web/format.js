// Numbers as people read them.

const rounded = new Intl.NumberFormat("en", { maximumSignificantDigits: 3 });
const whole = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const tenths = new Intl.NumberFormat("en", { maximumFractionDigits: 1 });

export function number(value) {
  return (value >= 100 ? whole : tenths).format(value);
}

export function counted(value, noun) {
  return `${number(value)} ${noun}${value === 1 ? "" : "s"}`;
}

/** In the units of the server's own messages. */
export function bytes(count) {
  const power = Math.min(4, Math.max(0, Math.floor(Math.log2(count) / 10)));
  const value = count / 1024 ** power;
  return `${(value >= 100 ? whole : rounded).format(value)} ${["B", "KiB", "MiB", "GiB", "TiB"][power]}`;
}

export function duration(seconds) {
  if (seconds < 1) return `${whole.format(seconds * 1000)} ms`;
  if (seconds < 90) return `${(seconds < 10 ? tenths : whole).format(seconds)} s`;
  if (seconds < 5400) return `${whole.format(seconds / 60)} min`;
  return `${tenths.format(seconds / 3600)} h`;
}

/** A model's name without its publisher or folder. */
export function shortName(name) {
  return name.split(/[/\\]/).findLast(Boolean) ?? name;
}
