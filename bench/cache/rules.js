// What each vendor publishes about its cache. Prices are in dollars per million tokens, and the default lifetime is first.

const price = { input: 2, output: 10, read: 0.1 };

export const openAiRules = {
  price,
  lifetimes: { '30m': { seconds: 1800, price: 2.5 }, '12h': { seconds: 43_200, price: 5 } },
  mixesLifetimes: false,
  marksByItself: true,
  smallestPrefix: 1024,
  mostMarks: 4,
  lookBack: 20,
  looksAtSystem: true,
  isPosition: ({ kind }) => kind === 'user' || kind === 'result',
};

export const claudeRules = {
  price,
  lifetimes: { '5m': { seconds: 300, price: 2.5 }, '1h': { seconds: 3600, price: 4 } },
  mixesLifetimes: true,
  marksByItself: false,
  smallestPrefix: 1024,
  mostMarks: 4,
  lookBack: 20,
  looksAtSystem: false,
  // A run of calls, or of results, counts as one.
  isPosition: ({ kind }, next) => !((kind === 'call' || kind === 'result') && next?.kind === kind),
};
