import { rejectUnknown } from './options';

/** Whom an override is for, and for how long. It needs attributes, a limit, or both. */
export interface OverrideRequest {
  /** `ip` may be a range. */
  attributes?: Record<string, string | number>;
  /** Short for the attribute `key`. */
  key?: string | number;
  /** Keeps it to the limit with this name. */
  limit?: string;
  /** Such as '1h' or '1500ms'. By default it holds until it is lifted. */
  for?: string;
  /** Up to 200 bytes. */
  note?: string;
}

export interface RateOverrideRequest extends OverrideRequest {
  limit: string;
  /** Such as '5000/month', with the limit's own period, or a bare count. */
  rate: string | number;
  burst?: number;
}

export interface Override {
  /** What `lift` takes. */
  id: string;
  action: 'block' | 'exempt' | 'rate';
  /** Its attributes, masked as on the dashboard. */
  subject: string;
  limit: string | null;
  rate: string | null;
  burst: number | null;
  note: string | null;
  created: Date;
  /** null if it holds until it is lifted. */
  ends: Date | null;
  endsInMs: number | null;
}

/** An override as the server sends it. */
export interface SentOverride extends Pick<Override, 'id' | 'action' | 'subject'>,
  Partial<Pick<Override, 'limit' | 'rate' | 'burst' | 'note'>> {
  created: string;
  ends: string | null;
  ends_in_ms: number | null;
}

const FIELDS = ['attributes', 'key', 'limit', 'for', 'note'];

/** What the server takes. */
export function fieldsOf(action: Override['action'], request: Partial<RateOverrideRequest>): object {
  if (typeof request !== 'object' || request === null || typeof (request.attributes ?? {}) !== 'object') {
    throw new TypeError("an override is an object, such as { attributes: { user: 'alice' }, for: '1h' }");
  }
  rejectUnknown(request, action === 'rate' ? [...FIELDS, 'rate', 'burst'] : FIELDS);
  const { key, rate, ...fields } = request;
  const attributes = { ...request.attributes, ...('key' in request && { key }) };
  for (const [name, value] of Object.entries(attributes)) {
    // A check leaves such a value out. Here, that would block or exempt everyone else too.
    if ((value ?? '') === '' || typeof value === 'function') throw new TypeError(`the override's '${name}' has no value`);
  }
  return { ...fields, action, attributes, rate: typeof rate === 'number' ? String(rate) : rate };
}

export function overrideFrom(sent: SentOverride): Override {
  const { id, action, subject, limit = null, rate = null, burst = null, note = null } = sent;
  const [created, ends] = [new Date(sent.created), sent.ends === null ? null : new Date(sent.ends)];
  return { id, action, subject, limit, rate, burst, note, created, ends, endsInMs: sent.ends_in_ms };
}
