// One row for each resource, with the buttons that act on it.

import {operationOf} from './api.js';
import {badge, button, byId, element, setChildren, setText} from './dom.js';
import {drawGauge} from './gauge.js';
import {hold, overfill} from './loads.js';
import {openRetune} from './retune.js';
import {KINDS} from './views.js';
import {formatCount} from './words.js';

/** @typedef {import('./server.js').Section} Section */

/** Under overload a place is free for an instant after each task, so "full" alone would flicker. */
const AFTERGLOW_MS = 2000;

/** @type {WeakMap<Element, {total: number, seenAt: number}>} */
const overflows = new WeakMap();

/** @param {string} name */
const isLab = name => name.startsWith('lab-');

/**
 * The user's own dispatchers come first. If there are any, the lab's are set aside.
 * @param {import('./server.js').State} state
 */
export function sortDispatchers({dispatchers}) {
  const names = Object.keys(dispatchers);
  const own = names.filter(name => !isLab(name) && name !== 'default-dispatcher');
  if (own.length === 0) return {shown: names, aside: []};
  return {shown: [...own, 'default-dispatcher'], aside: names.filter(isLab)};
}

/** @param {Section} section @param {string} name */
function buttonsFor(section, name) {
  const buttons = [];
  if (section === 'dispatchers') {
    buttons.push(button('Hold one', `Hold one request on ${name}`, () => hold(name, 1)),
      button('Overfill', `Overfill ${name}`, () => overfill(name)));
  }
  if (section === 'dependencies') {
    buttons.push(
      button('Slow it', `Slow ${name}`, () => openRetune(section, name, {latency: '5s'})),
      button('Bulkhead', `Bulkhead for ${name}`,
        () => openRetune(section, name, {connections: '10', maxWaiters: '0'})));
  }
  if (operationOf(`/admin/${section}/{name}`, 'patch')) {
    const subject = section === 'dispatchers' ? name : `${KINDS[section].noun} ${name}`;
    buttons.push(button('Retune', `Retune ${subject}`, () => openRetune(section, name)));
  }
  return buttons;
}

/** @param {Section} section @param {string} name */
function createRow(section, name) {
  const stage = () => element('div', {},
    element('p', {}, element('span'), ' ', element('b')),
    element('div', {'aria-hidden': 'true'}),
    element('small'));
  return element('article', {class: 'row', 'data-name': name, 'aria-label': name},
    element('div', {class: 'title'},
      element('h3', {}, name),
      element('span', {class: 'badges'}),
      element('span', {class: 'totals'}),
      element('span', {class: 'buttons'}, ...buttonsFor(section, name))),
    element('div', {class: 'stages'}, stage(), stage(), stage()));
}

/**
 * No total counts the senders that were blocked, so those that are there now count as well.
 * @param {Element} box @param {import('./views.js').Stage} stage
 */
function overflowedLately(box, {total = 0, lit, used}) {
  const last = overflows.get(box) || {total, seenAt: -Infinity};
  const seenAt = total > last.total || lit && used > 0 ? performance.now() : last.seenAt;
  overflows.set(box, {total, seenAt});
  return performance.now() - seenAt < AFTERGLOW_MS;
}

/** @param {any} row @param {import('./views.js').View} view */
function drawRow(row, {badges, stages, totals}) {
  setChildren(row.querySelector('.badges'), badges.filter(Boolean).map(each => badge(...each)));
  setText(row.querySelector('.totals'), totals.filter(([, count]) => count > 0)
    .map(([what, count]) => `${formatCount(count)} ${what}`).join(' · '));
  stages.forEach((stage, index) => {
    const box = row.querySelector('.stages').children[index];
    const [line, gauge, note] = box.children;
    box.className = `stage ${stage.tone}${overflowedLately(box, stage) || stage.lit ? ' lit' : ''}`;
    setText(line.firstChild, stage.title);
    setText(line.lastChild, stage.figure);
    drawGauge(gauge, stage);
    setText(note, stage.note || '');
  });
}

/**
 * Rows are updated in place, so that the keyboard's focus survives a poll.
 * @param {HTMLElement} list its parent is hidden while it has no rows
 * @param {import('./server.js').State} state @param {Section} section @param {string[]} names
 */
function drawRows(list, state, section, names) {
  const stale = new Map(Array.from(list.children, row => [row.getAttribute('data-name'), row]));
  for (const name of names) {
    const row = stale.get(name) || list.appendChild(createRow(section, name));
    stale.delete(name);
    drawRow(row, KINDS[section].view(state[section][name], name));
    const slow = row.querySelector('[aria-label^=Slow]');
    if (slow) slow.hidden = Boolean(state[section][name].settings.url);
  }
  stale.forEach(row => row.remove());
  list.parentElement.hidden = names.length === 0;
}

/** @param {import('./server.js').State} state */
export function drawBoard(state) {
  const {shown, aside} = sortDispatchers(state);
  for (const section of /** @type {Section[]} */ (Object.keys(KINDS))) {
    drawRows(byId(section), state, section,
      section === 'dispatchers' ? shown : Object.keys(state[section]));
  }
  drawRows(byId('lab-dispatchers'), state, 'dispatchers', aside);
  byId('retiring').hidden = state.retiring.length === 0;
  setText(byId('retiring'), `Removed by a reload, and still at work: ${state.retiring.join(', ')}`);
}
