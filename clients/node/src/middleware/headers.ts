import type { Result } from '../decision';

type Headers = Record<string, string>;

const remainingIn = (standing: string): number => Number(/;r=(\d+)/.exec(standing)?.[1]);

function standingsByPolicy({ 'ratelimit-policy': policies, ratelimit: standings }: Headers): [string, string][] {
  const items = standings?.split(', ');
  return policies?.split(', ').map((policy, position) => [policy, items[position]]) ?? [];
}

/** Lists the limits of both checks. Where only one can be shown, it is the one that holds the client back. */
export function mergedHeaders(earlier: Headers, { headers: later, allowed }: Result): Headers {
  const left = 'x-ratelimit-remaining';
  const merged = allowed && Number(earlier[left]) < Number(later[left]) ? { ...later, ...earlier } : { ...earlier, ...later };

  const standings = new Map(standingsByPolicy(earlier));
  for (const [policy, standing] of standingsByPolicy(later)) {
    const shown = standings.get(policy);
    if (!shown || !allowed || remainingIn(standing) <= remainingIn(shown)) standings.set(policy, standing);
  }
  if (standings.size === 0) return merged;
  return { ...merged, 'ratelimit-policy': [...standings.keys()].join(', '), ratelimit: [...standings.values()].join(', ') };
}
