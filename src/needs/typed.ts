/** Needs between the editor's boxes and the notebook's metadata. The server alone judges them. */
import type { INeeds, TypedNeeds } from '../model/answers';

export type Texts = Record<keyof INeeds, string>;

export function isObject(value: unknown): value is Record<string, unknown> {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

/** Metadata comes from strangers, so it may be anything. */
export function textsOf(needs: unknown): Texts {
  const text = (name: keyof INeeds) => {
    const value = isObject(needs) ? (needs[name] ?? '') : '';
    return typeof value === 'string' ? value : JSON.stringify(value);
  };
  return {
    count: text('count') || '1',
    min_memory: text('min_memory'),
    min_compute_capability: text('min_compute_capability')
  };
}

export function needsOf(texts: Texts): TypedNeeds {
  const filled = Object.entries(texts).filter(([, text]) => text.trim() !== '');
  return Object.fromEntries(
    filled.map(([name, text]) => [
      name,
      name === 'count' && /^\d{1,3}$/.test(text.trim()) ? Number(text) : text.trim()
    ])
  );
}
