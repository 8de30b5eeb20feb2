// The agent frameworks. Their programs and packages are in bench/peers, where nothing else can import them.
import { fileURLToPath } from 'node:url';
import spawn from 'cross-spawn';
import { bareLoop } from './bare-loop.js';

const FOLDER = new URL('../peers/', import.meta.url);

// The `engines` of the three, or of their dependencies, ask for 22 or 22.13.
const OLDEST_NODE = '22.13';

const npm = (args, stdio) => spawn.sync('npm', [...args, '--prefix', fileURLToPath(FOLDER)], { stdio }).status === 0;

function installPeers() {
  if (npm(['ls'], 'ignore')) return;
  console.error('Installing the peers into bench/peers.');
  const installed = npm(['ci', '--ignore-scripts', '--no-audit', '--no-fund'], ['ignore', process.stderr, 'inherit']);
  if (!installed) throw new Error('its packages could not be installed');
}

const nodeIsTooOld = process.versions.node.localeCompare(OLDEST_NODE, 'en', { numeric: true }) < 0;

const peer = (name, title, differences) => ({
  ...bareLoop,
  name,
  title,
  entry: new URL(`${name}.js`, FOLDER),
  unavailable: nodeIsTooOld ? `it needs Node ${OLDEST_NODE}, and this is ${process.versions.node}` : undefined,
  skips: ['crowd'],
  dialects: undefined,
  install: installPeers,
  ...differences,
});

export const aiSdk = peer('ai-sdk', 'AI SDK', {
  read(answer, _event, data) {
    if (data === '[DONE]') return;
    const part = JSON.parse(data);
    if (part.type === 'error') throw new Error(data);
    if (part.type === 'finish') answer.finished = true;
    if (part.type === 'text-delta') answer.text += part.delta;
  },
});

export const mastra = peer('mastra', 'Mastra', {
  env: { MASTRA_TELEMETRY_DISABLED: '1', MASTRA_OFFLINE: '1', MASTRA_AUTO_REFRESH_PROVIDERS: 'false' },
});

export const openAiAgents = peer('openai-agents', 'OpenAI Agents', { env: { OPENAI_AGENTS_DISABLE_TRACING: '1' } });
