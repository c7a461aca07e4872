import { sleep } from '../client';
import type { Algorithm, Request, Result } from '../decision';
import { RatewellError } from '../errors';
import { OPTION_NAMES, type Options, rejectUnknown } from '../options';
import { Transport } from '../transport';
import { mergedHeaders } from './headers';
import { nameOf } from './naming';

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

export interface Visit {
  ip: string | undefined;
  method: string | undefined;
  /** Any query is dropped. */
  path: string;
}

export interface Verdict {
  /** For every limit that the request has met so far. */
  headers: Record<string, string>;
  /** The body of a 429, if it is denied. */
  problem?: string;
}

export const PROBLEM_TYPE = 'application/problem+json';

/** What the gates before this one have done. It is kept on Node's own request. */
const PASSAGE = Symbol.for('ratewell.passage');
interface Passage {
  headers: Record<string, string>;
  receipts: Record<string, string | undefined>;
}

function problemOf({ limits }: Result): string {
  return JSON.stringify({
    type: 'https://iana.org/assignments/http-problem-types#quota-exceeded',
    title: 'Too Many Requests',
    status: 429,
    'violated-policies': limits.filter((limit) => !limit.allowed && !limit.shadow).map((limit) => limit.name),
  });
}

/** All that a middleware does, apart from reading its framework's request and writing its response. */
export class Gate<Incoming> {
  readonly #transport: Transport;
  readonly #ownLimit: Request | undefined;
  readonly #key: MiddlewareOptions<Incoming>['key'];
  readonly #request: MiddlewareOptions<Incoming>['request'];

  constructor(options: MiddlewareOptions<Incoming>) {
    rejectUnknown(options, ['rate', 'burst', 'algorithm', 'name', 'key', 'request', ...OPTION_NAMES]);
    const { rate, burst, algorithm, name, key, request, ...rest } = options;
    if (rate === undefined && (burst ?? algorithm ?? name) !== undefined) {
      throw new TypeError('burst, algorithm and name go with rate');
    }
    this.#ownLimit = rate === undefined ? undefined : { rate, burst, algorithm, name: nameOf(rate, name) };
    this.#key = key;
    this.#request = request;
    this.#transport = new Transport(rest);
  }

  async judge(incoming: Incoming, raw: object, visit: Visit): Promise<Verdict> {
    const key = typeof this.#key === 'function' ? await this.#key(incoming) : this.#key;
    const question = this.#question(visit, key, this.#request && await this.#request(incoming));

    const holder = raw as { [PASSAGE]?: Passage };
    const earlier = holder[PASSAGE];
    const { destination } = this.#transport;
    const after = earlier?.receipts[destination];
    const result = await this.#transport.call('check', question, after);
    const headers = earlier ? mergedHeaders(earlier.headers, result) : result.headers;
    holder[PASSAGE] = { headers, receipts: { ...earlier?.receipts, [destination]: (after ?? '') + result.receipt } };

    if (result.delay_ms > 0) await sleep(result.delay_ms);
    return { headers, problem: result.allowed ? undefined : problemOf(result) };
  }

  #question({ ip, method, path }: Visit, givenKey: Key, added: Request | undefined): Request {
    const own = this.#ownLimit ? { ip } : { ip, method, path: path.split('?', 1)[0] };
    const attributes = { ...own, ...added?.attributes };
    const key = [added?.key, givenKey].find((each) => (each ?? '') !== '')
      ?? (this.#ownLimit || this.#key ? attributes.ip : undefined) ?? undefined;
    // A client that hangs up at once has no address, and a limit per ip would be skipped.
    if (!attributes.ip && !(this.#ownLimit && key !== undefined)) {
      throw new RatewellError('the request has no client address; behind a Unix socket, have the framework trust the proxy');
    }
    return { ...this.#ownLimit, ...added, attributes, key };
  }
}
