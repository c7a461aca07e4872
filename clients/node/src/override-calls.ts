// The calls on overrides. They travel alone, and `onUnavailable` never answers for them.

import { fieldsOf, type Override, overrideFrom, type RateOverrideRequest, type SentOverride } from './override';
import type { Transport } from './transport';

const ROUTE = 'v1/overrides';
const MOST_IN_A_PAGE = 1000;

interface Page {
  overrides: SentOverride[];
  next: string | null;
}

export async function setOverride(
  transport: Transport, action: Override['action'], request: Partial<RateOverrideRequest>,
): Promise<Override> {
  const answer = await transport.administer('POST', ROUTE, fieldsOf(action, request));
  return overrideFrom(answer.holding<SentOverride>('id'));
}

async function pageOf(transport: Transport, count: number, after: string | null): Promise<Page> {
  const query = `count=${count}${after === null ? '' : `&after=${encodeURIComponent(after)}`}`;
  return (await transport.administer('GET', `${ROUTE}?${query}`)).holding<Page>('overrides');
}

export async function listOverrides(transport: Transport): Promise<Override[]> {
  const all: Override[] = [];
  let after: string | null = null;
  do {
    const page = await pageOf(transport, MOST_IN_A_PAGE, after);
    all.push(...page.overrides.map(overrideFrom));
    after = page.next;
  } while (after !== null);
  return all;
}

export async function liftOverride(transport: Transport, id: string): Promise<Override | null> {
  // A proxy may decode a path and resolve its dots, so escaping is not enough for these.
  if (typeof id !== 'string' || /^\.*$|\//.test(id)) throw new TypeError("lift takes an override's id");
  const answer = await transport.administer('DELETE', `${ROUTE}/${encodeURIComponent(id)}`);
  if (answer.status !== 404) return overrideFrom(answer.holding<SentOverride>('id'));
  // A wrong URL is a 404 too, and must not pass for an override that has gone.
  await pageOf(transport, 1, null);
  return null;
}
