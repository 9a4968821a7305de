// Asking the node to load itself, and following each load's tally.

import {perform, readResource} from './actions.js';
import {addEntry, showNotSent} from './activity.js';
import {bodyKeysOf} from './api.js';
import {byId, element, setText} from './dom.js';
import {askShownNode, hasSeveralNodes, shownNode} from './monitor.js';
import {withQuery} from './server.js';
import {drawTally} from './tally.js';
import {suggestRoute} from './way.js';
import {counted, formatCount} from './words.js';

/**
 * @typedef {import('./server.js').Load} Load
 * @typedef {{node: string, load: Load, result: HTMLElement}} Followed
 * @typedef {(title: string, target: string, order: Record<string, unknown>) => Promise<unknown>}
 *   Start  `target` is the route as /admin/routes names it.
 */

const PATH = '/admin/load';
/** Below the 65 s that the balancer configs give a reply. */
const DEADLINE = '60s';
/** Past the deadline, so that a request gets its 504 and is not hung up on. */
const TIMEOUT = '65s';

/** The loads that were running when last seen. @type {Set<Followed>} */
const followed = new Set();
/** The rate that the page last started on each target. @type {Map<string, Followed>} */
const rates = new Map();
/** Changes whenever a request for a load has ended. A list asked for earlier may lack that load. */
let epoch = 0;
/** A load that is listed before its reply has come must not be taken for someone else's. */
let isStarting = false;
/** Counts the presses of Stop. */
let stops = 0;
/** @type {Promise<unknown>} */
let lastTurn = Promise.resolve();

/** @param {Record<string, unknown>} order */
const callFor = order => ({method: 'POST', path: PATH, body: JSON.stringify(order), admin: true});

/** @param {string} dispatcher @param {Record<string, string>} work */
export const dispatchOrder = (dispatcher, work) =>
  ({route: withQuery(`/dispatch/${dispatcher}`, {...work, deadline: DEADLINE}), timeout: TIMEOUT});

/**
 * Loads are started and stopped in turn, so that a rate knows the one that it replaces, and Stop
 * does not overtake a load that is on its way.
 * @param {() => unknown} act
 */
const inTurn = act => (lastTurn = lastTurn.then(act, act));

/** A start is dropped if Stop is pressed before its turn. @param {() => unknown} start */
function unlessStopped(start) {
  const stopsBefore = stops;
  return inTurn(() => stops === stopsBefore && start());
}

/** Resolves with the load if it began on the node shown, or else with null. @type {Start} */
async function startLoad(title, target, order) {
  isStarting = true;
  const done = await perform(title, callFor(order), () => 'started');
  isStarting = false;
  epoch++;
  if (!done || done.reply.status !== 200 || done.reply.node !== shownNode()) return null;
  const started = {node: done.reply.node, load: done.reply.body, result: done.result};
  followed.add(started);
  suggestRoute(target);
  return started;
}

/** @param {string} title @param {string} path */
const deleteLoads = (title, path) =>
  perform(title, {method: 'DELETE', path}, ({stopped}) => `stopped ${counted(stopped, 'load')}`);

/** @param {string} target */
const hasRate = target => followed.has(rates.get(target));

/** Takes the place of the rate that is running on the target, once it has begun. @type {Start} */
async function replaceRate(title, target, order) {
  if (hasSeveralNodes()) {
    showNotSent(addEntry(title), 'Several nodes answer at this address, so the page could not ' +
      'be sure to change or stop a steady rate. Open a node’s own address, or send a burst.');
    return;
  }
  const replaced = hasRate(target) && rates.get(target).load.id;
  const started = await startLoad(title, target, order);
  if (!started) return;
  rates.set(target, started);
  if (replaced) await deleteLoads(`Stop load ${replaced}`, withQuery(PATH, {id: String(replaced)}));
}

/** @type {Start} */
export const startBurst = (title, target, order) =>
  unlessStopped(() => startLoad(title, target, order));

/** @type {Start} */
export const startRate = (title, target, order) =>
  unlessStopped(() => replaceRate(title, target, order));

/** Does nothing unless the page has a rate running on the target. @type {Start} */
export const changeRate = (title, target, order) =>
  unlessStopped(() => hasRate(target) && replaceRate(title, target, order));

export function stopLoads() {
  stops++;
  return inTurn(async () => {
    const done = await deleteLoads('Stop', PATH);
    if (done && done.reply.status === 200) rates.clear();
  });
}

export const release = () => perform('Release', {method: 'POST', path: '/admin/release'},
  ({released}) => `released ${formatCount(released)}`);

/** @param {string} dispatcher @param {number} burst */
export const hold = (dispatcher, burst) =>
  startBurst(`Hold ${formatCount(burst)} on ${dispatcher}`, `/dispatch/${dispatcher}`,
    {...dispatchOrder(dispatcher, {hold: 'true'}), burst});

/** Holds a request for each free place, and one more. @param {string} name */
export async function overfill(name) {
  const stopsBefore = stops;
  const dispatcher = await readResource(`Overfill ${name}`, 'dispatchers', name);
  if (!dispatcher || stops !== stopsBefore) return;
  const {settings, running, onCaller, queued, permitsFree} = dispatcher;
  const queue = settings.queue === 'unbounded' ? Infinity : settings.queue;
  const busy = running - onCaller;
  const places = Math.max(0, settings.maxThreads - busy) + Math.max(0, queue - queued);
  const free = Math.min(places, permitsFree === null ? Infinity : permitsFree);
  hold(name, Math.min(free + 1, bodyKeysOf(PATH, 'post').burst.maximum));
}

/** Lists a load that curl, another tab or an earlier visit began. @param {Load} load */
function adopt(load) {
  const order = Object.entries(bodyKeysOf(PATH, 'post'))
    .filter(([key, schema]) => load[key] !== null && load[key] !== schema.default)
    .map(([key]) => [key, load[key]]);
  const result = addEntry(`Load ${load.id}, begun elsewhere`, callFor(Object.fromEntries(order)));
  followed.add({node: shownNode(), load, result});
}

/** After a restart or a reset, ids begin again. @param {Followed} known @param {Load} now */
const isSame = ({node, load}, now) => node === shownNode() && load.id === now.id &&
  load.route === now.route && load.elapsedMs <= now.elapsedMs;

/** @param {Followed} lost @param {string} why */
function giveUp(lost, why) {
  drawTally(lost.result, {...lost.load, state: 'last seen', running: false});
  lost.result.append(element('p', {}, why));
  followed.delete(lost);
}

/** @param {number} count */
const showRunning = count =>
  setText(byId('stop'), count ? `Stop ${counted(count, 'load')}` : 'Stop');

/** @param {import('./server.js').State} state */
export async function followLoads({adminWrites}) {
  if (adminWrites !== 'allowed') {
    followed.forEach(known => giveUp(known, 'The page no longer has the right to list loads.'));
    showRunning(0);
    return;
  }
  const askedIn = epoch;
  const reply = await askShownNode({path: PATH, admin: true});
  if (reply.status !== 200 || askedIn !== epoch) return;
  /** @type {Load[]} */
  const loads = reply.body.loads;
  const running = loads.filter(load => load.running);
  if (!isStarting) {
    running.filter(load => ![...followed].some(known => isSame(known, load))).forEach(adopt);
  }
  for (const known of followed) {
    const now = loads.find(load => isSame(known, load));
    if (now) drawTally(known.result, known.load = now);
    else giveUp(known, 'The node shown no longer lists this load, as after a restart.');
    if (!known.load.running) followed.delete(known);
  }
  showRunning(running.length);
}
