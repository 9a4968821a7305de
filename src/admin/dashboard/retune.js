// The dialog that changes the settings of a dispatcher, a pool or a dependency.

import {mayWrite, perform, readResource} from './actions.js';
import {bodyKeysOf, resolve} from './api.js';
import {byId, closeDialog, onSubmit, setText} from './dom.js';
import {fromText, nestedKeysOf, settingField, valuesOf} from './fields.js';
import {shownNode} from './monitor.js';

/**
 * @typedef {object} Editing
 * @property {string} section
 * @property {string} name
 * @property {[string, any][]} schemas of the settings that a patch may name
 * @property {Record<string, string>} before the form's values when it opened
 * @property {Set<string>} unsure fields that were sent without a reply, and so may have changed
 * @property {boolean} hasSetMaxThreads whether the user has typed in that field
 */

const dialog = byId('retune');
const form = dialog.querySelector('form');
/** @type {Editing} */
let editing;

/** @param {string} text the server's messages start with the path of the key at fault */
function showError(text) {
  const prefix = `${editing.section}.${editing.name}.`;
  const [path] = text.startsWith(prefix) ? text.slice(prefix.length).split(/[:[]/) : [''];
  const controls = Array.from(form.querySelectorAll('[name]'));
  const culprit = controls.filter(({name}) => `${path}.`.startsWith(`${name}.`)).pop();
  controls.forEach(control => control.setAttribute('aria-invalid', String(control === culprit)));
  setText(byId('retune-error'), path ? text.slice(prefix.length) : text);
  if (culprit) culprit.focus();
}

/**
 * @param {import('./server.js').Section} section @param {string} name
 * @param {Record<string, string>} proposal values to fill in, for the user to apply
 */
export async function openRetune(section, name, proposal = {}) {
  const resource = await mayWrite() && await readResource(`Retune ${name}`, section, name);
  if (!resource || dialog.open) return;
  const schemas = Object.entries(bodyKeysOf(`/admin/${section}/{name}`, 'patch'))
    .map(([key, schema]) => /** @type {[string, any]} */ ([key, resolve(schema)]))
    .filter(([, schema]) => !schema.readOnly && !schema.writeOnly);
  byId('retune-fields').replaceChildren(
    ...schemas.map(([key, schema]) => settingField(key, schema, resource.settings[key])));
  editing = {section, name, schemas, before: valuesOf(form), unsure: new Set(),
    hasSetMaxThreads: false};
  setText(byId('retune-title'), `Retune ${name}`);
  setText(byId('retune-node'), shownNode());
  showError('');
  dialog.showModal();
  for (const [key, text] of Object.entries(proposal).reverse()) {
    form.elements[key].value = text;
    form.elements[key].focus();
  }
  markChanges();
}

/** The server lets maxThreads follow threads, so the two go together: what is shown is applied. */
function changedFields() {
  const now = valuesOf(form);
  const changed = new Set([...Object.keys({...editing.before, ...now})
    .filter(key => now[key] !== editing.before[key]), ...editing.unsure]);
  return changed.has('threads') ? changed.add('maxThreads') : changed;
}

function markChanges() {
  const now = valuesOf(form);
  for (const control of form.querySelectorAll('[name]')) {
    control.classList.toggle('changed', now[control.name] !== editing.before[control.name]);
  }
}

/** Raises maxThreads in step with threads, until the user sets it. @param {any} control */
function onEdit({name, value}) {
  if (name === 'maxThreads') editing.hasSetMaxThreads = true;
  if (name === 'threads' && !editing.hasSetMaxThreads) {
    const before = Number(editing.before.maxThreads);
    form.elements.maxThreads.value = Math.max(Number(value) || 0, before);
  }
  markChanges();
}

/** @param {Set<string>} changed */
function patchOf(changed) {
  const now = valuesOf(form);
  /** @type {Record<string, unknown>} */
  const patch = {};
  for (const [key, schema] of editing.schemas) {
    const nested = nestedKeysOf(schema);
    if (!nested || !now[key]) {
      if (changed.has(key)) patch[key] = fromText(now[key] || '', schema);
      continue;
    }
    // A setting that was off has nothing to merge with, so it gets all that is filled in.
    const members = Object.keys(nested)
      .filter(inner => changed.has(key) ? now[`${key}.${inner}`] : changed.has(`${key}.${inner}`))
      .map(inner => [inner, fromText(now[`${key}.${inner}`], resolve(nested[inner]))]);
    if (changed.has(key) || members.length > 0) patch[key] = Object.fromEntries(members);
  }
  return patch;
}

async function apply() {
  const edited = editing;
  const changed = changedFields();
  const patch = patchOf(changed);
  if (Object.keys(patch).length === 0) return showError('Nothing has been changed.');
  const path = `/admin/${edited.section}/${edited.name}`;
  const done = await perform(`Retune ${edited.name}`,
    {method: 'PATCH', path, body: JSON.stringify(patch)}, () => 'applied');
  if (!done || editing !== edited) return;
  const {status, node, body} = done.reply;
  if (status === 200) return closeDialog(dialog);
  if (node) return showError(body.detail);
  edited.unsure = changed;
  showError('The server did not answer, so the change may or may not have been made.');
}

export function setUpRetune() {
  onSubmit(form, apply);
  form.addEventListener('input', (/** @type {Event} */ event) => onEdit(event.target));
  byId('retune-cancel').addEventListener('click', () => closeDialog(dialog));
}
