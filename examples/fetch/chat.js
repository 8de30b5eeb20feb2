const form = document.querySelector('form');
const output = document.querySelector('pre');
const status = document.querySelector('[role=status]');

form.addEventListener('submit', async (event) => {
  event.preventDefault();
  status.textContent = 'Answering…';
  status.textContent = await chat(form.server.value, form.message.value).catch((error) => error.message);
});

/** Draws the steps as they come, and returns a line on how the run ended. */
async function chat(server, message) {
  const response = await fetch(`${server}/chat`, { method: 'POST', body: JSON.stringify({ message }) });
  if (!response.ok) return (await response.json()).error.message;

  const steps = [];
  for await (const { event, data } of eventsOf(response)) {
    if (event === 'done') return `Done, in ${data.usage.total_tokens} tokens.`;
    if (event === 'error') return data.content;
    const { step } = data;
    if (step.delta === undefined) steps[step.index] = step;
    else steps[step.index][step.type === 'tool_call' ? 'arguments' : 'content'] += step.delta;
    // Never innerHTML: this text comes from a model and its tools.
    output.textContent = steps
      .filter((each) => each.status !== 'discarded')
      .map((each) => `${each.type}: ${each.content ?? `${each.name} ${each.arguments}`}`)
      .join('\n');
  }
  return 'The connection was cut.';
}

async function* eventsOf(response) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let rest = '';
  for (let read = await reader.read(); !read.done; read = await reader.read()) {
    const blocks = (rest + read.value).split('\n\n');
    rest = blocks.pop();
    for (const block of blocks) {
      const field = (name) => new RegExp(`^${name}: ([^\n]*)`, 'm').exec(block)?.[1];
      if (field('data')) yield { event: field('event'), data: JSON.parse(field('data')) };
    }
  }
}
