import { anthropic } from './dialects/anthropic.js';
import { openRouter } from './dialects/openrouter.js';
import { responses } from './dialects/responses.js';
import { claudeRules, openAiRules } from './rules.js';
import { changingUpstreams } from './upstreams.js';

const KEY = 'sk-simulated-provider';

const throughOpenRouter = {
  model: 'openrouter/anthropic/claude-sonnet-5.5',
  rules: claudeRules,
  dialect: openRouter,
  env: (url) => ({ OPENROUTER_API_KEY: KEY, OPENROUTER_BASE_URL: `${url}/v1` }),
};

export const vendors = [
  {
    name: 'openai',
    title: 'OpenAI',
    model: 'openai/gpt-6.2-sol',
    rules: openAiRules,
    dialect: responses,
    env: (url) => ({ OPENAI_API_KEY: KEY, OPENAI_BASE_URL: `${url}/v1`, OPENAI_API: 'responses' }),
  },
  {
    name: 'anthropic',
    title: 'Anthropic',
    model: 'anthropic/claude-sonnet-5-6',
    rules: claudeRules,
    dialect: anthropic,
    env: (url) => ({ ANTHROPIC_API_KEY: KEY, ANTHROPIC_BASE_URL: url }),
  },
  // Where an idle session goes next is not published, so both extremes are billed.
  { ...throughOpenRouter, name: 'openrouter', title: 'OpenRouter, one upstream' },
  {
    ...throughOpenRouter,
    name: 'rerouted',
    title: 'OpenRouter, rerouted when idle',
    newRouter: changingUpstreams,
    // An empty cache is filled for both lifetimes at once, and OpenRouter's usage does not tell them apart.
    mayUnderstate: true,
  },
];
