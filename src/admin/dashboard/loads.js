// Asking the node to load itself, and following each load's tally.

import {perform, readResource} from './actions.js';
import {addEntry} from './activity.js';
import {bodyKeysOf} from './api.js';
import {byId, element, setText} from './dom.js';
import {askShownNode, shownNode} from './monitor.js';
import {withQuery} from './server.js';
import {drawTally} from './tally.js';
import {showRoute} from './way.js';
import {counted, formatCount} from './words.js';

/**
 * @typedef {import('./server.js').Load} Load
 * @typedef {{node: string, load: Load, result: HTMLElement}} Followed
 */

const PATH = '/admin/load';
/** Below the 65 s that the balancer configs give a reply. */
const DEADLINE = '60s';
/** Past the deadline, so that a request gets its 504 and is not hung up on. */
const TIMEOUT = '65s';

/** The loads that were running when last seen. @type {Set<Followed>} */
const followed = new Set();
/** Changes whenever the page asks for a load or hears its id. A list from meanwhile is unsure. */
let epoch = 0;
let starting = 0;

/** @param {Record<string, unknown>} order */
const callFor = order => ({method: 'POST', path: PATH, body: JSON.stringify(order), admin: true});

/** @param {string} dispatcher @param {Record<string, string>} work */
export const dispatchOrder = (dispatcher, work) =>
  ({route: withQuery(`/dispatch/${dispatcher}`, {...work, deadline: DEADLINE}), timeout: TIMEOUT});

/**
 * @param {string} title
 * @param {string} target the route as /admin/routes names it
 * @param {Record<string, unknown>} order
 * @returns {Promise<Followed | null>}
 */
export async function startLoad(title, target, order) {
  starting++;
  const done = await perform(title, callFor(order), () => 'started');
  starting--;
  epoch++;
  if (!done || done.reply.status !== 200 || done.reply.node !== shownNode()) return null;
  const started = {node: done.reply.node, load: done.reply.body, result: done.result};
  followed.add(started);
  showRoute(target);
  return started;
}

/** @param {Followed | null} started */
export const isRunning = started => followed.has(started);

/** @param {number} [id] none stops them all */
export const stopLoads = id => perform(id ? `Stop load ${id}` : 'Stop',
  {method: 'DELETE', path: withQuery(PATH, {id: String(id || '')})},
  ({stopped}) => `stopped ${counted(stopped, 'load')}`);

export const release = () => perform('Release', {method: 'POST', path: '/admin/release'},
  ({released}) => `released ${formatCount(released)}`);

/** @param {string} dispatcher @param {number} burst */
export const hold = (dispatcher, burst) =>
  startLoad(`Hold ${formatCount(burst)} on ${dispatcher}`, `/dispatch/${dispatcher}`,
    {...dispatchOrder(dispatcher, {hold: 'true'}), burst});

/** Holds a request for each free place, and one more. @param {string} name */
export async function overfill(name) {
  const dispatcher = await readResource(`Overfill ${name}`, 'dispatchers', name);
  if (!dispatcher) return;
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

/** @param {Followed} lost */
function showLost({load, result}) {
  drawTally(result, {...load, state: 'last seen', running: false});
  result.append(element('p', {}, 'The node shown no longer lists this load, as after a restart.'));
}

/** @param {import('./server.js').State} state */
export async function followLoads({adminWrites}) {
  const askedIn = epoch;
  const reply = adminWrites === 'allowed' && await askShownNode({path: PATH, admin: true});
  if (!reply || reply.status !== 200 || askedIn !== epoch) return;
  /** @type {Load[]} */
  const loads = reply.body.loads;
  const running = loads.filter(load => load.running);
  if (starting === 0) {
    running.filter(load => ![...followed].some(known => isSame(known, load))).forEach(adopt);
  }
  for (const known of followed) {
    const now = loads.find(load => isSame(known, load));
    if (now) drawTally(known.result, known.load = now);
    else showLost(known);
    if (!now || !now.running) followed.delete(known);
  }
  setText(byId('stop'), running.length ? `Stop ${counted(running.length, 'load')}` : 'Stop');
}
