// One list of subjects under a limit. Pressing a row opens that subject.

import { html } from './page.js';
import { openSubject } from './subject_panel.js';
import { listedSubject } from './targets.js';
import { folding, keyedList, update } from './updates.js';

const MOST_SHOWN = 5;

function subjectRow() {
  const [label, amount] = [html('code', {}), html('span', { class: 'amount' })];
  const button = html('button', { type: 'button', 'aria-haspopup': 'dialog' }, label, ' ', amount);
  return {
    element: html('li', {}, button),
    show({ limit, share, ...row }) {
      update(label, row.subject);
      update(amount, row.amount);
      button.style.setProperty('--share', `${100 * share}%`);
      button.onclick = () => openSubject(listedSubject(limit, row));
    },
  };
}

/** `kind` colours the bars. Rows are the server's, with an `amount` to show and a `size` for the bar. */
export function subjectList(kind) {
  const [title, aside] = [html('h3', {}), html('p', { class: 'quiet' })];
  const list = html('ul', { class: `subjects ${kind}` });
  const more = html('button', { type: 'button', class: 'link' });
  const element = html('div', { hidden: '' }, html('div', { class: 'title' }, title, aside), list, more);
  const showRows = keyedList(list, subjectRow);
  const fold = folding(more, MOST_SHOWN, draw);
  let [latest, shown, period, isPointedAt] = [[], [], '', false];

  function draw() {
    // Rows hold still while someone aims at one, or the wrong one could be opened. A finger does not aim.
    const isPaused = shown.length > 0 && (isPointedAt || list.querySelector(':focus-visible') !== null);
    shown = isPaused ? shown.map((row) => latest.find(({ id }) => id === row.id) ?? row) : fold(latest);
    showRows(shown);
    update(aside, isPaused ? html('span', { class: 'tag caution' }, 'List paused') : period);
    element.hidden = shown.length === 0;
  }
  list.onpointerenter = list.onpointerleave = ({ type, pointerType }) => {
    isPointedAt = type === 'pointerenter' && pointerType === 'mouse';
    draw();
  };
  // The focus has arrived at its new place only after these events.
  for (const type of ['focusin', 'focusout']) list.addEventListener(type, () => setTimeout(draw));

  return {
    element,
    show(limit, name, since, rows) {
      const largest = Math.max(...rows.map((row) => row.size), 1);
      [latest, period] = [rows.map((row) => ({ ...row, limit, share: row.size / largest })), since];
      update(title, name);
      list.setAttribute('aria-label', name);
      draw();
    },
  };
}
