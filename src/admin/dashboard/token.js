// The dialog that asks for the admin token. It opens over whatever needed it, which then goes on.

import {byId, closeDialog, onSubmit, setText} from './dom.js';
import {describeSilence, refresh} from './monitor.js';
import {setToken} from './server.js';
import {capitalized} from './words.js';

const dialog = byId('token');
const form = dialog.querySelector('form');
let wasAccepted = false;

/** Resolves with whether the server has accepted a token. @returns {Promise<boolean>} */
export function askForToken() {
  if (dialog.open) return Promise.resolve(false);
  wasAccepted = false;
  setText(byId('token-error'), '');
  dialog.showModal();
  return new Promise(resolve => dialog.addEventListener('close', () => {
    form.reset();
    resolve(wasAccepted);
  }, {once: true}));
}

async function tryToken() {
  setToken(byId('token-value').value);
  const state = await refresh();
  wasAccepted = Boolean(state) && state.adminWrites !== 'need-token';
  if (wasAccepted) {
    closeDialog(dialog);
  } else {
    const problem = state ? 'that is not the token' : describeSilence();
    setText(byId('token-error'), `${capitalized(problem)}.`);
    byId('token-value').select();
  }
}

export function setUpToken() {
  onSubmit(form, tryToken);
  byId('token-cancel').addEventListener('click', () => closeDialog(dialog));
}
