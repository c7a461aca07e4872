import { type Answer, type Problem, refusal } from './answer';
import { type Request, type Result, unjudged } from './decision';
import { batchOf, type Message } from './endpoint';
import { RatewellUnavailableError } from './errors';
import { type Options, validate } from './options';
import { Route } from './route';

export interface CallFields extends Request {
  call?: 'check' | 'peek' | 'charge' | 'refund' | 'reset' | 'reserve' | 'renew' | 'settle';
  /** The receipts of earlier checks of the same request. */
  after?: string;
  // For the decision log.
  request_id?: string;
  traceparent?: string;
}

interface Call {
  line: string;
  needsToken: boolean;
  /** How often it may be sent again after a lost reply. */
  repeats: number;
  resolve: (result: Result) => void;
  reject: (error: unknown) => void;
}

// The server's own limits.
const MOST_CALLS = 128;
const MOST_BYTES = 64 * 1024;
const MOST_UNDER_WAY = 8;
const MOST_REPEATS = 2;
// Of a batch's calls, only those on reservations are safe to repeat.
const REPEATS: Record<string, number> = { reserve: MOST_REPEATS, renew: MOST_REPEATS, settle: MOST_REPEATS };

function lineOf(fields: object): string {
  const line = JSON.stringify(fields);
  // JSON writes NaN as null, which means the default.
  return !line.includes('null') ? line : JSON.stringify(fields, (_, value: unknown) =>
    (typeof value === 'number' && !Number.isFinite(value) ? String(value) : value));
}

/** Sends the calls of one turn of the event loop as one batch. */
export class Transport {
  readonly #route: Route;
  readonly #authorization: string;
  readonly #allowsIfUnavailable: boolean;
  readonly #queue: Call[] = [];
  #underWay = 0;
  #answers = 0;
  #hasWarned = false;

  constructor(options: Options) {
    validate(options);
    const token = (options.token ?? process.env.RATEWELL_ADMIN_TOKEN)?.trim();
    if (token && /\p{Cc}/u.test(token)) throw new TypeError('the token must be one line of text');
    this.#authorization = token ? `Authorization: Bearer ${token}\r\n` : '';
    this.#route = new Route(options);
    this.#allowsIfUnavailable = options.onUnavailable === 'allow';
  }

  get destination(): string {
    return this.#route.destination;
  }

  call(fields: CallFields): Promise<Result> {
    return new Promise((resolve, reject) => {
      const line = lineOf(fields);
      const needsToken = fields.call === 'refund' || fields.call === 'reset';
      const repeats = fields.call ? REPEATS[fields.call] ?? 0 : 0;
      if (this.#queue.push({ line, needsToken, repeats, resolve, reject }) === 1) setImmediate(() => this.#flush());
    });
  }

  /** Sends a request with the token, outside any batch. It must be safe to repeat. */
  async administer(method: Message['method'], target: string, fields?: object): Promise<Answer> {
    const headers = this.#authorization + (fields ? 'Content-Type: application/json\r\n' : '');
    const message = { method, target, headers, body: fields ? lineOf(fields) : '' };
    let lost: RatewellUnavailableError | undefined;
    for (let repeats = 0; ; repeats += 1) {
      try {
        return await this.#route.send(message);
      } catch (error) {
        if (!(error instanceof RatewellUnavailableError)) throw error;
        // Whatever stops a repeat, the first may have run.
        if (!error.mayHaveRun || repeats === MOST_REPEATS) throw lost ?? error;
        lost = error;
      }
    }
  }

  close(): void {
    this.#route.close();
  }

  #flush(): void {
    while (this.#queue.length > 0 && this.#underWay < MOST_UNDER_WAY) {
      const batch = this.#takeBatch();
      this.#underWay += 1;
      void this.#send(batch).catch((error) => this.#repeatOrFail(batch, error)).then(() => {
        this.#underWay -= 1;
        this.#flush();
      });
    }
  }

  /** A call that is too large goes alone, so that only it is refused. */
  #takeBatch(): Call[] {
    let [count, bytes] = [0, 0];
    for (const { line } of this.#queue) {
      bytes += Buffer.byteLength(line) + 1;
      if (count === MOST_CALLS || (count > 0 && bytes > MOST_BYTES)) break;
      count += 1;
    }
    return this.#queue.splice(0, count);
  }

  async #send(batch: Call[]): Promise<void> {
    const headers = batch.some((call) => call.needsToken) ? this.#authorization : '';
    const answers = this.#answers;
    // A queue that is moving is no silence, or under 'allow' a flood would switch the limits off.
    const answer = await this.#route.send(batchOf(batch.map((call) => call.line).join('\n'), headers),
      (error) => answers === this.#answers && this.#fail(this.#queue.splice(0), error));
    this.#answers += 1;
    this.#hasWarned = false;

    const results = answer.json;
    if (!Array.isArray(results) || results.length !== batch.length) throw answer.refusal;
    results.forEach((result: Result | Problem, position) => {
      if ('limits' in result) batch[position].resolve(result);
      else batch[position].reject(refusal(answer.from, result));
    });
  }

  #repeatOrFail(calls: Call[], error: unknown): void {
    const isLost = error instanceof RatewellUnavailableError && error.mayHaveRun;
    const failed: Call[] = [];
    for (const call of calls) {
      if (!(isLost && call.repeats-- > 0)) {
        failed.push(call);
        continue;
      }
      // Whatever stops the repeat, the first call may have run.
      this.#queue.push({ ...call, reject: (later) => call.reject(later instanceof RatewellUnavailableError ? error : later) });
    }
    if (failed.length > 0) this.#fail(failed, error);
  }

  #fail(calls: Call[], error: unknown): void {
    if (!(error instanceof RatewellUnavailableError && this.#allowsIfUnavailable)) {
      for (const call of calls) call.reject(error);
      return;
    }
    if (!this.#hasWarned) process.emitWarning(`${error.message}; allowing everything until it answers`);
    this.#hasWarned = true;
    for (const call of calls) call.resolve(unjudged());
  }
}
