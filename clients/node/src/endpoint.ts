import * as http from 'node:http';
import * as https from 'node:https';
import type { Socket } from 'node:net';
import type { SecureContextOptions } from 'node:tls';

import { RatewellError } from './errors';

// Balancers and firewalls may forget an idle connection without a word.
const IDLE_MS = 30_000;
const TICKS_PER_TIMEOUT = 10;
const MOST_GREETINGS = 8;

export interface Reply {
  status: number;
  content: string;
}

/** `closed` is an old connection that ended first. Only a `lost` batch may have run. */
export type Fate = 'closed' | 'refused' | 'silent' | 'lost';

export class Fault extends Error {
  constructor(message: string, readonly fate: Fate, options?: { cause: unknown }) {
    super(message, options);
  }
}

/** Not a bad certificate or header, which no waiting will mend. */
const isNetworkFault = ({ code }: NodeJS.ErrnoException): boolean => /^E(?!RR_|PROTO)/.test(code ?? '');

/** A busy application must not pass for a silent server, so time is counted in ticks of a running loop. */
function watchForSilence(timeoutMs: number, giveUp: () => void): NodeJS.Timeout {
  let ticks = 0;
  return setInterval(() => ++ticks === TICKS_PER_TIMEOUT && giveUp(), timeoutMs / TICKS_PER_TIMEOUT);
}

/** One server, and the connections to it. */
export class Endpoint {
  readonly name: string;
  readonly #protocol: typeof http | typeof https;
  readonly #agent: http.Agent;
  readonly #target: URL;
  readonly #socketPath: string | undefined;
  readonly #timeoutMs: number;
  /** The connections that have been greeted. */
  readonly #isBusy = new WeakMap<Socket, boolean>();

  constructor(url: string, timeoutMs: number, tls?: SecureContextOptions) {
    this.#socketPath = /^unix:(.*)/is.exec(url)?.[1];
    this.#target = new URL('v1/batch', this.#socketPath ? 'http://localhost' : url.replace(/\/?$/, '/'));
    this.name = this.#socketPath ? url : this.#target.origin;
    this.#protocol = this.#target.protocol === 'https:' ? https : http;
    this.#agent = new this.#protocol.Agent({ keepAlive: true, timeout: IDLE_MS, ...tls });
    this.#timeoutMs = timeoutMs;
  }

  /**
   * A new connection first carries an empty batch. A server that is stopping or stuck then fails
   * that, and the real one is known not to have run.
   */
  async post(body: string, token?: string): Promise<Reply> {
    for (let greetings = MOST_GREETINGS; ; greetings -= 1) {
      const { wasGreeting, staysOpen, ...reply } = await this.#exchange(body, token, greetings > 0);
      if (!wasGreeting || reply.status !== 200) return reply;
      if (!staysOpen) greetings = 0;
    }
  }

  close(): void {
    this.#agent.destroy();
  }

  #exchange(body: string, token: string | undefined, mayGreet: boolean) {
    const headers = { 'Content-Type': 'application/jsonl', ...(token && { Authorization: `Bearer ${token}` }) };
    let watch: NodeJS.Timeout | undefined;
    let isSent = false;
    return new Promise<Reply & { wasGreeting: boolean; staysOpen: boolean }>((resolve, reject) => {
      const fail = (cause: NodeJS.ErrnoException): void => reject(this.#errorOf(cause, isSent));
      const request = this.#protocol.request(
        this.#target, { method: 'POST', agent: this.#agent, socketPath: this.#socketPath, headers });
      request.on('error', fail).on('socket', (socket) => {
        isSent = this.#take(socket) || !mayGreet;
        request.end(isSent ? body : '').on('response', (response) => {
          let content = '';
          response.setEncoding('utf8').on('error', fail).on('data', (part) => { content += part; }).on('end', () => {
            this.#isBusy.set(socket, false);
            const { statusCode: status = 0 } = response;
            if (status === 408) reject(new Fault('it closed the connection', 'closed'));
            if (status >= 502 && status <= 504) reject(new Fault(`a proxy answered ${status}`, isSent ? 'lost' : 'refused'));
            resolve({ status, content, wasGreeting: !isSent, staysOpen: request.shouldKeepAlive });
          });
        });
      });
      watch = watchForSilence(this.#timeoutMs, () => {
        reject(new Fault(`no answer within ${this.#timeoutMs} ms`, isSent ? 'lost' : 'silent'));
        request.destroy();
      });
    }).finally(() => clearInterval(watch));
  }

  /** Returns whether the connection has been greeted. */
  #take(socket: Socket): boolean {
    const isKnown = this.#isBusy.has(socket);
    this.#isBusy.set(socket, true);
    // Node would drop the server's goodbye unread, and use the connection again.
    if (!isKnown) socket.on('data', () => this.#isBusy.get(socket) || socket.destroy());
    return isKnown;
  }

  #errorOf(cause: NodeJS.ErrnoException, isSent: boolean): Error {
    const why = cause.message || String(cause.code);
    if (!isNetworkFault(cause)) return new RatewellError(`Ratewell at ${this.name} cannot be used: ${why}`, 500, { cause });
    if (!isSent) return new Fault(why, 'refused', { cause });
    // The server runs nothing of a batch until it has all of it.
    return new Fault(why, cause.syscall === 'write' || cause.syscall === 'connect' ? 'closed' : 'lost', { cause });
  }
}
