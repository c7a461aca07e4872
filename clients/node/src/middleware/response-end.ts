import type { EventEmitter } from 'node:events';

import type { Lease } from '../lease';

/** Node's own response, over HTTP/1 or 2. */
export interface Outgoing extends EventEmitter {
  writableFinished: boolean;
  req: { socket: EventEmitter & { destroyed: boolean } };
}

/** When the response ends or the visitor hangs up, which may have happened already. */
export function settleAtEnd(lease: Lease, response: Outgoing): void {
  // A response that waits its turn in a pipeline is not told that its socket has closed.
  const { socket } = response.req;
  const settle = (): void => {
    response.off('close', settle);
    socket.off('close', settle);
    lease.settle().catch((error: Error) => process.emitWarning(error));
  };
  if (socket.destroyed || response.writableFinished) return settle();
  response.on('close', settle);
  socket.on('close', settle);
}
