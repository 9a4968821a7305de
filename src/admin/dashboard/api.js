// What /openapi.json declares: routes, probes, settings, limits and reasons.

import {ask} from './server.js';

/** @type {any} */
let api = null;

/** Returns whether the description came. */
export async function loadApi() {
  const {status, body} = await ask({path: '/openapi.json'});
  if (status !== 200 || !body.paths) return false;
  api = body;
  return true;
}

/** @param {any} part of the description, which may be a reference */
export function resolve(part) {
  if (!part.$ref) return part;
  const [, , section, name] = part.$ref.split('/');
  return {...api.components[section][name], ...part};
}

/** @param {string} path @param {string} method @returns {any} undefined if there is none */
export const operationOf = (path, method) => (api.paths[path] || {})[method];

/** @param {string} path @param {string} method @returns {Record<string, any>} schemas, by key */
export const bodyKeysOf = (path, method) =>
  resolve(operationOf(path, method).requestBody.content['application/json'].schema).properties;

/** Those of a path and of its GET. @param {string} path @returns {any[]} */
export const parametersOf = path =>
  [api.paths[path], operationOf(path, 'get') || {}].flatMap(part => part.parameters || [])
    .map(resolve);

export const configuredRoutes = () =>
  Object.keys(api.paths).filter(path => 'x-dispatcher' in api.paths[path]);

export const probePaths = () => Object.keys(api.paths).filter(path => path.startsWith('/async/'));

/** @param {string} reason */
export const meaningOf = reason =>
  api.components.schemas.Reason['x-enumDescriptions'][reason] || reason;
