/** What is checked, by the names that violations and plants go by. */
export const PROMISES = {
  ending: 'Every stream ends with exactly one done or error, unless it is cut or handed over',
  history: 'No history can poison a request',
  effects: 'No side effect is repeated in silence',
  stop: 'Stop is complete',
  prefix: 'Each request to a model begins with the one before it',
  writer: 'One writer per run',
  post: 'Nothing that was posted to a run is lost',
  neighbours: 'No run can hurt another',
  outcome: 'An unknown outcome is never reported as a known one',
  rules: 'A call runs only if the rules in force when it starts allow it',
  rights: 'A reader reads only for as long as it may',
  silence: 'Nothing is wrong in silence',
  usage: 'Each run is counted once',
  bug: 'The server hits no fault of its own',
};
