// How full something is: a cell for each place, or a bar where there are many.

import {element} from './dom.js';

/** Past this many places, a bar stands in for the cells. */
const MOST_CELLS = 32;

/** @param {HTMLElement} gauge @param {import('./views.js').Stage} stage */
export function drawGauge(gauge, {used = 0, ready = 0, places = 0}) {
  // After a cut, more may be in use than there are places.
  let size = Math.max(used, places === 'unbounded' ? 0 : places);
  const isBar = size > MOST_CELLS || places === 'unbounded';
  // A bar without a limit must never look full.
  if (isBar && !Number(places)) size = 10 ** Math.max(2, Math.ceil(Math.log10(used * 1.25)));
  const cells = isBar ? 0 : size;
  gauge.className = isBar ? 'bar' : 'cells';
  gauge.style.setProperty('--filled', used ? `max(4px, ${100 * used / size}%)` : '0px');
  while (gauge.children.length > cells) gauge.children[cells].remove();
  while (gauge.children.length < cells) gauge.append(element('i'));
  Array.from(gauge.children).forEach((cell, index) => {
    cell.className = index < used ? 'used' : index < used + ready ? 'ready' : '';
  });
}
