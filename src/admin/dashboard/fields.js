// Form fields made from the schemas of /openapi.json, so that the page repeats none of them.

import {resolve} from './api.js';
import {element} from './dom.js';

/** The schema and all that it offers as alternatives. @param {any} schema @returns {any[]} */
const formsOf = schema => [schema, ...(schema.anyOf || []).map(resolve).flatMap(formsOf)];

/** @param {any} schema @param {string} type */
const allows = (schema, type) => formsOf(schema).some(form => [form.type].flat().includes(type));

/**
 * The keys of a nested setting, such as a breaker. A time that may be a distribution is one value.
 * @param {any} schema @returns {Record<string, any> | null}
 */
export function nestedKeysOf(schema) {
  const {properties = null} = formsOf(schema).find(form => form.properties) || {};
  return properties && !properties.distribution ? properties : null;
}

/** As a config file would have it on one line. @param {any} value @returns {string} */
export function toText(value) {
  if (value === null || value === undefined) return '';
  if (Array.isArray(value)) return `[${value.join(', ')}]`;
  if (typeof value !== 'object') return String(value);
  return `{${Object.entries(value).map(([key, each]) => `${key}: ${toText(each)}`).join(', ')}}`;
}

/**
 * Text that fits no type stays text, so that the server says what is wrong with it.
 * @param {string} text empty for null, which removes a setting @param {any} schema
 */
export function fromText(text, schema) {
  if (allows(schema, 'boolean') && /^(true|false)$/.test(text)) return text === 'true';
  if (allows(schema, 'integer') && /^(0|[1-9]\d*)$/.test(text)) return Number(text);
  if (!/^[{[]/.test(text)) return text || null;
  const quoted = text.replace(/"[^"]*"|[^\s{}[\],:][^{}[\],:]*/g,
    word => word.startsWith('"') ? word : JSON.stringify(word.trim()));
  try {
    return JSON.parse(quoted);
  } catch {
    return text;
  }
}

/**
 * The server checks the value, and its message names what is allowed.
 * @param {string} name with a dot inside a nested setting
 * @param {any} schema
 * @param {string} value '' for the default
 * @returns {HTMLLabelElement}
 */
export function field(name, schema, value) {
  const choices = allows(schema, 'boolean') ? ['false', 'true']
    : (formsOf(schema).find(form => form.enum) || {}).enum;
  const preset = toText(schema.default);
  let control;
  if (choices) {
    const unset = value ? [] : [new Option(preset || 'default', '')];
    const others = choices.filter((/** @type {string} */ choice) => value || choice !== preset);
    control = element('select', {name},
      ...unset, ...others.map((/** @type {string} */ choice) => new Option(choice, choice)));
  } else {
    control = element('input', {name, placeholder: preset, autocomplete: 'off'});
  }
  control.value = value;
  const isLong = allows(schema, 'object') || allows(schema, 'array');
  return element('label', {class: isLong ? 'double' : ''},
    name.split('.').pop(), control, element('small', {}, schema.description || ''));
}

/**
 * A field, or for a nested setting a switch with the fields that it turns on.
 * @param {string} name @param {any} schema @param {any} value
 */
export function settingField(name, schema, value) {
  const keys = nestedKeysOf(schema);
  if (!keys) return field(name, schema, toText(value));
  const isOn = element('input', {type: 'checkbox', name});
  isOn.checked = value !== null;
  return element('fieldset', {class: 'nested whole'},
    element('legend', {},
      element('label', {class: 'check'}, isOn, name, element('small', {}, schema.description))),
    element('div', {class: 'fields'}, ...Object.entries(keys).map(([key, inner]) =>
      field(`${name}.${key}`, resolve(inner), toText(value && value[key])))));
}

/**
 * A switch that is off has no entry.
 * @param {HTMLFormElement} form @returns {Record<string, string>}
 */
export const valuesOf = form => Object.fromEntries(
  Array.from(new FormData(form), ([name, value]) => [name, String(value).trim()]));
