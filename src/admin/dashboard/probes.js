// Running the experiments that /openapi.json lists.

import {addEntry, showProblem, statusBadge} from './activity.js';
import {operationOf, parametersOf, probePaths, resolve} from './api.js';
import {badge, byId, element, onSubmit, setOptions, setText} from './dom.js';
import {field, valuesOf} from './fields.js';
import {findingOf} from './findings.js';
import {send, withQuery} from './server.js';
import {tablesOf} from './tables.js';

/** Each probe keeps its fields, and so what was typed in them. @type {Map<string, Element[]>} */
const fieldsByPath = new Map();

/** @param {string} path */
const probeAt = path => operationOf(path, 'get') || operationOf(path, 'post');

/** One member to a line, and one step. @param {Record<string, unknown>} example */
const layOut = example => JSON.stringify(example).replace(/("steps":\[|},(?={))/g, '$1\n ');

/** @param {string} path */
function createFields(path) {
  const {requestBody} = probeAt(path);
  const fields = parametersOf(path).map(({name, schema, description}) =>
    field(name, {...resolve(schema), description}, ''));
  if (requestBody) {
    fields.push(element('label', {class: 'whole'}, 'body',
      element('textarea', {name: 'body', rows: '8', spellcheck: 'false'},
        layOut(requestBody.content['application/json'].example))));
  }
  return fields;
}

function showChosen() {
  const path = byId('probe-path').value;
  if (!fieldsByPath.has(path)) fieldsByPath.set(path, createFields(path));
  setText(byId('probe-description'), probeAt(path).description);
  byId('probe-fields').replaceChildren(...fieldsByPath.get(path));
}

/** @param {HTMLElement} result @param {import('./server.js').Reply} reply */
function showReport(result, reply) {
  const {status, body, text} = reply;
  const finding = findingOf(body);
  if (!finding && status !== 200) return showProblem(result, reply);
  const verdict = body.deadlocked ? badge('rejected', 'Deadlock') : statusBadge(status);
  result.replaceChildren(
    element('p', {}, verdict, ' ', finding),
    ...tablesOf(body),
    element('details', {}, element('summary', {}, 'The whole reply'), element('pre', {}, text)));
}

/** The form waits for one probe at a time, which leaves the browser's other connections free. */
async function run() {
  const path = byId('probe-path').value;
  const {body, ...query} = valuesOf(byId('probe'));
  const call = {method: operationOf(path, 'post') && 'POST', path: withQuery(path, query), body};
  const result = addEntry(probeAt(path).summary, call);
  showReport(result, await send(call));
}

export function offerProbes() {
  const select = byId('probe-path');
  const chosen = select.value;
  setOptions(select, probePaths().map(path => [path, probeAt(path).summary]));
  if (select.value !== chosen) showChosen();
}

export function setUpProbes() {
  byId('probe-path').addEventListener('change', showChosen);
  onSubmit(byId('probe'), run);
}
