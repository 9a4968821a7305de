// A probe's report as tables. Parts with the same keys stand side by side, to be compared.

import {element} from './dom.js';
import {capitalized, formatTime, taskNumbers} from './words.js';

/** For the keys that do not read well when only split into words. @type {Record<string, string>} */
const LABELS = {
  active: 'running', activeConnections: 'connections in use',
  activeConnectionsAfter: 'connections left in use', callerRan: 'ran on the caller',
  distinctThreads: 'threads used in all', during: 'while the queries ran', elapsedMs: 'time taken',
  fewestFree: 'fewest free', firstBlockedSubmit: 'first task to block',
  healthMs: 'light tasks took',
  inFlightAfter: 'running afterwards', inFlightBeforeRelease: 'running while held',
  largestThreads: 'most threads', n: 'squares summed', overflow: 'the task too many',
  paths: 'path', peakInFlight: 'most running at once', peakQueued: 'most queued',
  peakThreads: 'most threads', permitsFree: 'free afterwards', pgSleepObserved: 'queries seen',
  saturated: 'when full', sqlThreads: 'queries ran on', states: 'step', tid: 'kernel thread id',
  waiters: 'waiting for a connection',
};

/** Bookkeeping, and what the sentence above the tables says. The whole reply has these. */
const LEFT_OUT = new Set(['type', 'title', 'status', 'retryable', 'reason', 'detail', 'node',
  'coordinator', 'final', 'tasks', 'task', 'fourthStatus', 'submittedMinusStarted', 'terminated']);
/** These too, where each key is a column and there is no room. */
const LEFT_OUT_OF_COLUMNS = new Set(['placement', 'thread', 'tid', 'unresolved']);

const NOTHING = '–';

/** @param {string} key */
const labelOf = key =>
  capitalized(LABELS[key] || key.replace(/[A-Z]/g, letter => ` ${letter.toLowerCase()}`));

/** @param {unknown} value */
const isRecord = value => typeof value === 'object' && value !== null && !Array.isArray(value);

/** @param {string} key @param {any} value @returns {string} */
function cellText(key, value) {
  if (value === null || value === undefined || value.length === 0) return NOTHING;
  if (key.endsWith('Ms')) return [value].flat().map(formatTime).join('\n');
  if (Array.isArray(value)) {
    return value.every(Number.isInteger) ? taskNumbers(value) : value.join('\n');
  }
  if (typeof value === 'boolean') return value ? 'yes' : 'no';
  return isRecord(value) ? JSON.stringify(value) : String(value);
}

/** @param {string[]} headings none for a plain list @param {string[][]} rows named by cell 0 */
function table(headings, rows) {
  const head = headings.map(heading => element('th', {scope: 'col'}, heading));
  const body = rows.map(([name, ...cells]) => element('tr', {},
    element('th', {scope: 'row'}, name), ...cells.map(cell => element('td', {}, cell))));
  // It may scroll, which takes the focus to do by keyboard.
  return element('div', {class: 'table', tabindex: '0'}, element('table', {},
    element('thead', {}, element('tr', {}, ...head)), element('tbody', {}, ...body)));
}

/** The keys that say something in at least one record. @param {[string, any][]} records */
const keysOf = records => [...new Set(records.flatMap(([, record]) => Object.keys(record)))]
  .filter(key => !LEFT_OUT.has(key) &&
    records.some(([, record]) => cellText(key, record[key]) !== NOTHING));

/** @param {string} title @param {[string, any][]} records one to a row */
function rowsTable(title, records) {
  const keys = keysOf(records).filter(key => !LEFT_OUT_OF_COLUMNS.has(key));
  return table([title, ...keys].map(labelOf),
    records.map(([name, record]) => [name, ...keys.map(key => cellText(key, record[key]))]));
}

/** @param {[string, any][]} records one to a column */
function columnsTable(records) {
  const names = records.map(([name]) => labelOf(name));
  return table(records.length > 1 ? ['', ...names] : names[0] ? [...names, ''] : [],
    keysOf(records).map(key =>
      [labelOf(key), ...records.map(([, record]) => cellText(key, record[key]))]));
}

/** Comparisons come first. @param {Record<string, any>} report @returns {HTMLElement[]} */
export function tablesOf(report) {
  /** @type {Record<string, unknown>} */
  const plain = {};
  const tables = [];
  /** @type {Map<string, [string, any][]>} */
  const byShape = new Map();
  for (const [key, value] of Object.entries(report).filter(([name]) => !LEFT_OUT.has(name))) {
    if (Array.isArray(value) && value.some(isRecord)) {
      tables.push(rowsTable(key, value.map((row, index) => [String(index + 1), row])));
    } else if (isRecord(value) && Object.values(value).every(isRecord)) {
      tables.push(rowsTable(key, Object.entries(value)));
    } else if (isRecord(value)) {
      const shape = Object.keys(value).join();
      byShape.set(shape, [...byShape.get(shape) || [], [key, value]]);
    } else {
      plain[key] = value;
    }
  }
  for (const alike of byShape.values()) {
    tables.push(alike.length > 2 ? rowsTable('', alike) : columnsTable(alike));
  }
  return keysOf([['', plain]]).length > 0 ? [...tables, columnsTable([['', plain]])] : tables;
}
