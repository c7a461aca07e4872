// The form that finds a subject by its values.

import { byId, html } from './page.js';
import { openSubject } from './subject_panel.js';
import { CALLERS_OWN, typedSubject } from './targets.js';
import { arrange, update } from './updates.js';

const select = byId('limit');
let limits = new Map();
/** By attribute. They outlive a reload of the rules and a change of limit, with what was typed. */
const fields = new Map();

const textInput = () => html('input', { autocomplete: 'off', autocapitalize: 'none', spellcheck: false });

function fieldFor(name) {
  if (!fields.has(name)) fields.set(name, html('label', {}, name, textInput()));
  return fields.get(name);
}

function addOtherAttribute() {
  const pair = html('div', { class: 'pair' },
    html('label', {}, 'Other attribute', textInput()), html('label', {}, 'Its value', textInput()));
  byId('other-attributes').append(pair);
  return pair.querySelector('input');
}

function showFields() {
  const limit = limits.get(select.value);
  // Those that name the subject come before those that only choose its quota.
  const names = new Set([...(limit.per ?? []).flat(), ...limit.asks]);
  arrange(byId('attributes'), [...names].map(fieldFor));
  byId('other-attributes').hidden = byId('add-attribute').hidden = !limit.any_attributes;
}

export function offerLookup(rules) {
  const chosen = limits.size > 0 ? select.value : null;
  limits = new Map([...rules.filter((limit) => limit.asks).map((limit) => [limit.name, limit]), ['', CALLERS_OWN]]);
  update(select, [...limits.keys()].map((name) => html('option', { value: name }, name || "A caller's own")));
  select.value = limits.has(chosen) ? chosen : [...limits.keys()][0];
  showFields();
}

function typedAttributes(limit) {
  const named = [...byId('attributes').children].map((field) => [field.firstChild.data, field.lastChild.value]);
  const others = [...(limit.any_attributes ? byId('other-attributes').children : [])].map((pair) => {
    const [name, value] = pair.querySelectorAll('input');
    return [name.value.trim(), value.value];
  });
  // A value is sent as it is, since a space at its end makes it another subject.
  return Object.fromEntries([...named, ...others].filter(([name, value]) => name !== '' && value !== ''));
}

addOtherAttribute();
select.onchange = showFields;
byId('add-attribute').onclick = () => addOtherAttribute().focus();
byId('lookup').onsubmit = (event) => {
  event.preventDefault();
  const limit = limits.get(select.value);
  openSubject(typedSubject(limit, typedAttributes(limit)));
};
