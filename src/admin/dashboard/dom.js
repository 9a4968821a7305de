// Building and updating elements. Strings only ever become text nodes and attribute values.

/** @param {string} id @returns {any} */
export const byId = id => document.getElementById(id);

/**
 * @param {string} tag
 * @param {Record<string, string>} attributes
 * @param {...(Node | string)} children
 * @returns {any}
 */
export function element(tag, attributes = {}, ...children) {
  const made = tag === 'svg' || tag === 'path'
    ? document.createElementNS('http://www.w3.org/2000/svg', tag)
    : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children);
  return made;
}

/** @param {string} text @param {string} label what a screen reader says @param {() => void} act */
export function button(text, label, act) {
  const made = element('button', {type: 'button', 'aria-label': label}, text);
  made.addEventListener('click', act);
  return made;
}

/**
 * A form is not submitted again until `act` has ended. Its button is not disabled, because that
 * would take the keyboard's focus from it.
 * @param {HTMLFormElement} form @param {(submitter: any) => Promise<unknown>} act
 */
export function onSubmit(form, act) {
  form.addEventListener('submit', async event => {
    event.preventDefault();
    if (form.hasAttribute('aria-busy')) return;
    form.setAttribute('aria-busy', 'true');
    await act(event.submitter).finally(() => form.removeAttribute('aria-busy'));
  });
}

/** @param {MouseEvent} click */
function dropIfRepeated(click) {
  if (click.detail < 2) return;
  click.preventDefault();
  click.stopPropagation();
}

/** The server often answers between the halves of a double click, and a button would act twice. */
export function ignoreDoubleClicks() {
  document.addEventListener('click', (/** @type {any} */ click) => {
    if (click.target.closest('button')) dropIfRepeated(click);
  }, {capture: true});
}

/**
 * Closes it, and keeps the second half of a double click from what lay beneath.
 * @param {HTMLDialogElement} dialog
 */
export function closeDialog(dialog) {
  dialog.close();
  document.addEventListener('click', dropIfRepeated, {capture: true, once: true});
}

/** @param {string} tone the class that colours it @param {string} text */
export const badge = (tone, text) => element('span', {class: `badge ${tone}`}, text);

/**
 * Leaves unchanged children alone, for the same reasons as setText.
 * @param {Element} parent @param {Element[]} children
 */
export function setChildren(parent, children) {
  const same = children.length === parent.children.length &&
    children.every((child, index) => child.isEqualNode(parent.children[index]));
  if (!same) parent.replaceChildren(...children);
}

/**
 * Leaves unchanged text alone, so that a selection survives and nothing is announced twice.
 * @param {Node} node @param {string} text
 */
export function setText(node, text) {
  if (node.textContent !== text) node.textContent = text;
}

/**
 * Keeps the choice, and leaves an open menu alone unless the options changed.
 * @param {HTMLSelectElement} select @param {string[][]} options pairs of value and text
 */
export function setOptions(select, options) {
  const shown = Array.from(select.options, option => [option.value, option.textContent]);
  if (JSON.stringify(shown) === JSON.stringify(options)) return;
  const chosen = select.value;
  select.replaceChildren(
    ...options.map(([value, text]) => new Option(text, value, false, value === chosen)));
}
