// The form that sends a rate or a burst to a route or a dispatcher.

import {byId, onSubmit, setOptions} from './dom.js';
import {changeRate, dispatchOrder, startBurst, startRate, stopLoads} from './loads.js';

/** The slider's stops, in requests a second. Any other rate can be typed. */
const RATES = [1, 2, 5, 10, 20, 30, 50, 75, 100, 150, 200, 300, 500, 750, 1000, 2000, 5000];
const DISPATCH = '/dispatch/';

const form = byId('send');
const {target, work, hold, slider, rate, duration, burst} = form.elements;

const isDispatcher = () => target.value.startsWith(DISPATCH);

function orderForTarget() {
  if (!isDispatcher()) {
    const segments = target.value.replace(/{[^}]*}/g, '1').split('/');
    return {route: segments.map(encodeURIComponent).join('/')};
  }
  const steps = Array.from(work.querySelectorAll('input:not([name=hold])'),
    (/** @type {HTMLInputElement} */ step) => [step.name, step.value.trim()]);
  return dispatchOrder(target.value.slice(DISPATCH.length),
    {...Object.fromEntries(steps), hold: hold.checked ? 'true' : ''});
}

const targetName = () => target.value.replace(/^\/dispatch\//, '');

/** The form has two actions, and each checks only its own fields. @param {any[]} fields */
const areValid = (...fields) => fields.every(field => field.reportValidity());

/** @param {typeof startRate} send */
async function sendRate(send) {
  if (!areValid(rate, duration)) return;
  await send(`${rate.value} a second to ${targetName()}`, target.value,
    {...orderForTarget(), rate: `${rate.value}/s`, duration: duration.value.trim()});
}

async function sendBurst() {
  if (!areValid(burst)) return;
  await startBurst(`A burst of ${burst.value} to ${targetName()}`, target.value,
    {...orderForTarget(), burst: burst.valueAsNumber});
}

function moveSlider() {
  const next = RATES.findIndex(stop => stop >= rate.valueAsNumber);
  slider.value = next < 0 ? RATES.length - 1 : next;
  slider.setAttribute('aria-valuetext', `${rate.value} a second`);
}

function offerWork() {
  work.hidden = !isDispatcher();
}

/** @param {string[][]} targets pairs of path and name */
export function offerTargets(targets) {
  setOptions(target, targets);
  offerWork();
}

export function setUpSend() {
  slider.max = RATES.length - 1;
  moveSlider();
  rate.addEventListener('input', moveSlider);
  slider.addEventListener('input', () => {
    rate.value = RATES[slider.value];
    moveSlider();
  });
  slider.addEventListener('change', () => sendRate(changeRate));
  target.addEventListener('change', offerWork);
  burst.addEventListener('keydown', (/** @type {KeyboardEvent} */ event) => {
    // Enter would otherwise press the form's first button, which starts the rate.
    if (event.key !== 'Enter') return;
    event.preventDefault();
    byId('send-burst').click();
  });
  onSubmit(form, pressed => pressed === byId('send-burst') ? sendBurst() : sendRate(startRate));
  byId('send-stop').addEventListener('click', stopLoads);
}
