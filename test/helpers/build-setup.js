import { execFileSync } from 'node:child_process';

const buildIfStale = () => void execFileSync(process.execPath, ['scripts/get-ready.js'], { stdio: 'inherit' });

/** For the tests that start the built command. */
export default function setup(project) {
  buildIfStale();
  project.onTestsRerun(buildIfStale);
}
