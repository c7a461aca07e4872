// Calls to the server. Paths are relative, so that a proxy may serve the page under any prefix.

const PATIENCE_MS = 10_000;

let token = sessionStorage.getItem('token');

export const hasToken = () => Boolean(token);

export function setToken(typed) {
  token = typed;
  sessionStorage.setItem('token', token);
}

/** A header takes one byte for each character, and the server compares UTF-8. */
const asBytes = (text) => String.fromCharCode(...new TextEncoder().encode(text));

/** Throws an error that can be shown. It has a `status` only if the server itself refused. */
export async function ask(path, body, method = body ? 'POST' : 'GET') {
  const reply = await fetch(path, {
    method,
    body: body && JSON.stringify(body),
    headers: token ? { Authorization: `Bearer ${asBytes(token)}` } : {},
    signal: AbortSignal.timeout(PATIENCE_MS),
  }).catch(() => null);
  const answer = await reply?.json().catch(() => null);
  if (answer && reply.ok) return answer;
  if (answer?.detail) throw Object.assign(new Error(answer.detail), { status: reply.status });
  const proxy = reply && !reply.ok ? ` A proxy in front of it says ${reply.status}.` : '';
  throw new Error(`The server does not answer.${proxy}`);
}
