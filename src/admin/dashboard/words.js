// Numbers and names as a sentence needs them.

/** @param {number[]} values */
export const sum = values => values.reduce((total, value) => total + value, 0);

/** @param {number} count */
export const formatCount = count => Math.round(count).toLocaleString('en');

/** @param {number} ms */
export function formatTime(ms) {
  if (ms >= 1000) return `${Number((ms / 1000).toPrecision(3))} s`;
  return `${Number(ms < 1 ? ms.toFixed(2) : ms.toPrecision(3))} ms`;
}

/** Only none is 0%, and only all is 100%. @param {number} count @param {number} all */
export function formatShare(count, all) {
  const percent = 100 * count / all;
  if (percent > 0 && percent < 1) return '<1%';
  return percent > 99 && percent < 100 ? '>99%' : `${Math.round(percent)}%`;
}

/** @param {number} count @param {string} one @param {string} [many] */
export const counted = (count, one, many = `${one}s`) =>
  `${formatCount(count)} ${count === 1 ? one : many}`;

/** @param {string} text */
export const capitalized = text => text.charAt(0).toUpperCase() + text.slice(1);

const LIST = new Intl.ListFormat('en-GB');

/** "a, b and c". Parts that are false or empty are left out. @param {unknown[]} parts */
export const listed = parts => LIST.format(parts.filter(Boolean).map(String));

/** "task 3" or "tasks 1, 3–10", which cannot be read as a count. @param {number[]} ids */
export function taskNumbers(ids) {
  const runs = [];
  for (let first = 0, last = 0; first < ids.length; first = ++last) {
    while (ids[last + 1] === ids[last] + 1) last++;
    // The word joiner keeps a range on one line.
    runs.push(last > first ? `${ids[first]}–\u2060${ids[last]}` : ids[first]);
  }
  return `${ids.length === 1 ? 'task' : 'tasks'} ${runs.join(', ')}`;
}
