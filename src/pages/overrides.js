// The overrides in force, a page at a time.

import { ask } from './api.js';
import { confirmAddressBlock, confirmLift } from './changes.js';
import { byId, html, number } from './page.js';
import { keyedList, refreshNow, update } from './updates.js';
import { timeSpan } from './wording.js';

const PAGE_SIZE = 10;
const ACTIONS = { block: ['Blocked', 'bad'], exempt: ['Exempt', 'good'], rate: ['Rate', 'caution'] };

/** The cursors that led to the page on show. */
let trail = [];
let next = null;

const scopeOf = ({ rate, burst, limit }) =>
  [rate, burst && `with a burst of ${number(burst)}`, limit ? `under ${limit}` : 'everywhere'].filter(Boolean).join(' ');

/** For `keyedList`. `report` takes the outcome of lifting it. */
export function overrideRow(report) {
  const text = html('div', {});
  const left = html('p', { class: 'quiet' });
  const lift = html('button', { type: 'button' }, 'Lift');
  return {
    element: html('li', { class: 'title' }, html('div', {}, text, left), lift),
    show(override) {
      const [name, tone] = ACTIONS[override.action];
      update(text,
        html('p', {}, html('code', {}, override.subject)),
        html('p', { class: 'quiet' }, html('span', { class: `tag ${tone}` }, name), ` ${scopeOf(override)}`),
        override.note && html('p', { class: 'note' }, override.note));
      update(left, override.ends_in_ms === null ? 'Until it is lifted' : `${timeSpan(override.ends_in_ms)} left`);
      left.title = `Set at ${override.created}`;
      lift.setAttribute('aria-label', `Lift the override on ${override.subject}`);
      lift.onclick = () => confirmLift(override, `${name} ${scopeOf(override)}`, report);
    },
  };
}

function report({ text, tone }) {
  update(byId('overrides-outcome'), html('span', { class: tone }, text));
  byId('overrides-title').focus();
}

const showRows = keyedList(byId('overrides'), () => overrideRow(report));

export async function refreshOverrides() {
  const asked = trail;
  const query = new URLSearchParams({ count: PAGE_SIZE, ...(asked.length > 0 && { after: asked.at(-1) }) });
  const page = await ask(`v1/overrides?${query}`);
  if (asked !== trail) return;
  if (page.overrides.length === 0 && trail.length > 0) {
    turnTo(trail.slice(0, -1));
    return;
  }
  next = page.next;
  showRows(page.overrides);
  const place = next !== null || trail.length > 0 ? `, page ${trail.length + 1}` : '';
  update(byId('overrides-count'), `${page.total > 0 ? number(page.total) : 'None'} in force${place}`);
  byId('newer').hidden = trail.length === 0;
  byId('older').hidden = next === null;
}

function turnTo(cursors) {
  [trail, next] = [cursors, null];
  refreshNow();
}

function turnByHand(cursors) {
  update(byId('overrides-outcome'));
  byId('overrides-title').focus();
  turnTo(cursors);
}

byId('newer').onclick = () => turnByHand(trail.slice(0, -1));
byId('older').onclick = () => turnByHand(next === null ? trail : [...trail, next]);
byId('block-address').onclick = () => confirmAddressBlock((outcome) => {
  trail = [];
  report(outcome);
});
