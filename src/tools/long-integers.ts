import { digitsOf, mapLeaves } from '../support/exact-json.ts';
import { type JsonObject, valueAt } from '../support/json.ts';
import type { Tool, Validation } from './tool.ts';

// In arguments, an integer too long for a double is a bigint, which no validator knows.
// Each kind of tool wraps its validator in one of the first two functions here.

type Validate = Tool['validate'];

const pointerTo = (path: readonly string[]) => `/${path.join('/')}`;

const tooLong = (path: readonly string[], integer: unknown) =>
  `${pointerTo(path)} is an integer too long for this tool, which would round ${integer}. Do not shorten it.`;

/** For a tool that is given JavaScript numbers. */
export function refusingLongIntegers(validate: Validate): Validate {
  return (args) => {
    let problem: string | undefined;
    const plain = mapLeaves(args, (leaf, path) => {
      if (typeof leaf !== 'bigint') return leaf;
      if (digitsOf(Number(leaf)) !== String(leaf))
        problem ??= `${tooLong(path, leaf)} Send it as a string if the schema allows one, or else tell the user`;
      return Number(leaf);
    });
    return problem ? { valid: false, problems: [problem] } : validate(plain as JsonObject);
  };
}

/** For a tool that writes its arguments out as text. A double stands in for each integer while they are checked. */
export function keepingLongIntegers(validate: Validate): Validate {
  return (args) => {
    const standIns = new StandIns();
    let unplaced = 0;
    const plain = mapLeaves(args, (leaf) => {
      if (typeof leaf !== 'bigint') return leaf;
      unplaced++;
      return standIns.for(leaf);
    });
    const restore = (checked: Validation): ReturnType<Validate> => {
      if (!checked.valid) return checked;
      const value = mapLeaves(checked.value, (leaf, path) => {
        const exact = valueAt(args, path);
        if (typeof exact !== 'bigint' || leaf !== standIns.for(exact)) return leaf;
        unplaced--;
        return exact;
      });
      // A zod schema may have moved a stand-in, or made something else of it.
      return unplaced === 0 ? { valid: true, value } : refusingLongIntegers(validate)(args);
    };
    return plain === args ? validate(args) : Promise.resolve(validate(plain as JsonObject)).then(restore);
  };
}

/** Neighbouring ids round to one double, which `uniqueItems` would refuse. So each gets a double of its own. */
class StandIns {
  readonly #byInteger = new Map<bigint, number>();
  readonly #lastFor = new Map<number, number>();

  for(integer: bigint): number {
    const known = this.#byInteger.get(integer);
    if (known) return known;
    const nearest = Number(integer);
    const last = this.#lastFor.get(nearest);
    // Steps of this size keep clear of the doubles that ids a little further off round to.
    const standIn = last ? last * (1 - 2 ** -30) : nearest;
    this.#lastFor.set(nearest, standIn);
    this.#byInteger.set(integer, standIn);
    return standIn;
  }
}

/** Where a schema that converts strings, as `z.coerce.number()` does, has rounded one. */
export function roundedStrings(args: JsonObject, validated: unknown): string[] {
  const problems: string[] = [];
  mapLeaves(args, (leaf, path) => {
    const made = typeof leaf === 'string' && /^-?[1-9]\d{15,}$/.test(leaf) && valueAt(validated, path);
    if (typeof made === 'number' && made === Number(leaf) && digitsOf(made) !== leaf)
      problems.push(`${tooLong(path, leaf)} Tell the user`);
    return leaf;
  });
  return problems;
}

/** Throws at a number that looks like what is left of a long one. For values that were parsed on their way in. */
export function refuseRounded(value: unknown, name: string): void {
  mapLeaves(value, (leaf, path) => {
    if (leaf === Infinity || leaf === -Infinity)
      throw new Error(`The number at ${pointerTo(path)} in ${name} is too large. It must be given as a string.`);
    const isLong = typeof leaf === 'number' && Math.abs(leaf) > Number.MAX_SAFE_INTEGER;
    if (isLong && /\d{14}[1-9]/.test(digitsOf(leaf)))
      throw new Error(
        `The integer at ${pointerTo(path)} in ${name} is too long for a JSON number, and may have been rounded. It must be given as a string.`,
      );
    return leaf;
  });
}

/** `value`, with a bigint for each string of digits that is that same integer in `exact`. */
export function withIntegersOf(exact: unknown, value: JsonObject): JsonObject {
  return mapLeaves(value, (leaf, path) => {
    const integer = valueAt(exact, path);
    return typeof integer === 'bigint' && leaf === String(integer) ? integer : leaf;
  }) as JsonObject;
}
