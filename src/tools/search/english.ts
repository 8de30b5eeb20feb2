import { stemmer } from 'stemmer';
import { isFiller, wordsIn } from './words.ts';

// Everyday English for what the tools of any API do. Nothing here may be particular to one of them.
// Words of other languages pass through, and match as they are written.

/** `other` is what a verb such as "merge" or "cancel" does. */
export type Action = 'list' | 'get' | 'search' | 'create' | 'update' | 'delete' | 'other';

/** How likely each action is to be the one that is wanted, from 0 to 1. */
export type Intent = Partial<Record<Action, number>>;

const split = (text: string) => text.trim().split(/\s+/);

function byWord(table: Partial<Record<Action, string>>): Map<string, Action[]> {
  const actions = new Map<string, Action[]>();
  for (const [action, words] of Object.entries(table) as [Action, string][])
    for (const word of split(words)) actions.set(word, [...(actions.get(word) ?? []), action]);
  return actions;
}

/** The verbs that tools are named with. */
const TOOL_VERBS = byWord({
  list: 'list',
  get: 'get read fetch retrieve show describe check download view',
  search: 'search find query lookup',
  create: 'create add post insert upload new put register',
  update: 'update set edit patch modify replace put',
  delete: 'delete remove revoke clear destroy',
});
const VERB_TERMS = new Set([...TOOL_VERBS.keys()].map((verb) => stemmer(verb)));

const READING = 'show see view read display fetch retrieve get tell check look inspect browse what which who whose how';

/** The words that a request begins with. One word can ask for several things. */
const OPENINGS = byWord({
  list: `${READING} list enumerate find`,
  get: `${READING} download when where is are was were has have did does do`,
  search: 'search find query look lookup',
  create: `create add make new open start begin post publish write submit file register upload attach store save send leave
    put give grant set define insert share report generate invite schedule book place record log raise`,
  update: `update edit change modify alter set rename replace fix correct adjust close reopen resolve mark move archive
    dismiss save store put configure`,
  delete: 'delete remove erase drop destroy discard clear purge revoke kick wipe trash take',
});

/** What may stand before those words. */
const PREAMBLE =
  /^(?:\W*\b(?:please|(?:can|could|would) you|(?:how (?:do|can)|can) (?:i|we)|how to|(?:i|we)(?: would|['’]d)? (?:want|need|like) to|(?:a )?tool (?:to|that|for)|help me|let['’]s)\b)+/i;

/** Verbs of several words, and the one word that a tool would have. */
const PHRASES: [RegExp, string][] = [
  [/^\W*(?:get rid of|throw (?:away|out))\b/i, 'delete'],
  [/^\W*(?:turn|switch) off\b/i, 'disable'],
  [/^\W*(?:turn|switch) on\b/i, 'enable'],
  [/^\W*shut down\b/i, 'stop'],
  [/^\W*set up\b/i, 'create'],
];

/** After a first word that is not known, these show it to be a verb, as in "protect the branch". */
const AFTER_VERB = new Set(
  split('a an the this that these those my our your his her their it me us someone somebody off on up out'),
);

/** These are verbs whatever follows them. */
const COMMANDS = new Set(
  split('accept approve assign cancel copy decline disable enable invoke lock merge reject restore stop sync trigger'),
);

/** In each line, any word can stand for the others. */
const SYNONYMS = `
  cancel stop abort terminate halt
  enable activate
  disable deactivate
  rerun restart retry
  run execute trigger dispatch launch
  compare diff difference
  transfer move
  render convert
  latest newest recent last
  user person people someone somebody account profile
  member membership belong who
  authenticated current my me mine own myself
  username login
  permission access
  status state
  content file
  alert warning
  issue bug ticket
  message mail email
  image picture photo
  folder directory
  limit quota
  organization org organisation company
  repository repo
  configuration config settings
  information info details
  statistics stats metrics
  environment env
  application app
  database db
  documentation docs`;

const RELATED = new Map(
  SYNONYMS.trim()
    .split('\n')
    .flatMap((line) => split(line).map((word) => [stemmer(word), termsIn(line)] as const)),
);

/** The words that say something, each reduced to its stem. */
export function termsIn(text: string): string[] {
  return wordsIn(text).flatMap((word) => (isFiller(word) ? [] : stemmer(word)));
}

/** The terms that say what a tool is about, and not what it does. */
export const subjectsIn = (text: string): string[] =>
  [...new Set(termsIn(text))].filter((term) => !VERB_TERMS.has(term));

export const synonymsOf = (word: string): string[] => RELATED.get(stemmer(word)) ?? [];

/** The request as a command that begins with one verb. */
export const asCommand = (query: string): string =>
  PHRASES.reduce((text, [phrase, verb]) => text.replace(phrase, verb), query.replace(PREAMBLE, ''));

/** Whether it asks to undo something, so that "remove my star" may mean "unstar". */
export const undoes = ([first = '']: string[]): boolean => first === 'stop' || OPENINGS.get(first)?.join() === 'delete';

/** It says what to do, in a way that any tool might. */
export const isOpening = (word: string): boolean => OPENINGS.has(word);

/** What a tool does, by the verb in its name and those that begin its description, as in "Add or update a label". */
export function actionsOf(name: string, title: string): Action[] {
  const [first = '', or, second = ''] = wordsIn(title);
  const verbs = [first, first.replace(/e?s$/, ''), first.replace(/s$/, ''), or === 'or' ? second : ''];
  verbs.push(wordsIn(name).find((word) => TOOL_VERBS.has(word)) ?? '');
  const actions = verbs.flatMap((verb) => TOOL_VERBS.get(verb) ?? []);
  if (actions.length > 0) return actions;
  return first.startsWith('un') ? ['other', 'delete'] : ['other'];
}

export function intentOf([first = '', ...rest]: string[]): Intent {
  const opening = OPENINGS.get(first);
  if (!opening && (COMMANDS.has(first) || AFTER_VERB.has(rest[0] ?? '')))
    return first.startsWith('un') ? { other: 1, delete: 1 } : { other: 1, create: 0.8, update: 0.8, delete: 0.4 };
  // Without a verb, a request most likely names something to read.
  const intent: Intent = opening
    ? { other: opening.includes('get') ? 0 : 0.8, ...Object.fromEntries(opening.map((action) => [action, 1])) }
    : { list: 0.15, get: 0.15, other: 0.15, create: 0.1, update: 0.1 };
  if (!intent.list || !intent.get) return intent;
  const wantsMany = first === 'who' || [first, ...rest].some((word) => /[^siu]s$/.test(word) && !isFiller(word));
  return wantsMany ? { ...intent, list: intent.list + 0.1 } : { ...intent, get: intent.get + 0.1 };
}
