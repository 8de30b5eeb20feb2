import { quote } from '../../support/text.ts';

const MAX_NAMES = 5;

const OUTCOMES = {
  left_out: { code: 'attachment_left_out', words: 'The model was not given' },
  cut: { code: 'attachment_shortened', words: 'The model was given only the start of' },
  as_text: { code: 'attachment_shortened', words: 'The model was given only the text of' },
  guessed: { code: 'encoding_guessed', words: 'The encoding had to be guessed for' },
};

/** What a model did not get of a prompt's attachments, as one notice for each cause. */
export class Shortfalls {
  readonly #byCause = new Map<string, { outcome: keyof typeof OUTCOMES; why: string; names: string[] }>();

  add(outcome: keyof typeof OUTCOMES, name: string | undefined, why: string): void {
    const group = this.#byCause.get(outcome + why) ?? { outcome, why, names: [] };
    group.names.push(name ? quote(name) : 'an attachment');
    this.#byCause.set(outcome + why, group);
  }

  notices(): { code: string; content: string }[] {
    return [...this.#byCause.values()].map(({ outcome, why, names }) => {
      const { code, words } = OUTCOMES[outcome];
      const more = names.length > MAX_NAMES ? ` and ${names.length - MAX_NAMES} more` : '';
      return { code, content: `${words} ${names.slice(-MAX_NAMES).join(', ')}${more}: ${why}.` };
    });
  }
}
