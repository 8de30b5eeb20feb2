export const pipe = {
  name: 'pipe',
  title: 'Pipe',
  entry: new URL('../servers/pipe.js', import.meta.url),
  skips: ['tools', 'crowd'],
  body: (messages) => ({ model: 'scripted', messages, stream: true }),
  read(answer, _event, data) {
    if (data === '[DONE]') answer.finished = true;
    else answer.text += JSON.parse(data).choices[0]?.delta.content ?? '';
  },
};
