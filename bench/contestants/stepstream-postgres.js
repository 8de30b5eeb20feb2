import { findPostgres, startPostgres } from '../../test/helpers/postgres-server.js';
import { stepstream } from './stepstream.js';

// One server for the whole benchmark. It ends with this process.
let postgres;

export const stepstreamOnPostgres = {
  ...stepstream,
  name: 'stepstream-postgres',
  title: 'Stepstream on PostgreSQL',
  unavailable: findPostgres() ? undefined : 'PostgreSQL is not installed',
  // A dialect costs the same with either store.
  skips: ['posted-responses', 'posted-anthropic', 'stored-responses', 'stored-anthropic'],
  async freshEnv() {
    postgres ??= await startPostgres();
    return { DATABASE_URL: await postgres.createDatabase() };
  },
};
