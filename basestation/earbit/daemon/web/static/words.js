// How places, times and amounts are written.
import { element } from "./dom.js";

let dateAndTime, timeOnly;

/** Show times in the site's zone or, if it names none, in the browser's. */
export function useTimezone(name) {
  const options = { timeZone: name ?? undefined, timeStyle: "medium", hourCycle: "h23" };
  dateAndTime = new Intl.DateTimeFormat(undefined, { ...options, dateStyle: "medium" });
  timeOnly = new Intl.DateTimeFormat(undefined, options);
}

export const when = (time) => (time ? dateAndTime.format(new Date(time)) : "time unknown");
export const clock = (time) => (time ? timeOnly.format(new Date(time)) : "time unknown");
export const count = (n, noun) => `${n.toLocaleString()} ${noun}${n === 1 ? "" : "s"}`;
export const amount = (value, digits, unit) => (value == null ? "–" : `${value.toFixed(digits)}${unit}`);
export const radius = ({ radius_m }) =>
  radius_m == null ? "–" : `± ${amount(radius_m, radius_m < 10 ? 1 : 0, " m")}`;

export function place({ x, y, lat, lon }) {
  if (lat != null) return `${lat.toFixed(5)}, ${lon.toFixed(5)}`;
  return x == null ? "No fix" : `x ${x.toFixed(1)}, y ${y.toFixed(1)}`;
}

export const beyond = ({ bearing_deg }) =>
  `Beyond the motes${bearing_deg == null ? "" : `, at ${Math.round(bearing_deg)}° from their middle`}`;

export function duration(seconds) {
  if (seconds < 90) return `${Math.round(seconds)} s`;
  if (seconds < 5400) return `${Math.round(seconds / 60)} min`;
  if (seconds < 172800) return `${(seconds / 3600).toFixed(1)} h`;
  return `${Math.round(seconds / 86400)} days`;
}

export const route = ({ parent, hops, link_quality }) =>
  `${count(hops, "hop")}, to ${parent ?? "a gateway"} at ${Math.round(100 * link_quality)}%`;

export const capital = (word) => word[0].toUpperCase() + word.slice(1);

export function verdictPill({ verdict, open }) {
  if (open && verdict === "unchecked") return element("span", "pill active", "Ongoing");
  return element("span", `pill ${verdict}`, capital(verdict));
}
