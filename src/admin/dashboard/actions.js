// What every change to the server has in common: the token, and an entry under Activity.

import {addEntry, showProblem, showSuccess, updateCommand} from './activity.js';
import {describeSilence, hearFrom, refresh, shownNode, shownState} from './monitor.js';
import {ask} from './server.js';
import {askForToken} from './token.js';

/** @typedef {import('./server.js').Reply} Reply */

/** Resolves with false if the server wants a token and the user gives none. */
export async function mayWrite() {
  const state = shownState();
  return !state || state.adminWrites !== 'need-token' || askForToken();
}

/**
 * Reads the state for an action that depends on it, and lists the action as failed if it cannot.
 * @param {string} title @param {import('./server.js').Section} section @param {string} name
 * @returns {Promise<import('./server.js').Resource | null>}
 */
export async function readResource(title, section, name) {
  const state = shownState() && await refresh();
  if (state && state[section][name]) return state[section][name];
  const detail = state ? `a reload has removed ${name}` : describeSilence();
  showProblem(addEntry(title), {status: state ? 404 : 0, body: {detail}});
  return null;
}

/**
 * @param {string} title
 * @param {import('./server.js').Call} call
 * @param {(body: any) => string} summarize a success
 * @returns {Promise<{reply: Reply, result: HTMLElement} | null>} null if nothing was sent
 */
export async function perform(title, call, summarize) {
  if (!await mayWrite()) return null;
  const write = {...call, admin: true};
  const result = addEntry(title, write);
  let reply = await ask(write);
  if (reply.status === 401 && await askForToken()) {
    updateCommand(result, write);
    reply = await ask(write);
  }
  if (reply.node) hearFrom(reply.node);
  if (reply.status === 200) {
    const elsewhere = reply.node === shownNode() ? '' : ` on ${reply.node}, not the node shown`;
    showSuccess(result, summarize(reply.body) + elsewhere);
  } else {
    showProblem(result, reply);
  }
  refresh();
  return {reply, result};
}
