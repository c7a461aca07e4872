// A subject that can be opened and acted on: one from a list, or one that was typed. Both have
//
//   label, limit    what to call it, and its limit as the rules describe that
//   isTyped         its values may have a mistake in them
//   isEveryone      the limit has one state for all
//   isMasked        the label hides some of its values
//   leftOut         attributes that its quota depends on, and that were not given
//   peek()          gives {state, degraded, isBlocked, isExempt, overrides}; there may be no state
//   reset()         gives the decision
//   reveal()        null if there is nothing that this server could reveal
//   override(body)  null if overrides do not reach it

import { ask } from './api.js';
import { attributesText } from './wording.js';

export const CALLERS_OWN = { name: 'caller', asks: ['key', 'rate', 'burst', 'algorithm', 'name'] };

export function listedSubject(limit, { subject, handle, can_reveal: canReveal, can_override: canOverride }) {
  const isMasked = / #[0-9a-f]{8}$/.test(subject);
  return {
    label: subject,
    limit,
    isTyped: false,
    isEveryone: subject === 'everyone',
    isMasked,
    leftOut: [],
    async peek() {
      const { degraded, states: [state] } = await ask('dashboard/peek', { handles: [handle] });
      if (!state) throw new Error('The store could not be read, or this limit is not in the rules of this server.');
      const isBlocked = state.reason === 'blocked';
      const isExempt = !isBlocked && state.overrides.some(({ action }) => action === 'exempt');
      return { state, degraded, isBlocked, isExempt, overrides: state.overrides };
    },
    reset: () => ask('dashboard/reset', { handle }),
    reveal: isMasked && canReveal ? () => ask('dashboard/reveal', { handle }) : null,
    override: canOverride ? (body) => ask('dashboard/override', { ...body, handle }) : null,
  };
}

/** Of the attributes, those that the limit counts by. An override must name no others. */
function subjectAmong(typed, { per = [['key']], any_attributes: takesAny }) {
  const names = per.flatMap((choice) => choice.find((name) => Object.hasOwn(typed, name)) ?? []);
  return names.length === 0 && takesAny ? typed : Object.fromEntries(names.map((name) => [name, typed[name]]));
}

export function typedSubject(limit, typed) {
  const attributes = subjectAmong(typed, limit);
  const request = limit === CALLERS_OWN ? typed
    : { limit: limit.name, attributes: { ...(limit.cost && { [limit.cost]: 1 }), ...typed } };
  const override = ({ everywhere, ...body }) =>
    ask('v1/overrides', { ...body, attributes, ...(!everywhere && { limit: limit.name }) });
  return {
    label: attributesText(attributes) || 'everyone',
    limit,
    isTyped: true,
    isEveryone: Object.keys(attributes).length === 0,
    isMasked: false,
    leftOut: (limit.depends_on ?? []).filter((name) => !Object.hasOwn(typed, name)),
    async peek() {
      const { limits: [state], skipped, degraded, reason, retry_after_ms: wait } = await ask('v1/peek', request);
      const isBlocked = reason === 'blocked';
      const isExempt = skipped.some((each) => each.reason === 'exempt');
      return { state, degraded, isBlocked, isExempt, overrides: [], ...(isBlocked && { wait }) };
    },
    reset: () => ask('v1/reset', request),
    reveal: null,
    override: limit === CALLERS_OWN ? null : override,
  };
}
