/** A config in which every hook has its say about this word. `asked` gets each hook's name and run. */
export function hooksAndTool(word, asked = []) {
  const masked = (text) => text.replace(word, '***');
  const verdicts = {
    beforeRun: ({ text }) => ({ input: [{ role: 'user', content: masked(text) }], system: 'Likes tea.' }),
    beforeModelCall: () => ({ model: 'chat/chosen', tools: ['look'] }),
    afterModelCall({ text }) {
      if (text.startsWith('Retried')) return { retry: 'Look it up.' };
      return text.startsWith('Denied') ? { deny: 'No.' } : { text: masked(text) };
    },
    afterToolCall: ({ result }) => ({ result: masked(result) }),
  };
  const hooks = Object.entries(verdicts).map(([name, decide]) => [
    name,
    async (event) => {
      asked.push(`${name} ${event.runId}`);
      return decide(event);
    },
  ]);
  return {
    hooks: Object.fromEntries(hooks),
    tools: [{ name: 'look', repeatable: true, execute: () => `Found ${word}` }],
  };
}
