// Installs and builds whatever is missing or out of date, so that `npm start` or `npm test` is all a clone needs.
//   --dev      the development dependencies are needed even if there is nothing to build
//   --rebuild  build even if nothing has changed
import { parseArgs } from 'node:util';
import { build, isBuilt } from './compiler.js';
import { install, isInstalled } from './dependencies.js';

const { dev, rebuild } = parseArgs({ options: { dev: { type: 'boolean' }, rebuild: { type: 'boolean' } } }).values;
const needsBuild = () => rebuild || !isBuilt();

if (!isInstalled({ dev: dev || needsBuild() })) install();
// Asked again, because an install ends with a build.
if (needsBuild()) await build();
