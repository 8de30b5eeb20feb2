import { scriptedModel } from 'stepstream/testing';

const calling = (name, ...calls) => ({ calls: calls.map((args) => ({ name, arguments: args })) });

/** Plays both agents by fixed rules, so that the example needs no key. It takes subjects with commas between them. */
export const standIn = scriptedModel(({ messages, tools }) => {
  const task = messages[0].parts[0].text;
  const results = messages.filter(({ role }) => role === 'tool').map(({ text }) => text);
  const isResearcher = tools.some(({ name }) => name === 'archive__search');
  if (isResearcher) return results.length === 0 ? calling('archive.search', { subject: task }) : { text: results[0] };

  const subjects = task.split(',').map((subject) => subject.trim());
  if (results.length === 0) return calling('agents.researcher', ...subjects.map((subject) => ({ task: subject })));
  if (results.length > subjects.length) return { text: 'The report is ready.' };
  const sections = subjects.map((subject, at) => `## ${subject}\n\n${results[at]}\n`);
  return calling('report.write', { markdown: sections.join('\n') });
});
