import { Failure } from '../parts/buttons.tsx';
import { Dialog } from '../parts/forms.tsx';
import { useAction } from '../state/action.ts';
import { client } from '../state/server.ts';
import { Store, useStore } from '../state/store.ts';
import { reload } from './loading.tsx';
import { Facts } from './parts.tsx';

interface Target {
  id: string;
  owner: string;
  agent?: string;
}

// A live list can move another run under the pointer. So Stop asks first, in a dialog that outlasts the row.
const stopping = new Store<{ run?: Target }>({});

const close = () => stopping.set({ run: undefined });

export const StopButton = ({ run }: { run: Target }) => (
  <button type="button" onClick={() => stopping.set({ run })}>
    Stop…
  </button>
);

export function StopDialog() {
  const { run } = useStore(stopping);
  return run ? <Confirmation key={run.id} {...run} /> : null;
}

function Confirmation({ id, owner, agent }: Target) {
  const action = useAction('inline');
  async function stop() {
    await client.admin.runs.cancel(id).finally(reload);
    if (stopping.value.run?.id === id) close();
  }
  return (
    <Dialog title="Stop this run?" onClose={close}>
      <form class="stack" {...action.form(stop)}>
        <Facts of={{ Run: <span class="id">{id}</span>, Owner: <bdi>{owner}</bdi>, Agent: agent }} />
        <Failure of={action} />
        <div class="row end">
          <button class="danger" {...action.submit}>
            Stop
          </button>
        </div>
      </form>
    </Dialog>
  );
}
