import { useEffect } from 'preact/hooks';

/** Calls `look` now, every so often while the tab can be seen, and when the user comes back to it. It must not throw. */
export function usePolling(look: () => Promise<void>, everyMs: number | undefined): void {
  useEffect(() => {
    if (everyMs === undefined) return undefined;
    let isLooking = false;
    async function poll() {
      if (isLooking || document.hidden) return;
      isLooking = true;
      await look();
      isLooking = false;
    }
    poll();
    const timer = setInterval(poll, everyMs);
    document.addEventListener('visibilitychange', poll);
    return () => {
      clearInterval(timer);
      document.removeEventListener('visibilitychange', poll);
    };
  }, [look, everyMs]);
}
