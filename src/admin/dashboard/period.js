// What one route did lately, from the differences between readings of its totals.

import {sum} from './words.js';

/**
 * @typedef {import('./server.js').RouteTotals} RouteTotals
 * @typedef {{at: number, totals: RouteTotals}} Reading
 *
 * @typedef {object} Period
 * @property {boolean} isLive if not, the route is idle, and this is all of its last traffic
 * @property {number | null} rate requests a second, if it is live
 * @property {number} requests
 * @property {number} open
 * @property {number} succeeded
 * @property {number} degraded
 * @property {number} unsuccessful
 * @property {number} timed
 * @property {number | null} p50
 * @property {number | null} p99
 * @property {number} workMs a mean, as each stop's `ms` is
 * @property {(import('./server.js').Stop & {ms: number})[]} way
 */

export const WINDOW_MS = 5000;

/** Those of the window, and the one before it. @type {Reading[]} */
let readings = [];
/** The totals from before the latest traffic, or null for all that there is. @type {RouteTotals} */
let beforeTraffic = null;
let wasLive = false;

export function forgetReadings() {
  readings = [];
  beforeTraffic = null;
  wasLive = false;
}

/** By nearest rank. @param {[number, number][]} buckets @param {number} rank */
function percentile(buckets, rank) {
  let left = Math.max(1, Math.ceil(rank * sum(buckets.map(([, count]) => count)) - 1e-6));
  const found = buckets.find(([, count]) => (left -= count) <= 0);
  return found ? found[0] : null;
}

/** @param {RouteTotals} now @param {RouteTotals | null} before */
function difference(now, before) {
  /** @param {(totals: RouteTotals) => number} of */
  const grown = of => of(now) - (before ? of(before) : 0);
  const timed = grown(totals => totals.timed);
  /** @param {number} seconds */
  const meanMs = seconds => timed ? Math.max(0, 1000 * seconds / timed) : 0;
  const counted = new Map(before ? before.latency : []);
  /** @type {[number, number][]} */
  const latency = now.latency.map(([bound, count]) => [bound, count - (counted.get(bound) || 0)]);
  return {
    requests: grown(totals => totals.requests),
    open: now.open,
    succeeded: grown(totals => totals.succeeded),
    degraded: grown(totals => totals.degraded),
    unsuccessful: grown(totals => sum(Object.values(totals.reasons))),
    timed,
    p50: percentile(latency, 0.5),
    p99: percentile(latency, 0.99),
    workMs: meanMs(grown(totals => totals.workSeconds)),
    way: now.way.map(stop => {
      const {seconds = 0, failures = 0} = (before ? before.way : [])
        .find(({section, name}) => section === stop.section && name === stop.name) || {};
      return {...stop, ms: meanMs(stop.seconds - seconds), failures: stop.failures - failures};
    }),
  };
}

/** @param {RouteTotals} totals @param {number} at on a steady clock @returns {Period} */
export function addReading(totals, at) {
  const last = readings[readings.length - 1];
  if (last && (last.totals.path !== totals.path || last.totals.requests > totals.requests)) {
    forgetReadings();
  }
  readings.push({at, totals});
  while (readings.length > 2 && at - readings[1].at >= WINDOW_MS) readings.shift();

  const [oldest] = readings;
  const recent = difference(totals, oldest.totals);
  const isLive = recent.requests + recent.open + recent.succeeded + recent.unsuccessful > 0;
  if (isLive && !wasLive && readings.length > 1) {
    // The quiet time before the traffic is left out, so that it does not lower the rate.
    readings = readings.slice(-2);
    beforeTraffic = readings[0].totals;
  }
  wasLive = isLive;
  if (!isLive) return {...difference(totals, beforeTraffic), isLive, rate: null};
  const span = at - readings[0].at;
  return {...recent, isLive, rate: span > 0 ? 1000 * recent.requests / span : null};
}
