import { execFile } from 'node:child_process';
import { existsSync, mkdirSync, readdirSync, readFileSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { folder } from './world.js';

export const ROOT = fileURLToPath(new URL('../..', import.meta.url));

export const PAGES = [
  'README.md',
  'CONTRIBUTING.md',
  ...readdirSync(join(ROOT, 'docs'), { recursive: true })
    .filter((name) => name.endsWith('.md'))
    .map((name) => `docs/${name}`),
];

export const read = (page) => readFileSync(join(ROOT, page), 'utf8');

/** Every fenced block. `line` is that of its opening fence. */
const FENCED = PAGES.flatMap((page) =>
  [...read(page).matchAll(/^```(\w+)\n(.*?)^```/gms)].map(({ 1: language, 2: code, index, input }) => ({
    page,
    line: input.slice(0, index).split('\n').length,
    language,
    code,
  })),
);

const SOURCE_LINE = /^\/\/ (examples\/\S+)\n/;

/** Those that are part of an example's file, which their first line names. */
export const EXCERPTS = FENCED.flatMap(({ page, code }) => {
  const [line, source] = SOURCE_LINE.exec(code) ?? [];
  return line ? { page, source, code: code.slice(line.length) } : [];
});

/** Those that stand by themselves. */
export const BLOCKS = FENCED.filter(({ code }) => !SOURCE_LINE.test(code));

const packagesOf = (code) =>
  [...code.matchAll(/from '((?:@[\w-]+\/)?[\w-]+)['/]/g)]
    .map(([, name]) => name)
    .filter((name) => name !== 'stepstream');

/** Whether an example needs a package that only the tests of clients install. */
export const needsClients = ({ code }) =>
  packagesOf(code).some((name) => !existsSync(join(ROOT, 'node_modules', name, 'package.json')));

/** The code for users. CONTRIBUTING.md's is for this project's own tests. */
export const USERS_CODE = BLOCKS.filter(
  ({ page, language }) => page !== 'CONTRIBUTING.md' && /^([jt]sx?|javascript|typescript)$/.test(language),
);

/** A user's project, with the built package installed beside the packages of `installed`. */
export function project(files, installed = ROOT) {
  const path = folder({ 'package.json': '{"type": "module"}', ...files });
  const link = (name, target) => symlinkSync(target, join(path, 'node_modules', name), 'junction');
  mkdirSync(join(path, 'node_modules'));
  link('stepstream', ROOT);
  for (const name of readdirSync(join(installed, 'node_modules')).filter((name) => !name.startsWith('.')))
    link(name, join(installed, 'node_modules', name));
  return path;
}

/** What the compiler says of these files, under `strict`. */
export function typeErrorsIn(files, { installed, paths } = {}) {
  const compilerOptions = {
    strict: true,
    noEmit: true,
    checkJs: true,
    skipLibCheck: true,
    module: 'nodenext',
    jsx: 'preserve',
    paths,
    types: ['node'],
    typeRoots: [join(ROOT, 'node_modules/@types')],
  };
  const cwd = project({ ...files, 'tsconfig.json': JSON.stringify({ compilerOptions }) }, installed);
  return promisify(execFile)(process.execPath, [join(ROOT, 'node_modules/typescript/bin/tsc')], { cwd }).then(
    () => '',
    (failure) => failure.stdout || failure.message,
  );
}

/** What examples leave for their reader to write. */
const READERS_OWN = `
  declare const client: ReturnType<typeof import('stepstream/client').createClient>;
  declare const runId: string;
  declare function tokenOf(owner: string | undefined): Promise<string>;
  declare function userOfSession(cookie: string | undefined): Promise<{ id: string; roles: string[] } | undefined>;
`;

/** Each example as a file, whose lines are those of its page. What a config file exports has to be a `Config`. */
export function typeErrorsInExamples(examples, options) {
  const files = examples.map(({ page, line, language, code }) => {
    const isTyped = language.startsWith('t');
    const config = "import('stepstream').Config";
    const checked = code.replace(
      /^export default (?=\{)/m,
      isTyped ? `export const config: ${config} = ` : `/** @type {${config}} */ export const config = `,
    );
    return [
      `${page}-${line}.${isTyped ? 'ts' : 'js'}${language.endsWith('x') ? 'x' : ''}`,
      '\n'.repeat(line) + checked,
    ];
  });
  return typeErrorsIn({ ...Object.fromEntries(files), 'readers-own.d.ts': READERS_OWN }, options);
}
