const isKnown = (value) => value !== undefined && value !== null;
const share = (value, digits = 3) => (isKnown(value) ? value.toFixed(digits) : "–");
const signed = (value) => (isKnown(value) ? `${value < 0 ? "−" : "+"}${share(Math.abs(value))}` : "–");
const percent = (value) => `${Math.round(100 * value)}%`;
const [fractions, wholes] = [2, 0].map((maximumFractionDigits) => new Intl.NumberFormat("en-US", { maximumFractionDigits }));
const count = (value) => (isKnown(value) ? (value < 1000 ? fractions : wholes).format(value) : "–");
const counted = (value, noun) => `${count(value)} ${noun}${value === 1 ? "" : "s"}`;

function span(seconds) {
  const [size, unit] = [[86400, "d"], [3600, "h"], [60, "min"]].find(([size]) => seconds >= 2 * size) ?? [1, "s"];
  return `${Math.max(0, Math.round(seconds / size))} ${unit}`;
}

// Times are in UTC, as in the alerts' texts and the log.
const stamp = (seconds) => new Date(1000 * seconds).toISOString().replace("T", " ");
const time = (seconds) => `${stamp(seconds).slice(0, 16)} UTC`;

function period(from, to) {
  const [first, last] = [from, to].map((seconds) => stamp(seconds).slice(0, to - from < 300 ? 19 : 16));
  return `${first} to ${first.slice(0, 10) === last.slice(0, 10) ? last.slice(11) : last} UTC`;
}

// Shares near 0 or 1 need more digits to differ.
function change({ baseline, now }) {
  const digits = baseline < 0.02 || baseline >= 0.98 ? 5 : 3;
  return `${share(baseline, digits)} → ${share(now, digits)}`;
}

const beganAt = (alert) => Math.min(...alert.slices.map((slice) => slice.began));
const severity = (alert) => (alert.is_warning ? "warn" : "bad");
