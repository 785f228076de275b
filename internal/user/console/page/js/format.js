// Turns numbers and times into short text.

const numbers = new Intl.NumberFormat("en", { maximumFractionDigits: 2 });
const dateTimeFormat = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "medium" });

/** @param {number} value */
export function number(value) {
  return numbers.format(value);
}

/**
 * @param {number} value
 * @param {string} noun
 */
export function count(value, noun) {
  return `${number(value)} ${noun}${value === 1 ? "" : "s"}`;
}

/** @param {number} value */
export function bytes(value) {
  const units = ["B", "KiB", "MiB", "GiB", "TiB", "PiB"];
  const power = Math.min(Math.floor(Math.log2(Math.max(value, 1)) / 10), units.length - 1);
  const scaled = value / 1024 ** power;
  return `${number(Number(scaled.toFixed(scaled < 100 ? 1 : 0)))} ${units[power]}`;
}

/**
 * Leaves out the prefix of a ServiceAccount, which would fill a narrow place by itself.
 * @param {string} name
 */
export function user(name) {
  return name.replace(/^system:serviceaccount:/, "");
}

/** @param {import("./types.js").Resources} held */
export function resources({ cpu, memory, gpu }) {
  return [gpu && count(gpu, "GPU"), cpu && count(cpu, "CPU"), memory && bytes(memory)].filter(Boolean).join(" · ");
}

/**
 * Gives a duration in its two largest units, as in "3h 20m".
 * @param {number} milliseconds
 */
export function duration(milliseconds) {
  const whole = Math.max(0, Math.floor(milliseconds / 1000));
  const amounts = [whole / 86400, (whole / 3600) % 24, (whole / 60) % 60, whole % 60].map(Math.floor);
  const first = amounts.findIndex(Boolean);
  if (first < 0) return "0s";
  const parts = amounts.map((amount, i) => amount && amount + "dhms"[i]);
  return parts
    .slice(first, first + 2)
    .filter(Boolean)
    .join(" ");
}

/**
 * @param {string} start
 * @param {string} end
 */
export function between(start, end) {
  return duration(Date.parse(end) - Date.parse(start));
}

/**
 * Gives a duration that may be well below a second.
 * @param {number} value
 */
export function seconds(value) {
  if (value >= 60 || !value) return duration(1000 * value);
  return value < 1 ? `${number(Number((1000 * value).toPrecision(3)))}ms` : `${number(Number(value.toFixed(1)))}s`;
}

/** @param {string} time */
export function age(time) {
  return duration(Date.now() - Date.parse(time)).split(" ")[0];
}

/** @param {string} time */
export function relative(time) {
  const ahead = Date.parse(time) - Date.now();
  return ahead >= 1000 ? `in ${duration(ahead)}` : `${age(time)} ago`;
}

/** @param {string} time */
export function moment(time) {
  return dateTimeFormat.format(Date.parse(time));
}
