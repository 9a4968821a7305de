// The shell command that does what the page did.

import {hasToken, urlOf} from './server.js';

/** @param {string} word */
const quote = word => /^[\w./:-]+$/.test(word) ? word : `'${word.replace(/'/g, "'\\''")}'`;

/** @param {import('./server.js').Call} call */
export function curlCommand({method, path, body, admin}) {
  return [
    'curl -i',
    method && `-X ${method}`,
    quote(urlOf(path)),
    admin && hasToken() && '-H "Authorization: Bearer $SPILLWAY_ADMIN_TOKEN"',
    body && `--data-raw ${quote(body)}`,
  ].filter(Boolean).join(' ');
}
