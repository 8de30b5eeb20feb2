import type { ComponentChildren } from 'preact';
import { useEffect, useState } from 'preact/hooks';
import { StepstreamError } from '../../client/index.ts';
import { Icon } from '../parts/icon.tsx';
import { askForKeyAfter, explain } from '../state/server.ts';
import { Store, useStore } from '../state/store.ts';

const reloads = new Store({ count: 0 });

/** Has all that is on screen read again, as after an action. */
export const reload = () => reloads.set({ count: reloads.value.count + 1 });

export interface Loaded<Value> {
  value?: Value;
  failure?: string;
  /** The value is still that of the request before. */
  isStale: boolean;
}

interface Options<Value> {
  /** It is read again this long after each answer, while the tab is in view. */
  everyMs?: number;
  until?(value: Value): boolean;
}

/** Asking again would be refused again, and what was on screen may be gone or no longer the reader's to see. */
const isRefusal = (error: unknown) =>
  error instanceof StepstreamError && [400, 401, 403, 404].includes(error.status ?? 0);

/** Reads something from the server, and again whenever `request` changes. A late answer to an older one is dropped. */
export function useLoaded<Value>(read: () => Promise<Value>, request: unknown, options: Options<Value> = {}) {
  const key = JSON.stringify(request);
  const { count } = useStore(reloads);
  const [state, show] = useState<{ key?: string; value?: Value; failure?: string }>({});

  useEffect(() => {
    const left = new AbortController();
    let timer: ReturnType<typeof setTimeout> | undefined;

    async function load() {
      if (timer && document.hidden) return document.addEventListener('visibilitychange', load, { once: true, signal });
      try {
        const value = await read();
        if (signal.aborted) return;
        show({ key, value });
        if (options.until?.(value)) return;
      } catch (error) {
        if (signal.aborted) return;
        const failure = explain(error);
        show((old) => ({ key, failure, value: old.key === key && !isRefusal(error) ? old.value : undefined }));
        askForKeyAfter(error);
        if (isRefusal(error)) return;
      }
      if (options.everyMs) timer = setTimeout(load, options.everyMs);
    }

    const { signal } = left;
    load();
    return () => {
      left.abort();
      clearTimeout(timer);
    };
  }, [key, count, options.everyMs]);

  const isStale = state.key !== key;
  return { value: state.value, failure: isStale ? undefined : state.failure, isStale } satisfies Loaded<Value>;
}

/** What has been loaded, or else why not. */
export function Shown<Value>({ of, children }: { of: Loaded<Value>; children(value: Value): ComponentChildren }) {
  const { value, failure, isStale } = of;
  return (
    <>
      {failure && (
        <div class="banner bad" role="alert">
          <span>
            {failure} {value !== undefined && 'What is shown may be out of date.'}
          </span>
          <button type="button" onClick={reload}>
            Try again
          </button>
        </div>
      )}
      {value !== undefined ? (
        <div class="loaded" aria-busy={isStale}>
          {children(value)}
        </div>
      ) : (
        !failure && (
          <p class="row quiet" role="status">
            <Icon name="spinner" /> Loading…
          </p>
        )
      )}
    </>
  );
}
