import { parseArgs } from 'node:util';
import { SABOTAGES } from './sabotage.js';

const NUMBERS = { runs: 10_000, clients: 50, seed: 1, seconds: 1800 };
const USAGE = `Usage: npm run chaos -- [--runs N] [--clients N] [--seed N] [--seconds N] [--sabotage ${SABOTAGES.join('|')}]`;

export function readOptions() {
  try {
    const names = [...Object.keys(NUMBERS), 'sabotage'];
    const { values } = parseArgs({ options: Object.fromEntries(names.map((name) => [name, { type: 'string' }])) });
    const { sabotage, ...numbers } = values;
    if (sabotage && !SABOTAGES.includes(sabotage)) throw new Error(`There is no sabotage "${sabotage}".`);
    const options = { ...NUMBERS, sabotage };
    for (const [name, text] of Object.entries(numbers)) {
      if (!/^[1-9]\d{0,5}$/.test(text)) throw new Error(`--${name} must be a whole number from 1 to 999999.`);
      options[name] = Number(text);
    }
    return options;
  } catch (error) {
    console.error(`${error.message}\n${USAGE}`);
    process.exit(2);
  }
}
