// The dashboard's list of denied subjects, and looking one up or resetting it. `ask` is its fetch.

import { byId, duration, figure, html, notice, number } from './page.js';

const CALLERS_OWN = { name: 'caller', asks: ['key', 'rate', 'burst', 'algorithm'] };

/** `call(operation)` makes a peek or a reset for the subject. */
async function showSubject(title, call, operation = 'peek') {
  const found = byId('found');
  try {
    const { limits: [limit], degraded } = await call(operation);
    if (!limit) throw new Error('That limit does not apply to this subject.');
    const reset = html('button', { type: 'button' }, 'Reset this subject');
    reset.onclick = () => showSubject(title, call, 'reset');
    const hadFocus = found.contains(document.activeElement) || byId('denied').contains(document.activeElement);
    found.replaceChildren(
      html('p', {}, html('code', {}, title), ` under ${limit.name}`, operation === 'reset' ? ' is reset.' : ''),
      ...(degraded ? [notice('Redis is failing, so this holds on this server alone, until Redis is back.')] : []),
      html('dl', { class: 'figures' },
        figure('Remaining', `${number(limit.remaining)} of ${number(limit.limit)}`, { tone: limit.allowed ? '' : 'bad' }),
        figure('Time to full', limit.reset_after_ms > 0 ? duration(limit.reset_after_ms / 1000) : 'none')),
      html('div', { class: 'actions' }, reset));
    if (hadFocus) reset.focus();
  } catch (error) {
    found.replaceChildren(notice(error.message));
  }
}

function deniedRow({ id, subject, limit }, ask) {
  const open = html('button', { type: 'button', 'aria-label': `Open ${subject}` }, 'Open');
  open.onclick = () => showSubject(subject, (operation) => ask(`dashboard/${operation}?${id}`, { method: 'POST' }));
  return html('tr', { 'data-id': id }, html('td', {}, html('code', {}, subject)), html('td', {}, limit),
    html('td', { class: 'number' }), html('td', { class: 'number' }, open));
}

export function showDeniedMost(subjects, ask) {
  const body = byId('denied');
  const shown = new Map([...body.rows].map((row) => [row.dataset.id, row]));
  const rows = subjects.map((subject) => {
    const row = shown.get(subject.id) ?? deniedRow(subject, ask);
    row.cells[2].textContent = number(subject.denied);
    return row;
  });
  // Rows hold still under the pointer or the focus, or the wrong one could be opened.
  if (!body.matches(':hover, :focus-within')) body.replaceChildren(...rows);
  byId('nobody').hidden = body.rows.length > 0;
  byId('denied-table').hidden = body.rows.length === 0;
}

function requestFor(limit, typed) {
  if (limit === CALLERS_OWN) return typed;
  return { limit: limit.name, attributes: { ...(limit.cost && { [limit.cost]: 1 }), ...typed } };
}

export function offerLookup(rules, ask) {
  const limits = [...rules.filter((limit) => limit.asks), CALLERS_OWN];
  const select = byId('limit');
  const chosenBefore = select.selectedOptions[0]?.text;
  select.replaceChildren(...limits.map((limit) => {
    const name = limit === CALLERS_OWN ? "A caller's own" : limit.name;
    return html('option', name === chosenBefore ? { selected: '' } : {}, name);
  }));
  select.onchange = () => byId('attributes').replaceChildren(...limits[select.selectedIndex].asks.map(
    (name) => html('label', {}, name, html('input', { 'data-name': name, autocomplete: 'off', spellcheck: false }))));
  select.onchange();

  byId('lookup').onsubmit = (event) => {
    event.preventDefault();
    const typed = [...byId('attributes').querySelectorAll('input')]
      .filter((input) => input.value !== '').map((input) => [input.dataset.name, input.value]);
    const body = JSON.stringify(requestFor(limits[select.selectedIndex], Object.fromEntries(typed)));
    showSubject(typed.map((pair) => pair.join('=')).join(' ') || 'everyone',
      (operation) => ask(`v1/${operation}`, { method: 'POST', body }));
  };
}
