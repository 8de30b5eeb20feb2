export const bareLoop = {
  name: 'bare-loop',
  title: 'Bare loop',
  entry: new URL('../servers/bare-loop/chat.js', import.meta.url),
  dialects: {
    chat: {},
    responses: { entry: new URL('../servers/bare-loop/responses.js', import.meta.url) },
    anthropic: { entry: new URL('../servers/bare-loop/anthropic.js', import.meta.url) },
  },
  body: (messages, tools) => ({ model: 'scripted', messages, tools }),
  read(answer, event, data) {
    if (event === 'error') throw new Error(data);
    if (event === 'done') answer.finished = true;
    if (event === 'text') answer.text += JSON.parse(data).delta;
  },
};
