import { execFile, spawnSync } from 'node:child_process';
import { connect, type Socket } from 'node:net';

import { RatewellError } from './errors';
import { type Embedded, rejectUnknown } from './options';

function findProgram(): string {
  try {
    return require.resolve('ratewell-server/ratewell', { paths: [__dirname, process.cwd()] });
  } catch {
    return 'ratewell';
  }
}

/** Keeps the application's helper running. `ratewell embed` decides which one that is. */
export class Helper {
  readonly socketPath: string;
  readonly #program = findProgram();
  readonly #arguments: string[];
  readonly #surroundings: { cwd: string; env: NodeJS.ProcessEnv };
  /** The helper lives for as long as someone holds a connection. */
  #tether?: Socket;
  #attaching?: Promise<void>;

  constructor(settings: Embedded) {
    rejectUnknown(settings, ['rules', 'store', 'name']);
    const { rules, store, name } = settings;
    this.#arguments = ['embed', ...(rules ? [`--rules=${rules}`] : []), ...(name ? [`--name=${name}`] : [])];
    // A URL may hold a password, and anyone can read a command line.
    this.#surroundings = { cwd: process.cwd(), env: { ...process.env, ...(store && { RATEWELL_STORE: store }) } };

    // Blocking, so that bad rules stop the application as it starts.
    const { error, status, stdout, stderr } = spawnSync(
      this.#program, [...this.#arguments, '--replace'], { ...this.#surroundings, encoding: 'utf8' });
    if (error || status !== 0) throw this.#failure(error, stderr);
    this.socketPath = stdout.slice(0, -1);
    this.#hold(stderr);
  }

  get isAttached(): boolean {
    return this.#tether?.readable === true;
  }

  /** Starts it again if it has gone. */
  attach(): Promise<void> {
    return this.#attaching ??= new Promise((resolve, reject) => {
      execFile(this.#program, this.#arguments, this.#surroundings, (error, _, stderr) => {
        this.#attaching = undefined;
        if (error) return reject(this.#failure(error, stderr));
        this.#hold(stderr);
        resolve();
      });
    });
  }

  release(): void {
    this.#tether?.destroy();
  }

  #hold(warnings: string): void {
    if (warnings) process.emitWarning(`Ratewell's helper: ${warnings.trim()}`);
    this.release();
    this.#tether = connect(this.socketPath).on('error', () => undefined).resume().unref();
  }

  #failure(error: { code?: unknown; message: string } | undefined, stderr?: string): RatewellError {
    return new RatewellError(error?.code === 'ENOENT'
      ? 'embedded needs the ratewell program: install the package ratewell-server, or put ratewell on the PATH'
      : `Ratewell's helper did not start: ${stderr?.trim() || error?.message}`);
  }
}
