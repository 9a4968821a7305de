// Which resource on a route's way holds its requests up, and the sentence that says so.

import {meaningOf} from './api.js';
import {KINDS} from './views.js';
import {capitalized, counted, formatCount, formatTime, listed, sum} from './words.js';

/**
 * @typedef {import('./period.js').Period} Period
 * @typedef {import('./server.js').Resource} Resource
 * @typedef {Period['way'][number] & {now: Resource}} Stop
 */

/** A mean wait counts from this long, and from this share of the time that it is part of. */
const NOTABLE_MS = 2;
const NOTABLE_SHARE = 0.25;
/** Failures count from this share of the requests that ended. */
const NOTABLE_FAILURES = 0.01;

/** @param {Stop} stop */
const nameOf = ({section, name}) => `${KINDS[section].noun} ${name}`;

/** @param {Stop} stop */
const waitersAt = ({section, now}) =>
  section === 'dispatchers' ? now.queued + now.blocked : now.waiters;

/** The node's threads that are held there. A dependency holds callers too. @param {Stop} stop */
const heldAt = stop => waitersAt(stop) + (stop.section === 'dependencies' ? stop.now.active : 0);

/** A task that runs on its caller has a thread of another dispatcher. @param {Resource} ledger */
const busyThreads = ({running, onCaller}) => running - onCaller;

/** @param {Stop} stop @param {Period} period */
const isFailing = ({failures}, {ended}) => failures > 0 && failures >= NOTABLE_FAILURES * ended;

/** @param {number} ms @param {number} whole */
const isNotable = (ms, whole) => ms >= NOTABLE_MS && ms >= NOTABLE_SHARE * whole;

/**
 * The busy threads of the dispatchers that are not on the way. A resource counts the threads of the
 * whole node, so this many of those that it holds may have nothing to do with the route.
 * @param {Stop[]} way @param {Record<string, Resource>} dispatchers
 */
function countStrangers(way, dispatchers) {
  const own = way.filter(({section}) => section === 'dispatchers');
  return sum(Object.values(dispatchers).map(busyThreads)) - sum(own.map(({now}) => now.running));
}

/**
 * A dispatcher fills up because of whatever holds its threads, so a later stop is blamed first.
 * Times are known only for requests that have ended, so the threads held now count as well.
 * @param {Stop[]} way @param {Period} period @param {number} strangers @returns {Stop | undefined}
 */
function findBottleneck([dispatcher, ...later], period, strangers) {
  const threadMs = period.workMs + sum(later.map(stop => stop.ms));
  const {running, settings, limit, onCaller} = dispatcher.now;
  const hasOpen = period.open > 0;
  const isShort = isFailing(dispatcher, period) ||
    isNotable(dispatcher.ms, dispatcher.ms + threadMs) ||
    hasOpen && waitersAt(dispatcher) + onCaller > 0;
  const isCrowded = hasOpen && running >= Math.min(settings.maxThreads, limit || Infinity) / 2;

  /** @param {Stop} stop */
  const weight = stop => {
    const surelyHeld = Math.min(heldAt(stop) - strangers, running);
    const held = hasOpen ? surelyHeld / Math.max(running, 1) : 0;
    const time = isNotable(stop.ms, threadMs) ? stop.ms / threadMs : 0;
    // A call takes time even when all is well. It is a bottleneck once something runs short.
    const isWait = stop.section !== 'dependencies' || isShort || isCrowded ||
      hasOpen && waitersAt(stop) > 0;
    const share = isWait ? Math.max(time, held >= 0.5 ? held : 0) : 0;
    return share + (isFailing(stop, period) ? 1 : 0);
  };
  const [worst] = later.filter(weight).sort((one, other) => weight(other) - weight(one));
  return worst || (isShort ? dispatcher : undefined);
}

/** @param {Stop} stop @param {Stop} dispatcher @param {Record<string, Resource>} dispatchers */
function describeNow(stop, dispatcher, dispatchers) {
  const {section, now} = stop;
  const waiters = waitersAt(stop);
  if (section === 'dependencies') {
    const held = heldAt(stop);
    const busy = busyThreads(dispatcher.now);
    const areAllOwn = held <= busy && countStrangers([dispatcher], dispatchers) <= 0;
    return held > 0 && (areAllOwn
      ? `it holds ${formatCount(held)} of ${dispatcher.name}’s ${counted(busy, 'busy thread')}`
      : `it holds ${counted(held, 'thread')} across the node`);
  }
  if (waiters === 0) return '';
  if (section === 'dispatchers') {
    return `${counted(waiters, 'task waits', 'tasks wait')} for its ` +
      counted(busyThreads(now), 'busy thread');
  }
  const leaked = now.leaked ? ` (${formatCount(now.leaked)} leaked)` : '';
  const what = section === 'pools' ? `its ${counted(now.settings.size, 'connection')}` : 'it';
  return `${counted(waiters, 'thread waits', 'threads wait')} for ${what}${leaked}`;
}

/**
 * @param {Stop} stop @param {Stop} dispatcher @param {Period} period
 * @param {Record<string, Resource>} dispatchers
 */
function describeBottleneck(stop, dispatcher, {isLive, open}, dispatchers) {
  const facts = listed([
    open > 0 && describeNow(stop, dispatcher, dispatchers),
    stop.ms >= NOTABLE_MS && `finished requests waited ${formatTime(stop.ms)} there`,
  ]);
  const failures = stop.failures <= 0 ? '' : ` ${counted(stop.failures, 'request')} failed ` +
    `there, most recently because ${meaningOf(stop.lastFailure)}.`;
  return `${capitalized(nameOf(stop))} ${isLive ? 'is' : 'was'} the bottleneck` +
    `${facts && ': '}${facts}.${failures}`;
}

/** @param {Stop[]} way @param {Period} period */
function describeFlow([dispatcher, ...later], {timed, workMs, open}) {
  if (timed === 0) {
    return open > 0 ? `No bottleneck: ${counted(open, 'request is', 'requests are')} under way.`
      : 'No request has ended here yet.';
  }
  const [longest] = [
    {ms: workMs, where: 'in the route’s own work'},
    {ms: dispatcher.ms, where: `in the queue of ${dispatcher.name}`},
    ...later.map(stop => ({ms: stop.ms, where: `at ${nameOf(stop)}`})),
  ].sort((one, other) => other.ms - one.ms);
  return `No bottleneck: the largest part of a request’s time, ${formatTime(longest.ms)}, ` +
    `is spent ${longest.where}.`;
}

/**
 * @param {Stop[]} way @param {Period} period @param {Record<string, Resource>} dispatchers
 * @returns {{at?: Stop, sentence: string}}
 */
export function judge(way, period, dispatchers) {
  if (!period.isLive && period.requests === 0) {
    return {sentence: 'No request has come this way yet. Send some, from this page or with curl.'};
  }
  const at = findBottleneck(way, period, Math.max(0, countStrangers(way, dispatchers)));
  if (!at) return {sentence: describeFlow(way, period)};
  return {at, sentence: describeBottleneck(at, way[0], period, dispatchers)};
}
