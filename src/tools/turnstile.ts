/** Lets a limited number of calls through for each name, in the order in which they came. */
export class Turnstile {
  private readonly lines = new Map<string, (() => void)[]>();

  /** `admitted` resolves when it is this call's turn. `leave` ends the turn, or the wait for it. */
  join(name: string, limit: number): { admitted: Promise<void>; leave(): void } {
    const line = this.lines.get(name) ?? [];
    this.lines.set(name, line);
    let admit = () => {};
    const admitted = new Promise<void>((resolve) => {
      admit = resolve;
    });
    if (line.push(admit) <= limit) admit();
    const leave = () => {
      line.splice(line.indexOf(admit), 1);
      line[limit - 1]?.();
    };
    return { admitted, leave };
  }
}
