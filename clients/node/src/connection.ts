// As much HTTP as our calls need. Node's own client would double what a limiter adds to a request.

import type { Socket } from 'node:net';

// Balancers and firewalls may forget an idle connection without a word.
const IDLE_MS = 30_000;
const TICKS_PER_TIMEOUT = 10;
const MOST_HEAD_BYTES = 64 * 1024;
const NOTHING = Buffer.alloc(0);

export interface Reply {
  status: number;
  content: string;
}

const failure = (message: string, code: string): Error => Object.assign(new Error(message), { code });

/** The body and where it ends, once all its chunks are there. */
function joinChunks(data: Buffer, start: number): [Buffer, number] | undefined {
  const chunks: Buffer[] = [];
  for (let at = start; ;) {
    const lineEnd = data.indexOf('\r\n', at);
    if (lineEnd < 0) return undefined;
    const size = parseInt(data.toString('latin1', at, lineEnd), 16);
    if (!(size >= 0)) throw failure('its reply is not HTTP', 'EPROTO');
    if (size === 0) {
      const end = data.indexOf('\r\n\r\n', lineEnd);
      return end < 0 ? undefined : [Buffer.concat(chunks), end + 4];
    }
    chunks.push(data.subarray(lineEnd + 2, lineEnd + 2 + size));
    at = lineEnd + size + 4;
  }
}

/** Nothing until the reply is whole. */
function parse(data: Buffer, hasEnded: boolean): (Reply & { staysOpen: boolean }) | undefined {
  const start = data.indexOf('\r\n\r\n') + 4;
  if (start < 4 && data.length < MOST_HEAD_BYTES) return undefined;
  const head = data.toString('latin1', 0, start).toLowerCase();
  const status = /^http\/1\.[01] (\d{3})/.exec(head);
  if (!status) throw failure('its reply is not HTTP', 'EPROTO');

  const length = /\ncontent-length:[ \t]*(\d+)/.exec(head);
  const stated = length ? start + Number(length[1]) : hasEnded ? data.length : Infinity;
  const [body, end] = !length && /\ntransfer-encoding:[^\r]*chunked/.test(head)
    ? joinChunks(data, start) ?? [NOTHING, Infinity]
    : [data.subarray(start, stated), stated];
  if (end > data.length) return undefined;
  const staysOpen = end === data.length && head.startsWith('http/1.1') && !/\nconnection:[^\r]*close/.test(head);
  return { status: Number(status[1]), content: body.toString(), staysOpen };
}

/** Carries one request at a time. While it has none, it does not keep the process alive. */
export class Connection {
  readonly #socket: Socket;
  #unread: Buffer = NOTHING;
  #pending?: { resolve: (reply: Reply) => void; reject: (error: unknown) => void; watch: NodeJS.Timeout };
  #usableUntil = 0;

  constructor(socket: Socket) {
    this.#socket = socket.setNoDelay().unref()
      .on('data', (data: Buffer) => this.#receive(data, false))
      .on('end', () => this.#receive(NOTHING, true))
      .on('error', (error) => this.close(error));
  }

  get isUsable(): boolean {
    return this.#usableUntil > performance.now();
  }

  exchange(request: string, timeoutMs: number): Promise<Reply> {
    return new Promise((resolve, reject) => {
      // A busy application must not pass for a silent server, so time is counted in ticks of a running loop.
      let ticks = 0;
      const watch = setInterval(() => {
        if (++ticks === TICKS_PER_TIMEOUT) this.close(failure(`no answer within ${timeoutMs} ms`, 'ETIMEDOUT'));
      }, timeoutMs / TICKS_PER_TIMEOUT);
      this.#pending = { resolve, reject, watch };
      this.#socket.write(request);
    });
  }

  close(cause?: unknown): void {
    this.#usableUntil = 0;
    this.#socket.destroy();
    this.#takePending()?.reject(cause ?? failure('it closed the connection', 'ECONNRESET'));
  }

  #takePending() {
    const pending = this.#pending;
    clearInterval(pending?.watch);
    [this.#pending, this.#unread] = [undefined, NOTHING];
    return pending;
  }

  #receive(data: Buffer, hasEnded: boolean): void {
    // Whatever comes on an idle connection is its end.
    if (!this.#pending) return this.close();
    this.#unread = this.#unread.length === 0 ? data : Buffer.concat([this.#unread, data]);
    try {
      const reply = parse(this.#unread, hasEnded);
      if (reply) this.#takePending()?.resolve(reply);
      if (hasEnded || reply?.staysOpen === false) this.close();
      else if (reply) this.#usableUntil = performance.now() + IDLE_MS;
    } catch (error) {
      this.close(error);
    }
  }
}
