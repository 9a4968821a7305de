// Polls the server, one request at a time. Behind a balancer it keeps to one node.

import {ask} from './server.js';

/**
 * @typedef {import('./server.js').State} State
 * @typedef {import('./server.js').Reply} Reply
 *
 * @typedef {object} Observer
 * @property {(state: State) => Promise<void>} onState
 * @property {(reply: Reply) => void} onSilence
 */

const INTERVAL_MS = 500;
/** How long a node may go unseen before the page forgets it. */
const NODE_MEMORY_MS = 5000;
/** How often a question is put to a balancer in the hope of reaching the node that is shown. */
const MOST_TRIES = 12;

/** @type {Observer} */
let observer;
/** When each node last answered. The first is the one shown. @type {Map<string, number>} */
const nodes = new Map();
/** @type {State | null} */
let lastState = null;
/** @type {Promise<State | null>} */
let latest = Promise.resolve(null);
let pollIsWaiting = false;

/** @returns {string} as its Spillway-Node header names it */
export const shownNode = () => nodes.keys().next().value;

/** Null while the server is not answering. */
export const shownState = () => lastState;

export const hasSeveralNodes = () => nodes.size > 1;

/** Says why there is no state. */
export const describeSilence = () =>
  `${hasSeveralNodes() ? 'the node shown' : 'the server'} did not answer`;

/** @param {string} node */
export function hearFrom(node) {
  const now = performance.now();
  nodes.set(node, now);
  for (const [other, seenAt] of nodes) {
    if (now - seenAt > NODE_MEMORY_MS) nodes.delete(other);
  }
}

/**
 * For reading only, because it asks again when another node answers. If only others do, the reply
 * has status 0, and its body names the `missedNode`.
 * @param {import('./server.js').Call} call @returns {Promise<Reply>}
 */
export async function askShownNode(call) {
  for (let tries = 0; tries < MOST_TRIES; tries++) {
    const reply = await ask(call);
    if (!reply.node) return reply;
    hearFrom(reply.node);
    if (reply.node === shownNode()) return reply;
  }
  return {status: 0, body: {missedNode: shownNode()}};
}

async function poll() {
  pollIsWaiting = false;
  const reply = await askShownNode({path: '/admin/state', admin: true});
  lastState = reply.status === 200 && reply.body.dispatchers ? reply.body : null;
  if (lastState) await observer.onState(lastState);
  else observer.onSilence(reply);
  return lastState;
}

/** Resolves with a state that was asked for after this call, or null if none came. */
export function refresh() {
  if (!pollIsWaiting) latest = latest.then(poll, poll);
  pollIsWaiting = true;
  return latest;
}

/** @param {Observer} newObserver */
export function watch(newObserver) {
  observer = newObserver;
  const tick = () => refresh().finally(() => setTimeout(tick, INTERVAL_MS));
  tick();
}
