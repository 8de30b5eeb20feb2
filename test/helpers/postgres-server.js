// A private PostgreSQL server. The benchmark uses this too, so it imports nothing of vitest's.

import { execFile, execFileSync } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { chownSync, existsSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { delimiter, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';
import { freePort } from './free-port.js';

const DEBIAN_VERSIONS = '/usr/lib/postgresql';

/** The folder of PostgreSQL's server programs, if it is installed. Debian keeps them off the PATH. */
export function findPostgres() {
  const versions = existsSync(DEBIAN_VERSIONS) ? readdirSync(DEBIAN_VERSIONS).sort((a, b) => b - a) : [];
  const folders = versions.map((version) => join(DEBIAN_VERSIONS, version, 'bin'));
  return [...folders, ...(process.env.PATH ?? '').split(delimiter)].find((path) => existsSync(join(path, 'postgres')));
}

/**
 * Starts a server with PostgreSQL's own defaults, in a temporary folder and on a free loopback port.
 * `restart` cuts every connection, and keeps the data and the port. So does `crash`, which kills every process of
 * the server, so that it has to recover from its WAL. `stop` deletes the data.
 * With `tls` it takes only encrypted connections, as hosts do, and signs its own `certificate`.
 */
export async function startPostgres({ tls = false } = {}) {
  const programs = findPostgres();
  if (!programs) throw new Error('PostgreSQL is missing. Install it: apt-get install postgresql');
  const port = await freePort();
  const password = randomUUID();
  const account = serverAccount();
  const folder = mkdtempSync(join(tmpdir(), 'stepstream-postgres-'));
  if (account) chownSync(folder, account.uid, account.gid);

  // None of the caller's PG… variables is passed on, so that no other server is ever touched.
  const env = { PGDATA: join(folder, 'data'), PGPORT: String(port), PGPASSWORD: password, LC_ALL: 'C' };
  const options = { ...account, cwd: folder, env };
  const run = (program, ...args) => promisify(execFile)(join(programs, program), args, options);
  const urlOf = (database) => `postgres://postgres:${password}@127.0.0.1:${port}/${database}`;

  async function control(action) {
    const flags = '--listen_addresses=127.0.0.1 --unix_socket_directories=';
    await run('pg_ctl', action, '--wait', '--mode=fast', '--log=server.log', `--options=${flags}`).catch((cause) => {
      const log = readFileSync(join(folder, 'server.log'), { encoding: 'utf8', flag: 'a+' });
      throw new Error(`PostgreSQL did not ${action}:\n${log}`, { cause });
    });
  }

  const pidFile = join(env.PGDATA, 'postmaster.pid');
  const postmaster = () => Number.parseInt(readFileSync(pidFile, 'utf8'), 10);
  const processes = () => [postmaster(), ...childrenOf(postmaster())];

  async function crash() {
    // Or it would start new processes while the old ones are being killed.
    process.kill(postmaster(), 'SIGSTOP');
    const pids = processes();
    for (const pid of pids) signal(pid, 'SIGKILL');
    while (pids.some((pid) => signal(pid, 0))) await sleep(20);
    await control('start');
  }

  // Synchronous, because it also runs as the process exits.
  function discard() {
    process.off('exit', discard);
    if (existsSync(pidFile) && signal(postmaster(), 0)) {
      execFileSync(join(programs, 'pg_ctl'), ['stop', '--wait', '--mode=immediate'], options);
    }
    rmSync(folder, { recursive: true, force: true });
  }

  process.on('exit', discard);
  try {
    writeFileSync(join(folder, 'password'), password);
    await run('initdb', '--username=postgres', '--auth=scram-sha-256', '--pwfile=password', '--encoding=UTF8', '-N');
    if (tls) demandTls(options);
    await control('start');
  } catch (error) {
    discard();
    throw error;
  }

  let databases = 0;
  return {
    url: urlOf('postgres'),
    certificate: join(env.PGDATA, 'server.crt'),
    stop: async () => discard(),
    restart: () => control('restart'),
    crash,
    processes,
    async createDatabase() {
      const name = `stepstream_${++databases}`;
      await run('createdb', '--host=127.0.0.1', '--username=postgres', name);
      return urlOf(name);
    },
  };
}

const childrenOf = (pid) => readFileSync(`/proc/${pid}/task/${pid}/children`, 'utf8').match(/\d+/g).map(Number);

/** Whether the process was still there. */
function signal(pid, name) {
  try {
    return process.kill(pid, name);
  } catch {
    return false;
  }
}

function demandTls({ env: { PGDATA }, uid, gid }) {
  const command = `req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1 -subj /CN=postgres
    -addext subjectAltName=IP:127.0.0.1 -keyout server.key -out server.crt`;
  execFileSync('openssl', command.split(/\s+/), { cwd: PGDATA, uid, gid, stdio: 'pipe' });
  writeFileSync(join(PGDATA, 'postgresql.conf'), 'ssl = on\n', { flag: 'a' });
  writeFileSync(join(PGDATA, 'pg_hba.conf'), 'hostssl all all 127.0.0.1/32 scram-sha-256\n');
}

/** PostgreSQL and PgBouncer refuse to run as root. */
export function serverAccount() {
  if (process.getuid?.() !== 0) return undefined;
  const id = (flag) => Number(execFileSync('id', [flag, 'postgres'], { encoding: 'utf8' }));
  return { uid: id('-u'), gid: id('-g') };
}
