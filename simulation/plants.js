/**
 * For each check, a fault that it must catch. They are put into the product's source as it is bundled, and `find` must
 * be in its file exactly once.
 */
export const PLANTS = {
  // The stream of a tree closes just before its ending.
  ending: {
    file: 'src/live/reader.ts',
    find: 'this.#finished = this.#hasEnded = true;',
    put: 'this.#finished = this.#hasEnded = true; if (state.ended && state.children) return undefined;',
  },
  // Broken arguments go back to the model as they were written.
  history: { file: 'src/model/history.ts', find: 'objectJson(called.arguments)', put: 'called.arguments' },
  // A tool starts before its start is stored.
  effects: { file: 'src/loop/calls/execute.ts', find: 'await run.commit({ durable: !repeatable });', put: '' },
  // A stopped run gives its call a result, and leaves the tool at work.
  stop: { file: 'src/loop/calls/execution.ts', find: 'this.#controller.abort(reason)', put: 'reason' },
  // A conversation stores its messages a little differently from how the run had them.
  prefix: {
    file: 'src/store/turns.ts',
    find: '      JSON.stringify(message),\n',
    put: "JSON.stringify(message.role === 'tool' ? { ...message, content: 'Done.' } : message),",
  },
  // An append takes any epoch.
  writer: {
    file: 'src/store/run-store.ts',
    find: 'SELECT id, ?, ? FROM runs WHERE id = ? AND epoch = ?',
    put: 'SELECT id, ?, ? FROM runs WHERE id = ? AND epoch >= ?',
  },
  // A run settles without looking at its inbox.
  post: { file: 'src/store/run-store.ts', find: 'if (run?.inbox_count !== inboxRead)', put: 'if (!run)' },
  // A crash is blamed on every run that the node had.
  neighbours: {
    file: 'src/worker/claims.ts',
    find: 'claimOn(run).crashes === LAST_TRY && !run.cancelled',
    put: 'false',
  },
  // A lost reply is reported as a failure.
  outcome: {
    file: 'src/store/transactions.ts',
    find: 'if (!(inDoubt && isOutage(error))) throw error;',
    put: 'throw error;',
  },
  // A run keeps the rules that it began under.
  rules: { file: 'src/loop/rules.ts', find: 'if (names.length === 0) return;', put: 'return;' },
  // A reader's right is checked only when it connects.
  rights: { file: 'src/live/reader.ts', find: 'this.#refusal = this.#right.refusal();', put: '' },
  // An attachment is left out without a notice.
  silence: { file: 'src/loop/files/present.ts', find: "shortfalls.add('left_out', name, why);", put: '' },
  // A run is booked anew each time that it pauses.
  usage: {
    file: 'src/store/ledger-queue.ts',
    find: 'run.booked_epoch > 0 ? run.booked_calls : undefined',
    put: 'undefined',
  },
  // Recovery throws.
  bug: { file: 'src/loop/drive.ts', find: "run.notice('recovered',", put: "run.state.answer.none.notice('recovered'," },
};
