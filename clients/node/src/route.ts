import { Answer } from './answer';
import { Endpoint, Fault, type Message } from './endpoint';
import { RatewellUnavailableError } from './errors';
import { Helper } from './helper';
import { type Options, urlsOf } from './options';

const MOST_CLOSED_CONNECTIONS = 16;
// A helper may be leaving just as we find it.
const TRIES_OF_A_HELPER = 3;

/** Takes a message to a server that will have it. One that may have run is never sent again. */
export class Route {
  /** The same for routes to the same servers. */
  readonly destination: string;
  readonly #endpoints: Endpoint[];
  readonly #helper: Helper | undefined;
  #current = 0;

  constructor(options: Options) {
    const { embedded, timeoutMs = 1000, tls } = options;
    this.#helper = embedded ? new Helper(embedded === true ? {} : embedded) : undefined;
    const urls = this.#helper ? [`unix:${this.#helper.socketPath}`] : urlsOf(options);
    this.#endpoints = urls.map((url) => new Endpoint(url, timeoutMs, tls));
    this.destination = [...urls].sort().join();
  }

  /** `onAllFailed` hears of a failure after which there is no other server to try. */
  async send(message: Message, onAllFailed?: (error: Error) => void): Promise<Answer> {
    const causes = new Map<string, string>();
    let [position, refusals, closures] = [this.#current, 0, 0];
    for (;;) {
      const endpoint = this.#endpoints[position];
      if (this.#helper && (refusals > 0 || !this.#helper.isAttached)) await this.#helper.attach();
      try {
        const { status, content } = await endpoint.send(message);
        return new Answer(endpoint.name, status, content);
      } catch (fault) {
        if (!(fault instanceof Fault)) throw fault;
        if (fault.fate === 'closed' && ++closures <= MOST_CLOSED_CONNECTIONS) continue;
        this.#current = position = (position + 1) % this.#endpoints.length;
        causes.set(endpoint.name, `Ratewell at ${endpoint.name} is unreachable: ${fault.message}`);
        if (fault.fate !== 'lost' && ++refusals < this.#mostTries(fault)) continue;
        const error = new RatewellUnavailableError([...causes.values()].join('; '), { cause: fault.cause }, fault.fate === 'lost');
        if (causes.size === this.#endpoints.length && (this.#helper?.isAttached ?? true)) onAllFailed?.(error);
        throw error;
      }
    }
  }

  close(): void {
    for (const endpoint of this.#endpoints) endpoint.close();
    this.#helper?.release();
  }

  #mostTries({ fate }: Fault): number {
    if (!this.#helper) return this.#endpoints.length;
    return fate === 'silent' && this.#helper.isAttached ? 1 : TRIES_OF_A_HELPER;
  }
}
