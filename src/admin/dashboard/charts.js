// The two charts. Their legends give the same figures as text.

import {byId, element} from './dom.js';
import {BUCKET_MS, BUCKETS, GAP, OUTCOMES, series} from './history.js';
import {formatCount, formatTime, sum} from './words.js';

/** @typedef {{tone: string, label: string, figure: string, shape: string}} Plot */

/** Shades the times for which there are no figures. @returns {Plot[]} */
function gaps() {
  const shares = series(GAP, '');
  if (sum(shares) === 0) return [];
  return [{
    tone: 'gap',
    label: 'no figures for',
    figure: formatTime(sum(shares) * BUCKET_MS),
    shape: shares.map((share, x) => share > 0 ? `M${x} 0h1v1h-1z` : '').join(''),
  }];
}

/** A round number for the top of an axis, whose half is round too. @param {number} most */
function axisTop(most) {
  const unit = 10 ** Math.floor(Math.log10(Math.max(most, 1)));
  return unit * ([1, 2, 3, 4, 6, 8].find(step => step * unit >= most) || 10);
}

/**
 * @param {HTMLElement} chart
 * @param {Plot[]} figures in a box that is BUCKETS wide and 1 high
 * @param {number} top
 * @param {(value: number) => string} format
 */
function draw(chart, figures, top, format) {
  const plots = [...figures, ...gaps()];
  /** @param {string} axis @param {string[]} texts */
  const labels = (axis, texts) => element('div', {class: axis, 'aria-hidden': 'true'},
    ...texts.map(text => element('span', {}, text)));
  const legend = plots.map(({tone, label, figure: text}) =>
    element('li', {class: tone}, `${label} `, element('b', {}, text)));
  chart.replaceChildren(
    chart.children[0],
    labels('y-axis', [format(top), format(top / 2), '0']),
    element('svg',
      {viewBox: `0 0 ${BUCKETS} 1`, preserveAspectRatio: 'none', 'aria-hidden': 'true'},
      ...plots.map(({tone, shape}) => element('path', {class: tone, d: shape}))),
    labels('x-axis', ['3 min ago', '2', '1', 'now']),
    element('ul', {'data-empty': 'The page has seen no task end in this time'}, ...legend));
}

/** @param {string} dispatcher */
function drawOutcomes(dispatcher) {
  const seconds = BUCKET_MS / 1000;
  const layers = OUTCOMES.map(outcome => ({outcome, counts: series(outcome, dispatcher)}))
    .filter(({counts}) => sum(counts) > 0);
  /** @param {number} bucket @param {number} depth */
  const rate = (bucket, depth) =>
    sum(layers.slice(0, depth).map(({counts}) => counts[bucket])) / seconds;
  const top = axisTop(Math.max(...Array.from({length: BUCKETS}, (_, x) => rate(x, layers.length))));
  const plots = layers.map(({outcome, counts}, depth) => ({
    tone: outcome,
    label: outcome,
    figure: formatCount(sum(counts)),
    shape: counts.map((count, x) =>
      `M${x} ${1 - rate(x, depth) / top}v${-count / seconds / top}h.8v${count / seconds / top}z`)
      .join(''),
  }));
  draw(byId('outcomes'), plots, top, value => value.toLocaleString('en'));
}

/** @param {string} dispatcher */
function drawWaits(dispatcher) {
  const everywhere = dispatcher ? ' (whole node)' : '';
  const lines = [
    {what: 'queue', of: dispatcher, tone: 'waiting', label: 'in the queue'},
    {what: 'run', of: dispatcher, tone: 'running', label: 'on a thread'},
    {what: 'connection', of: '', tone: 'pools', label: `for a connection${everywhere}`},
    {what: 'call', of: '', tone: 'dependencies', label: `in a dependency${everywhere}`},
    {what: 'lock', of: '', tone: 'locks', label: `for a lock${everywhere}`},
  ].map(({what, of, tone, label}) => {
    const [counts, times] = [series(`${what}.count`, of), series(`${what}.ms`, of)];
    // A bucket in which nothing ended has no mean, and leaves a gap.
    const means = times.map((time, x) => counts[x] ? time / counts[x] : NaN);
    return {tone, label, means, overall: sum(times) / sum(counts)};
  }).filter(({overall}) => Number.isFinite(overall));
  const top = axisTop(Math.max(...lines.flatMap(({means}) => means.filter(Number.isFinite))));
  const plots = lines.map(({tone, label, means, overall}) => ({
    tone,
    label,
    figure: formatTime(overall),
    shape: means.map((mean, x) => Number.isNaN(mean) ? ''
      : `${Number.isFinite(means[x - 1]) ? 'L' : 'M'}${x + 0.4} ${1 - mean / top}h.01`).join(''),
  }));
  draw(byId('waits'), plots, top, formatTime);
}

export function drawCharts() {
  drawOutcomes(byId('scope').value);
  drawWaits(byId('scope').value);
}
