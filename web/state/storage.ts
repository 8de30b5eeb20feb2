type Area = 'localStorage' | 'sessionStorage';

// Two servers under different prefixes of one origin keep their settings apart.
export const keyOf = (name: string) => `stepstream:${new URL('.', location.href).pathname}:${name}`;

export const recall = <Value>(area: Area, name: string): Value | undefined =>
  using(area, (storage) => JSON.parse(storage.getItem(keyOf(name)) ?? 'null') ?? undefined);

export const keep = (area: Area, name: string, value: unknown): void =>
  using(area, (storage) =>
    value === undefined ? storage.removeItem(keyOf(name)) : storage.setItem(keyOf(name), JSON.stringify(value)),
  );

/** Storage may be blocked or full. The page works without it, and only forgets more. */
function using<Result>(area: Area, work: (storage: Storage) => Result): Result | undefined {
  try {
    return work(window[area]);
  } catch {
    return undefined;
  }
}

/** What the browser keeps for whoever is signed in. Until that is known, it has nothing and keeps nothing. */
export const own = {
  owner: undefined as string | undefined,

  recall: <Value>(area: Area, name: string): Value | undefined =>
    own.owner === undefined ? undefined : recall(area, ownName(name)),

  keep(area: Area, name: string, value: unknown): void {
    if (own.owner !== undefined) keep(area, ownName(name), value);
  },

  forget: (area: Area): void =>
    using(area, (storage) => {
      for (const key of Object.keys(storage)) if (key.startsWith(keyOf(ownName('')))) storage.removeItem(key);
    }),
};

const ownName = (name: string) => `${JSON.stringify(own.owner)}:${name}`;
