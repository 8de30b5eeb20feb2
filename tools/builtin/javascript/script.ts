/** What the worker is given. */
export interface Script {
  code: string;
  timeoutMs: number;
  memoryMb: number;
}

/** What it answers: the console output, then the last value or the error. */
export interface Outcome {
  text: string;
  failed: boolean;
}

export const tooSlow = (timeoutMs: number) => `The code was stopped: it ran for more than ${timeoutMs} ms.`;
