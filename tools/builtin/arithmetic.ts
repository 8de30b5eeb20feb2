const CONSTANTS = new Map(Object.entries({ pi: Math.PI, π: Math.PI, e: Math.E }));

const UNARY = [
  'sqrt',
  'cbrt',
  'abs',
  'floor',
  'ceil',
  'exp',
  'log2',
  'log10',
  'sin',
  'cos',
  'tan',
  'asin',
  'acos',
  'atan',
] as const;

type MathFunction = { arity: [min: number, max: number]; apply(...values: number[]): number };

const FUNCTIONS = new Map<string, MathFunction>([
  ...UNARY.map((name): [string, MathFunction] => [name, { arity: [1, 1], apply: Math[name] }]),
  ['ln', { arity: [1, 1], apply: Math.log }],
  ['log', { arity: [1, 2], apply: (value, base = Math.E) => Math.log(value) / Math.log(base) }],
  ['round', { arity: [1, 2], apply: (value, digits = 0) => Math.round(tidy(value * 10 ** digits)) / 10 ** digits }],
  ['pow', { arity: [2, 2], apply: Math.pow }],
  ['min', { arity: [1, Infinity], apply: Math.min }],
  ['max', { arity: [1, Infinity], apply: Math.max }],
]);

export const FUNCTION_NAMES = [...FUNCTIONS.keys()];

const SPELLINGS = new Map(Object.entries({ '×': '*', '·': '*', x: '*', '÷': '/', '−': '-', '–': '-', '**': '^' }));
const TOKEN = /(?:\d+\.?\d*|\.\d+)(?:e[+-]?\d+)?|\*\*|x|[a-z][a-z\d]*|\S/g;

/** Drops the noise of binary fractions, so that 0.1 + 0.2 is 0.3. */
const tidy = (value: number) => (Number.isSafeInteger(value) ? value : Number(value.toPrecision(15)));

export function evaluate(expression: string): number {
  const tokens = (expression.toLowerCase().match(TOKEN) ?? []).map((token) => SPELLINGS.get(token) ?? token);
  const value = new Parser(tokens).whole();
  if (Number.isNaN(value)) throw new Error('The result is not a real number.');
  if (!Number.isFinite(value)) throw new Error('The result is infinite, or too large.');
  return tidy(value);
}

/** Recursive descent: each method reads one level of precedence. */
class Parser {
  readonly #tokens: string[];
  #at = 0;

  constructor(tokens: string[]) {
    this.#tokens = tokens;
  }

  whole(): number {
    const value = this.#sum();
    if (this.#at < this.#tokens.length) throw this.#unexpected();
    return value;
  }

  #sum(): number {
    let value = this.#product();
    for (let sign = this.#take('+', '-'); sign; sign = this.#take('+', '-'))
      value += sign === '+' ? this.#product() : -this.#product();
    return value;
  }

  #product(): number {
    let value = this.#signed();
    for (let operator = this.#take('*', '/', '%'); operator; operator = this.#take('*', '/', '%')) {
      const operand = this.#signed();
      if (operator === '*') value *= operand;
      else if (operand === 0) throw new Error('Division by zero.');
      else value = operator === '/' ? value / operand : value % operand;
    }
    return value;
  }

  #signed(): number {
    const sign = this.#take('+', '-');
    if (sign) return sign === '-' ? -this.#signed() : this.#signed();
    const base = this.#operand();
    return this.#take('^') ? base ** this.#signed() : base;
  }

  #operand(): number {
    if (this.#take('(')) return this.#closing(this.#sum());
    const token = this.#tokens[this.#at] ?? '';
    const called = FUNCTIONS.get(token);
    const value = /^\.?\d/.test(token) ? Number(token) : CONSTANTS.get(token);
    if (!called && value === undefined) throw this.#unexpected();
    this.#at++;
    return called ? this.#call(token, called) : Number(value);
  }

  #call(name: string, { arity: [min, max], apply }: MathFunction): number {
    if (!this.#take('(')) throw new Error(`${name} needs parentheses, as in ${name}(2).`);
    const values = [this.#sum()];
    while (this.#take(',')) values.push(this.#sum());
    if (values.length < min || values.length > max) throw new Error(`${name} cannot take ${values.length} arguments.`);
    return this.#closing(apply(...values));
  }

  #closing(value: number): number {
    if (!this.#take(')')) throw this.#unexpected();
    return value;
  }

  #take(...wanted: string[]): string | undefined {
    return wanted.includes(this.#tokens[this.#at] ?? '') ? this.#tokens[this.#at++] : undefined;
  }

  #unexpected(): Error {
    const token = this.#tokens[this.#at];
    if (token === undefined) return new Error('The expression ends too early.');
    const hint = token === ',' ? ' Write numbers with a decimal point, and without thousands separators.' : '';
    return new Error(`Unexpected "${token}".${hint}`);
  }
}
