// Simulates each seed that its parent sends.

import { pathToFileURL } from 'node:url';

const loading = import(pathToFileURL(process.argv[2]));
process.on('message', async (seed) => process.send(await (await loading).simulate(seed)));
