import { connect, isIP, type Socket } from 'node:net';
import { connect as connectSecurely, type SecureContextOptions } from 'node:tls';

import { parsed } from './answer';
import { Connection, type Reply } from './connection';
import { RatewellError } from './errors';

/** `closed` is an old connection that ended first. Only a `lost` message may have run. */
export type Fate = 'closed' | 'refused' | 'silent' | 'lost';

export class Fault extends Error {
  constructor(message: string, readonly fate: Fate, options?: { cause: unknown }) {
    super(message, options);
  }
}

export interface Message {
  method: 'GET' | 'POST' | 'DELETE';
  /** Under the server's URL, and escaped. */
  target: string;
  /** Whole lines. */
  headers: string;
  body: string;
}

export const batchOf = (body: string, headers: string): Message =>
  ({ method: 'POST', target: 'v1/batch', headers: `Content-Type: application/jsonl\r\n${headers}`, body });

const GREETING = batchOf('', '');

/** Not a bad certificate or a server of another kind, which no waiting will mend. */
const isNetworkFault = ({ code }: NodeJS.ErrnoException): boolean => /^E(?!RR_|PROTO)/.test(code ?? '');

function dialerOf({ protocol, hostname, port }: URL, tls?: SecureContextOptions): () => Socket {
  const host = hostname.replace(/^\[|\]$/g, '');
  if (protocol === 'http:') return () => connect(Number(port || 80), host);
  return () => connectSecurely({ host, port: Number(port || 443), servername: isIP(host) ? undefined : host, ...tls });
}

/** One server, and the connections to it. */
export class Endpoint {
  readonly name: string;
  readonly #isUnix: boolean;
  readonly #dial: () => Socket;
  readonly #root: string;
  readonly #host: string;
  readonly #timeoutMs: number;
  readonly #idle: Connection[] = [];

  constructor(url: string, timeoutMs: number, tls?: SecureContextOptions) {
    const socketPath = /^unix:(.*)/is.exec(url)?.[1];
    const target = new URL('.', socketPath ? 'http://localhost' : url.replace(/\/?$/, '/'));
    this.name = socketPath ? url : target.origin;
    this.#isUnix = socketPath !== undefined;
    this.#dial = socketPath ? () => connect({ path: socketPath }) : dialerOf(target, tls);
    this.#root = target.pathname;
    this.#host = target.host;
    this.#timeoutMs = timeoutMs;
  }

  async send(message: Message): Promise<Reply> {
    let connection = this.#takeIdle();
    if (!connection) {
      // A new connection first carries an empty batch. A server that is stopping or stuck then fails
      // that, and the real message is known not to have run.
      connection = new Connection(this.#dial());
      const greeted = await this.#exchange(connection, GREETING);
      if (greeted.status !== 200) {
        connection.close();
        return greeted;
      }
      if (!connection.isUsable) connection = new Connection(this.#dial());
    }
    const reply = await this.#exchange(connection, message);
    this.#idle.push(connection);
    return reply;
  }

  close(): void {
    for (const connection of this.#idle.splice(0)) connection.close();
  }

  #takeIdle(): Connection | undefined {
    for (;;) {
      const connection = this.#idle.pop();
      if (!connection || connection.isUsable) return connection;
      connection.close();
    }
  }

  async #exchange(connection: Connection, message: Message): Promise<Reply> {
    const { method, target, headers, body } = message;
    const request = `${method} ${this.#root}${target} HTTP/1.1\r\nHost: ${this.#host}\r\n`
      + `${headers}Content-Length: ${Buffer.byteLength(body)}\r\n\r\n${body}`;
    const reply = await connection.exchange(request, this.#timeoutMs).catch((cause) => {
      throw this.#errorOf(cause, message !== GREETING);
    });
    const { status } = reply;
    if (status !== 408 && (status < 502 || status > 504)) return reply;
    // A batch has its problems inside it, but other routes say with a 503 that Redis has failed.
    if (status === 503 && target !== GREETING.target && 'detail' in parsed(reply.content)) return reply;
    connection.close();
    if (status === 408) throw new Fault('it closed the connection', 'closed');
    throw new Fault(`a proxy answered ${status}`, message === GREETING ? 'refused' : 'lost');
  }

  #errorOf(cause: NodeJS.ErrnoException, hasCalls: boolean): Error {
    const why = cause.message || String(cause.code);
    if (!isNetworkFault(cause)) return new RatewellError(`Ratewell at ${this.name} cannot be used: ${why}`, 500, { cause });
    if (!hasCalls) return new Fault(why, cause.code === 'ETIMEDOUT' ? 'silent' : 'refused', { cause });
    // The server runs nothing of a message until it has all of it.
    return new Fault(why, this.#wasUnread(cause) ? 'closed' : 'lost', { cause });
  }

  #wasUnread({ syscall, code }: NodeJS.ErrnoException): boolean {
    // Linux resets a Unix socket only if its peer closed with bytes unread. Over TCP, a reset says no such thing.
    if (syscall === 'read') return this.#isUnix && code === 'ECONNRESET' && process.platform === 'linux';
    return syscall === 'write' || syscall === 'connect';
  }
}
