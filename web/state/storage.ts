type Place = 'localStorage' | 'sessionStorage';

// Two servers under different prefixes of one origin keep their settings apart.
export const keyOf = (name: string) => `stepstream:${new URL('.', location.href).pathname}:${name}`;

export function recall<Value>(place: Place, name: string): Value | undefined {
  try {
    return JSON.parse(window[place].getItem(keyOf(name)) ?? 'null') ?? undefined;
  } catch {
    return undefined;
  }
}

export function keep(place: Place, name: string, value: unknown): void {
  try {
    window[place].setItem(keyOf(name), JSON.stringify(value ?? null));
  } catch {
    // Storage may be blocked or full. The page works without it, and only forgets more.
  }
}
