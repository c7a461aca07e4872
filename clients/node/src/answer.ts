import { RatewellError } from './errors';

export interface Problem {
  status?: number;
  detail?: string;
}

export function refusal(from: string, { status, detail = 'that is no answer of its own; is the URL right?' }: Problem): RatewellError {
  return new RatewellError(`Ratewell at ${from} answered ${status}: ${detail}`,
    status === 400 || status === 409 || status === 503 ? status : 500);
}

/** Empty for whatever is not a JSON object or array. */
export function parsed(content: string): object {
  try {
    const json: unknown = JSON.parse(content);
    return typeof json === 'object' && json !== null ? json : {};
  } catch {
    return {};
  }
}

/** What a server replied. */
export class Answer {
  readonly json: object;

  constructor(readonly from: string, readonly status: number, content: string) {
    this.json = parsed(content);
  }

  get refusal(): RatewellError {
    return refusal(this.from, { ...this.json, status: this.status });
  }

  /** Throws the refusal, unless it is a success with this field. */
  holding<Body>(field: keyof Body): Body {
    if (this.status !== 200 || !(field in this.json)) throw this.refusal;
    return this.json as Body;
  }
}
