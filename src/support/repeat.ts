/** Runs a task now and then again and again, with a rest in between. The task must not reject. */
export function repeat(task: () => Promise<void>, restMs: number): { stop(): Promise<void> } {
  let timer: NodeJS.Timeout | undefined;
  let stopped = false;
  const go = async (): Promise<void> => {
    await task();
    if (!stopped)
      timer = setTimeout(() => {
        current = go();
      }, restMs);
  };
  let current = go();
  return {
    stop() {
      stopped = true;
      clearTimeout(timer);
      return current;
    },
  };
}
