import { randomUUID } from 'node:crypto';
import type { IncomingHttpHeaders } from 'node:http';

import { sleep } from '../client';
import type { Algorithm, Request, Result } from '../decision';
import { RatewellError } from '../errors';
import { Lease } from '../lease';
import { type Embedded, OPTION_NAMES, type Options, rejectUnknown } from '../options';
import { type CallFields, Transport } from '../transport';
import { mergedHeaders } from './headers';
import { ownLimitOf } from './own-limit';
import { type Outgoing, settleAtEnd } from './response-end';

type Key = string | number | null | undefined;

export interface MiddlewareOptions<Incoming> extends Options {
  /** A limit of this middleware's own, such as '100/minute', in place of the rules. */
  rate?: string;
  burst?: number;
  algorithm?: Algorithm;
  /** What the limit's state belongs to. A period above an hour needs one. */
  name?: string;
  /** Whom to count. Where it gives nothing, that is the client's address. */
  key?: Key | ((incoming: Incoming) => Key | Promise<Key>);
  /** Adds to what is asked: more attributes, a cost, or a key with a rate. */
  request?: (incoming: Incoming) => Request | Promise<Request>;
}

/** For where TypeScript cannot infer the application's own type of request. */
// eslint-disable-next-line @typescript-eslint/no-explicit-any
export type Loose<Known> = Known & Record<string, any>;

/** How to read a framework's request. Each is asked only if it is needed. */
export interface Reader<Incoming> {
  ip(incoming: Incoming): string | undefined;
  path(incoming: Incoming): string;
  /** Node's own request. */
  raw(incoming: Incoming): { method?: string; headers?: IncomingHttpHeaders };
}

export interface Verdict {
  /** For every limit that the request has met so far. */
  headers: Record<string, string>;
  /** The body of a 429, if it is denied. */
  problem?: string;
}

export const PROBLEM_TYPE = 'application/problem+json';

/** What the gates before this one have made of a request. */
interface Passage {
  headers: Record<string, string>;
  receipts: Map<string, string>;
}
const passages = new WeakMap<object, Passage>();
// With one gate there is nobody to tell, and a weak map slows the collector.
let gateCount = 0;

const REQUEST_FIELDS = ['attributes', 'cost', 'key', 'limit', 'rate', 'burst', 'algorithm', 'name', 'ttl'];

const isGiven = (key: Key): key is string | number => key !== undefined && key !== null && key !== '';
const isPromise = <Value>(value: Value | Promise<Value>): value is Promise<Value> =>
  typeof (value as Promise<Value> | undefined)?.then === 'function';

const idIn = (header: unknown): string | undefined => (typeof header === 'string' ? header.slice(0, 128) : undefined);

const ratesMadeByRequests = new Set<string | undefined>();

/** The first request may well set up the application. */
function refuseIfMadeAgain(rate: string | undefined): void {
  if (ratesMadeByRequests.has(rate)) {
    throw new TypeError('a middleware that is made for each request limits nothing; make it once, and let its '
      + 'request option give the rate');
  }
  ratesMadeByRequests.add(rate);
}

function problemOf({ limits, reason }: Result): string {
  return JSON.stringify({
    type: 'https://iana.org/assignments/http-problem-types#quota-exceeded',
    title: 'Too Many Requests',
    status: 429,
    'violated-policies': limits.filter((limit) => !limit.allowed && !limit.shadow).map((limit) => limit.name),
    reason,
  });
}

/** All that a middleware does, apart from reading its framework's request and writing its response. */
export class Gate<Incoming> {
  readonly #transport: Transport;
  readonly #read: Reader<Incoming>;
  readonly #ownLimit: Request;
  readonly #key: MiddlewareOptions<Incoming>['key'];
  readonly #request: MiddlewareOptions<Incoming>['request'];
  /** Until the turn that made it ends. A request that comes so soon must be what made it. */
  #hasFreshState: boolean;

  constructor(options: MiddlewareOptions<Incoming>, read: Reader<Incoming>) {
    rejectUnknown(options, ['rate', 'burst', 'algorithm', 'name', 'key', 'request', ...OPTION_NAMES]);
    const { rate, burst, algorithm, name, key, request, ...rest } = options;
    const { embedded } = rest;
    const hasRules = (embedded as Embedded)?.rules || process.env.RATEWELL_RULES || process.env.RATEWELL_RATE;
    if (embedded && !hasRules && rate === undefined && !request) {
      throw new TypeError('an embedded middleware needs a rate, or embedded: { rules }');
    }
    gateCount += 1;
    this.#read = read;
    this.#ownLimit = ownLimitOf({ rate, burst, algorithm, name });
    this.#hasFreshState = rate !== undefined && name === undefined;
    queueMicrotask(() => { this.#hasFreshState = false; });
    this.#key = key;
    this.#request = request;
    this.#transport = new Transport(rest);
  }

  async judge(incoming: Incoming, response: Outgoing): Promise<Verdict> {
    if (this.#hasFreshState) refuseIfMadeAgain(this.#ownLimit.rate);
    const key = typeof this.#key === 'function' ? this.#key(incoming) : this.#key;
    const added = this.#request?.(incoming);
    const question = isPromise(key) || isPromise(added)
      ? this.#question(incoming, ...await Promise.all([key, added]))
      : this.#question(incoming, key, added);

    const raw = this.#read.raw(incoming);
    const earlier = passages.get(raw);
    const { destination } = this.#transport;
    question.after = earlier?.receipts.get(destination);
    question.request_id = idIn(raw.headers?.['x-request-id']);
    question.traceparent = idIn(raw.headers?.traceparent);
    // Any rule may be a concurrency limit, whose slots are taken under an id.
    if (!question.rate) question.reservation = randomUUID();
    const result = await this.#transport.call(question);
    if (result.reservation) settleAtEnd(new Lease(this.#transport, question, result), response);
    const headers = earlier ? mergedHeaders(earlier.headers, result) : result.headers;
    if (gateCount > 1) {
      const receipts = (earlier?.receipts ?? new Map()).set(destination, (question.after ?? '') + result.receipt);
      passages.set(raw, { headers, receipts });
    }

    if (result.delay_ms > 0) await sleep(result.delay_ms);
    return { headers, problem: result.allowed ? undefined : problemOf(result) };
  }

  #question(incoming: Incoming, givenKey: Key, added: Request | undefined): CallFields {
    const { rate, burst, algorithm, name } = this.#ownLimit;
    const key = isGiven(added?.key) ? added.key : isGiven(givenKey) ? givenKey : undefined;
    const question: CallFields = { rate, burst, algorithm, name, key, attributes: undefined, after: undefined };
    if (added) {
      rejectUnknown(added, REQUEST_FIELDS);
      Object.assign(question, added, { key });
    }

    // Even where another key is counted, the address may be blocked.
    const ip = this.#read.ip(incoming);
    const own = rate
      ? { ip }
      : { ip, method: this.#read.raw(incoming).method, path: this.#read.path(incoming).split('?', 1)[0] };
    const attributes = question.attributes = Object.assign(own, added?.attributes);
    // A client that hangs up at once has no address, and a limit per ip would be skipped.
    if (!attributes.ip && !(rate && key !== undefined)) {
      throw new RatewellError('the request has no client address; behind a Unix socket, have the framework trust the proxy');
    }
    if (rate || this.#key) question.key ??= attributes.ip;
    return question;
  }
}
