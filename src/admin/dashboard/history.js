// What happened in the last minutes, from the differences between readings of the counters.

/**
 * @typedef {import('./server.js').State} State
 * @typedef {Map<string, number>} Counters  by "WHAT" for the whole server, and "WHAT DISPATCHER"
 */

export const BUCKET_MS = 2000;
export const BUCKETS = 90;
export const OUTCOMES = /** @type {const} */ (
  ['completed', 'diverted', 'rejected', 'discarded', 'expired', 'cancelled', 'failed']);

/** By the bucket's number since the page opened. @type {Map<number, Counters>} */
const buckets = new Map();
/** @type {{node: string, at: number, requests: number, counters: Counters} | null} */
let previous = null;
let wasSilent = false;

/** The key under which a bucket has the share of its time for which there are no figures. */
export const GAP = 'gap';

/** Leaves a gap up to the next reading: nothing says when in that time the work was done. */
export function recordSilence() {
  wasSilent = true;
}

/** @param {Counters} counters @param {string} key @param {number} amount */
const add = (counters, key, amount) => counters.set(key, (counters.get(key) || 0) + amount);

/** @param {State} state @returns {Counters} by "WHAT NAME" */
function countersOf({dispatchers, pools, dependencies, locks}) {
  const counters = new Map();
  /** @param {string} what @param {string} name @param {import('./server.js').Times} times */
  const setTimes = (what, name, {count, seconds}) =>
    counters.set(`${what}.count ${name}`, count).set(`${what}.ms ${name}`, seconds * 1000);
  for (const [name, dispatcher] of Object.entries(dispatchers)) {
    OUTCOMES.forEach(outcome => counters.set(`${outcome} ${name}`, dispatcher[outcome]));
    setTimes('queue', name, dispatcher.queueWait);
    setTimes('run', name, dispatcher.runTime);
  }
  for (const [name, pool] of Object.entries(pools)) setTimes('connection', name, pool.wait);
  for (const [name, lock] of Object.entries(locks)) setTimes('lock', name, lock.wait);
  for (const [name, {callTime}] of Object.entries(dependencies)) setTimes('call', name, callTime);
  return counters;
}

/** @param {Counters} now @param {Counters} before @returns {Counters} */
function growth(now, before) {
  const grown = new Map();
  for (const [key, value] of now) {
    const last = before.get(key) || 0;
    // A counter that fell has started again, with its server or its dispatcher.
    const amount = value < last ? value : value - last;
    if (amount === 0) continue;
    add(grown, key, amount);
    add(grown, key.split(' ')[0], amount);
  }
  return grown;
}

/** @param {State} state @param {number} at in milliseconds, on a steady clock */
export function record(state, at) {
  const counters = countersOf(state);
  const last = Math.floor(at / BUCKET_MS);
  const oldest = last - BUCKETS + 1;
  if (previous && previous.node !== state.node) {
    buckets.clear();
  } else if (previous) {
    // Spread over the time between the readings, which is long in a background tab.
    const since = Math.min(previous.at, at - 1);
    const hasRestarted = state.requests < previous.requests;
    const grown = wasSilent || hasRestarted ? new Map([[GAP, (at - since) / BUCKET_MS]])
      : growth(counters, previous.counters);
    for (let number = Math.max(oldest, Math.floor(since / BUCKET_MS)); number <= last; number++) {
      const overlap = Math.min(at, (number + 1) * BUCKET_MS) - Math.max(since, number * BUCKET_MS);
      const bucket = buckets.get(number) || new Map();
      grown.forEach((amount, key) => add(bucket, key, amount * overlap / (at - since)));
      buckets.set(number, bucket);
    }
  }
  for (const number of buckets.keys()) {
    if (number < oldest) buckets.delete(number);
  }
  previous = {node: state.node, at, requests: state.requests, counters};
  wasSilent = false;
}

/**
 * The amount in each bucket up to the last reading, oldest first.
 * @param {string} what @param {string} dispatcher or '' for the whole server
 */
export function series(what, dispatcher) {
  const key = dispatcher ? `${what} ${dispatcher}` : what;
  const oldest = Math.floor((previous ? previous.at : 0) / BUCKET_MS) - BUCKETS + 1;
  return Array.from({length: BUCKETS}, (_, index) => {
    const bucket = buckets.get(oldest + index);
    return bucket && bucket.get(key) || 0;
  });
}
