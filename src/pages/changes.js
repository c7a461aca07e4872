// Each change that the dashboard can make: what it asks first, and what it says afterwards.
// `report` takes the outcome, as {text, tone}.

import { ask } from './api.js';
import { confirmChange } from './confirm.js';
import { html } from './page.js';
import { isUnused, spellingHint } from './standing.js';
import { timeSpan } from './wording.js';

const DURATIONS = [['5m', '5 minutes'], ['15m', '15 minutes'], ['1h', '1 hour'], ['6h', '6 hours'],
  ['1d', '1 day'], ['7d', '7 days'], ['30d', '30 days'], ['', 'Until it is lifted']];

const done = (text) => ({ text, tone: 'good' });
const question = (verb, label) => [`${verb} `, html('code', {}, label), '?'];

const textField = (title, name, more = {}) => html('label', {}, title,
  html('input', { name, autocomplete: 'off', autocapitalize: 'none', spellcheck: false, ...more }));

const choiceField = (title, name, options, chosen) => html('label', {}, title, html('select', { name },
  options.map(([value, text]) => html('option', { value, ...(value === chosen && { selected: '' }) }, text))));

const termFields = () => [
  choiceField('For', 'for', DURATIONS, '1h'),
  textField('Note, for whoever finds it later', 'note', { maxlength: 200 }),
];

const scopeField = ({ limit, isEveryone }, everywhere, chosen = '') => !isEveryone
  && choiceField('Where', 'everywhere', [['', `Under ${limit.name} only`], ['yes', everywhere]], chosen);

const term = ({ ends_in_ms: left }) => (left === null ? 'until it is lifted' : `for ${timeSpan(left)}`);

function confirmOverride(target, action, outcome, dialog) {
  confirmChange({
    ...dialog,
    async carryOut({ everywhere, burst, ...fields }) {
      const made = await target.override({
        action, everywhere: Boolean(everywhere), ...fields, ...(burst && { burst: Number(burst) }),
      });
      return done(`${outcome(made)} ${made.limit ? `under ${made.limit}` : 'everywhere'}, ${term(made)}.`);
    },
  });
}

export function confirmBlock(target, report) {
  confirmOverride(target, 'block', () => 'Blocked', {
    title: question('Block', target.label),
    effect: target.isEveryone ? `Every request under ${target.limit.name} will be denied, on every server with this store.`
      : 'Its requests will be denied, on every server with this store.',
    fields: [scopeField(target, 'Everywhere: all its requests', 'yes'), ...termFields()],
    verb: 'Block',
    report,
  });
}

export function confirmExemption(target, report) {
  confirmOverride(target, 'exempt', () => 'Exempt', {
    title: question('Exempt', target.label),
    effect: 'Its requests will pass and not be counted, on every server with this store. A block still outranks this.',
    fields: [scopeField(target, 'Under every limit that counts by it'), ...termFields()],
    verb: 'Exempt',
    report,
  });
}

export function confirmRate(target, report) {
  const { name, period, concurrent, count, rule = '' } = target.limit;
  let unit = period ? `Count per ${period === 's' ? 'second' : period}` : 'Count';
  if (concurrent) unit = 'Slots';
  const whole = { type: 'number', min: 0, step: 1 };
  confirmOverride(target, 'rate', (made) => `Set to ${made.rate}`, {
    title: question('Override', target.label),
    effect: `It will have its own count under ${name}, on every server with this store. What it has used stays used.`,
    fields: [
      textField(count === undefined ? unit : `${unit} (the rule has ${count})`, 'rate', { ...whole, required: '' }),
      rule.includes(', burst ') && textField('Burst (optional)', 'burst', whole),
      ...termFields(),
    ],
    verb: 'Override',
    report,
  });
}

export function confirmAddressBlock(report) {
  confirmChange({
    title: 'Block an address?',
    effect: 'All its requests will be denied, on every server with this store.',
    fields: [textField('Address or range', 'ip', { required: '', placeholder: '203.0.113.0/24' }), ...termFields()],
    verb: 'Block',
    async carryOut({ ip, ...fields }) {
      const made = await ask('v1/overrides', { action: 'block', attributes: { ip }, ...fields });
      return done(`Blocked ${made.subject} ${term(made)}.`);
    },
    report,
  });
}

export function confirmLift(override, description, report) {
  confirmChange({
    title: question('Lift the override on', override.subject),
    effect: `${description}. It will end now, on every server with this store.`,
    verb: 'Lift',
    async carryOut() {
      try {
        await ask(`v1/overrides/${encodeURIComponent(override.id)}`, undefined, 'DELETE');
        return done(`Lifted the override on ${override.subject}.`);
      } catch (error) {
        if (error.status !== 404) throw error;
        return { text: 'That override had already ended.', tone: 'caution' };
      }
    },
    report,
  });
}

/** A reset is answered as done whatever it found, so the peeks around it say what it came to. */
async function reset(target, isRedis) {
  const before = await target.peek();
  const { degraded, limits } = await target.reset();
  if (limits.length === 0) return { text: 'Not reset: that limit does not apply to this subject.', tone: 'bad' };
  const after = await target.peek().catch(() => ({}));
  if (degraded && isRedis) {
    const here = after.state?.allowed ? 'This server admits the subject for now, but what Redis holds stays used.'
      : 'The subject is still denied.';
    return { text: `Not reset in Redis, which is failing. ${here} Reset it again once Redis is back.`, tone: 'bad' };
  }
  if (isUnused(before)) {
    const lockouts = target.limit.lockout ? ' Any past lockouts are forgotten.' : '';
    return { text: `Nothing was recorded for this value, so no use was reset.${lockouts}${spellingHint(target)}`, tone: 'caution' };
  }
  return after.isBlocked ? { text: 'Reset, but still blocked. Lift the block to let it through.', tone: 'caution' } : done('Reset.');
}

export function confirmReset(target, isRedis, report) {
  const { name, concurrent, lockout } = target.limit;
  confirmChange({
    title: question('Reset', target.label),
    effect: `${concurrent ? 'The slots that it holds' : 'What it has used'} under ${name} will be forgotten`
      + `${lockout ? ', with any lockout' : ''}. This cannot be undone.`,
    verb: 'Reset',
    carryOut: () => reset(target, isRedis),
    report,
  });
}
