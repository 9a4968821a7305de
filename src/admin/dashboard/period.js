// What one route did lately, from the differences between readings of its totals.

import {sum} from './words.js';

/**
 * @typedef {import('./server.js').RouteTotals} RouteTotals
 * @typedef {{node: string, at: number, totals: RouteTotals}} Reading
 *
 * @typedef {object} Period
 * @property {boolean} isLive if not, the route is idle, and this is all of its last traffic
 * @property {number | null} rate requests a second, if it is live
 * @property {number} requests
 * @property {number} open
 * @property {number} ended
 * @property {number} degraded
 * @property {number} errors
 * @property {number} disconnected their clients left before the reply, as a stopped load's do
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
  const unsuccessful = grown(totals => sum(Object.values(totals.reasons)));
  const disconnected = grown(totals => totals.reasons.disconnect || 0);
  return {
    requests: grown(totals => totals.requests),
    open: now.open,
    ended: grown(totals => totals.succeeded) + unsuccessful,
    degraded: grown(totals => totals.degraded),
    errors: unsuccessful - disconnected,
    disconnected,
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

/** Whether the two can be subtracted. @param {Reading} last @param {Reading} next */
const continues = (last, {node, totals}) =>
  node === last.node && totals.path === last.totals.path && totals.requests >= last.totals.requests;

/**
 * @param {string} node @param {RouteTotals} totals @param {number} at on a steady clock
 * @returns {Period}
 */
export function addReading(node, totals, at) {
  const reading = {node, at, totals};
  if (readings.length > 0 && !continues(readings[readings.length - 1], reading)) forgetReadings();
  readings.push(reading);
  while (readings.length > 2 && at - readings[1].at >= WINDOW_MS) readings.shift();

  const [oldest] = readings;
  const recent = difference(totals, oldest.totals);
  const isLive = recent.requests + recent.open + recent.ended > 0;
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
