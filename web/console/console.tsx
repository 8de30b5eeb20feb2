import type { FunctionComponent } from 'preact';
import { IconAction, IconButton } from '../parts/buttons.tsx';
import { Icon } from '../parts/icon.tsx';
import { KeyDialog } from '../parts/key-dialog.tsx';
import { ProblemBanner } from '../parts/problem.tsx';
import { ThemeButton } from '../parts/theme.tsx';
import { account, identify, signOut } from '../state/account.ts';
import { access, clearProblem, problem, report } from '../state/server.ts';
import { useStore } from '../state/store.ts';
import { address, linkTo, type Query } from './address.ts';
import { ApprovalsScreen } from './approvals.tsx';
import { inWords } from './format.ts';
import { HealthScreen } from './health.tsx';
import { reload } from './loading.tsx';
import { OverviewScreen } from './overview.tsx';
import { OwnersScreen } from './owners.tsx';
import { Empty, Heading } from './parts.tsx';
import { RunScreen } from './run.tsx';
import { RunsScreen } from './runs.tsx';
import { StopDialog } from './stop.tsx';

const TABS = new Map<string, FunctionComponent<{ query: Query }>>([
  ['overview', OverviewScreen],
  ['runs', RunsScreen],
  ['approvals', ApprovalsScreen],
  ['health', HealthScreen],
  ['owners', OwnersScreen],
]);

export const start = (): Promise<void> => identify().catch((error) => report(error, start));

const askForKey = () => access.set({ isAsking: true });

function startAgain(): void {
  clearProblem();
  reload();
}

export function Console() {
  const { me } = useStore(account);
  const { isAsking } = useStore(access);
  return (
    <>
      <Masthead />
      <main>
        {me ? me.admin ? <Screen /> : <NoAdmin owner={me.owner} /> : <Connecting />}
        <div class={me && 'problems'}>
          <ProblemBanner />
        </div>
      </main>
      <StopDialog />
      {isAsking && <KeyDialog onSignedIn={startAgain} />}
    </>
  );
}

function Masthead() {
  const { me } = useStore(account);
  const { key } = useStore(access);
  const { screen } = useStore(address);
  const current = screen === 'run' ? 'runs' : screen;
  return (
    <header class="masthead">
      <div class="row">
        <img src="assets/icon.svg" alt="" />
        <strong>Console</strong>
      </div>
      {me?.admin && (
        <nav aria-label="Screens">
          {[...TABS.keys()].map((tab) => (
            <a key={tab} href={linkTo(tab)} aria-current={tab === current ? 'page' : undefined}>
              {inWords(tab)}
            </a>
          ))}
        </nav>
      )}
      <div class="row quiet">
        {me && <bdi class="name">{me.owner}</bdi>}
        <IconButton icon="key" label="Set the key" onClick={askForKey} />
        {key && <IconAction icon="leave" label="Sign out" does={signOut} />}
        <ThemeButton />
        <a href="./">Chat</a>
      </div>
    </header>
  );
}

function Screen() {
  const { screen, query } = useStore(address);
  // An id of dots would be resolved as a path, and name another route.
  if (screen === 'run' && query.id?.replaceAll('.', '')) return <RunScreen key={query.id} id={query.id} />;
  const Tab = TABS.get(screen);
  if (Tab) return <Tab query={query} />;
  return (
    <>
      <Heading title="Not found" />
      <Empty>The console has nothing at this address.</Empty>
    </>
  );
}

const Connecting = () =>
  useStore(problem).text ? null : (
    <p class="row quiet" role="status">
      <Icon name="spinner" /> Loading…
    </p>
  );

const NoAdmin = ({ owner }: { owner: string }) => (
  <section class="card stack gate">
    <Heading title="The console is for admins" />
    <p>
      You are signed in as{' '}
      <strong>
        <bdi>{owner}</bdi>
      </strong>
      , and none of your roles has <code>admin: true</code> in the server's config.
    </p>
    <div class="row">
      <a class="button" href="./">
        Go to the chat
      </a>
      <button type="button" onClick={askForKey}>
        Use another key
      </button>
    </div>
  </section>
);
