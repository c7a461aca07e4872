// The dialog on one subject. It stays current while it is open, and offers the changes.

import { confirmBlock, confirmExemption, confirmRate, confirmReset } from './changes.js';
import { overrideRow } from './overrides.js';
import { byId, html, notice } from './page.js';
import { standingOf } from './standing.js';
import { keyedList, update } from './updates.js';

const dialog = byId('subject');
let target = null;
let isRedis = false;
let peeks = 0;

/** Once a change is made, what was pressed may be gone, so the focus goes to the title. */
function report({ text, tone }) {
  update(byId('subject-outcome'), html('span', { class: tone }, text));
  byId('subject-title').focus();
}

const showOverrides = keyedList(byId('subject-overrides'), () => overrideRow(report));

async function peek() {
  const [asked, number] = [target, ++peeks];
  const found = await asked.peek().catch((error) => ({ error }));
  if (number !== peeks) return;
  update(byId('standing'), found.error ? notice(found.error.message) : standingOf(asked, found, isRedis));
  showOverrides(found.overrides ?? []);
  byId('subject-actions').hidden = false;
}

async function reveal() {
  const asked = target;
  const shown = await asked.reveal().then(({ attributes, is_cut: isCut }) => [
    html('dl', { class: 'values' }, Object.entries(attributes)
      .flatMap(([name, value]) => [html('dt', {}, name), html('dd', {}, html('code', {}, value))])),
    isCut && html('p', { class: 'quiet' }, 'The server keeps only a part of values this long.'),
  ], (error) => notice(error.message));
  if (asked === target) update(byId('revealed'), shown);
}

function button(name, onclick) {
  return Object.assign(html('button', { type: 'button' }, name), { onclick });
}

export function openSubject(subject) {
  target = subject;
  const { limit } = target;
  update(byId('subject-title'), html('code', {}, target.label));
  update(byId('subject-limit'), `Under ${limit.name}`, limit.rule && `: ${limit.rule}`);
  update(byId('revealed'), target.isMasked && !target.reveal
    && html('p', { class: 'quiet' }, 'Only a server that has seen this subject can reveal it, and this one has not.'));
  update(byId('standing'), html('p', { class: 'quiet' }, 'Asking the server...'));
  update(byId('subject-outcome'));
  showOverrides([]);
  // The first answer would push them from under a finger, so they come with it.
  byId('subject-actions').hidden = true;
  byId('subject-actions').replaceChildren(...[
    target.reveal && button('Reveal', reveal),
    target.override && button('Block', () => confirmBlock(subject, report)),
    target.override && button('Exempt', () => confirmExemption(subject, report)),
    target.override && button('Override', () => confirmRate(subject, report)),
    button('Reset', () => confirmReset(subject, isRedis, report)),
  ].filter(Boolean));
  dialog.showModal();
  peek();
}

/** `health` is null if the server did not answer. The peek then says so, in place of old figures. */
export async function refreshSubject(health) {
  if (health) isRedis = health.store.kind === 'redis';
  if (dialog.open) await peek();
}

byId('close-subject').onclick = () => dialog.close();
// A value that was revealed does not stay in the page.
dialog.onclose = () => dialog.open || update(byId('revealed'));
