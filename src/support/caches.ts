/** Makes the value when it is first asked for, and keeps it. */
export function once<Value>(make: () => Value): () => Value {
  let value: Value | undefined;
  return () => {
    value ??= make();
    return value;
  };
}

/** Works each object's result out once, and keeps it for as long as the object lives. The object must not change. */
export function cachedByObject<Key extends object, Result>(compute: (key: Key) => Result): (key: Key) => Result {
  const results = new WeakMap<Key, Result>();
  return (key) => {
    const known = results.get(key);
    if (known !== undefined) return known;
    const result = compute(key);
    results.set(key, result);
    return result;
  };
}

/** For a map that is a cache of bounded size: sets the entry as the newest, and drops the oldest if that is one too many. */
export function keepRecent<Key, Value>(cache: Map<Key, Value>, key: Key, value: Value, maxSize: number): void {
  cache.delete(key);
  cache.set(key, value);
  const [oldest = key] = cache.keys();
  if (cache.size > maxSize) cache.delete(oldest);
}
