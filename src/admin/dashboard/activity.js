// The list of what was done, newest first: what came of each action, and its curl command.

import {curlCommand} from './curl.js';
import {badge, button, byId, element, setText} from './dom.js';

const MOST_ENTRIES = 20;

/** @param {number} status 0 if no reply came */
export const statusBadge = status =>
  badge(status === 200 ? 'completed' : 'rejected', String(status || 'No reply'));

/** @param {string} title @param {string} command */
function commandBox(title, command) {
  const code = element('code', {}, command);
  const copy = button('Copy', `Copy the command for: ${title}`, () => {
    getSelection().selectAllChildren(code);
    // navigator.clipboard is missing on plain HTTP, which is how a private network serves this.
    document.execCommand('copy');
  });
  return element('div', {class: 'command'}, code, copy);
}

/**
 * @param {string} title @param {import('./server.js').Call} [call] none if nothing was sent
 * @returns {HTMLElement} where the result goes
 */
export function addEntry(title, call) {
  const result = element('div', {class: 'result'}, element('p', {}, 'Waiting for the reply'));
  const list = byId('activity');
  list.prepend(element('li', {},
    element('h3', {}, title, element('time', {}, new Date().toLocaleTimeString('en-GB'))),
    result,
    ...call ? [commandBox(title, curlCommand(call))] : []));
  // The tally of a running load stays, however old it is.
  Array.from(list.children).slice(MOST_ENTRIES)
    .filter(entry => !entry.querySelector('[aria-busy=true]')).forEach(entry => entry.remove());
  return result;
}

/** @param {HTMLElement} result of the entry @param {import('./server.js').Call} call */
export function updateCommand(result, call) {
  setText(result.parentElement.querySelector('.command code'), curlCommand(call));
}

/** @param {HTMLElement} result @param {string} why */
export function showNotSent(result, why) {
  result.replaceChildren(element('p', {}, badge('cancelled', 'Not sent'), ' ', why));
}

/** @param {HTMLElement} result @param {string} summary */
export function showSuccess(result, summary) {
  result.replaceChildren(element('p', {}, statusBadge(200), ' ', summary));
}

/** @param {HTMLElement} result @param {import('./server.js').Reply} reply */
export function showProblem(result, {status, body: {reason, detail, hint}}) {
  result.replaceChildren(
    element('p', {}, statusBadge(status), ' ', [reason, detail].filter(Boolean).join(': ')),
    ...hint ? [element('p', {}, hint)] : []);
}
