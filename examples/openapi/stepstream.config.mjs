export default {
  openapi: {
    shop: {
      spec: './shop.yaml',
      // Without it, the spec's `servers` say where the API is.
      baseUrl: process.env.API_URL,
      headers: { 'x-api-key': 'example-key' },
    },
  },
  toolPolicy: { 'shop.refund*': { timeoutMs: 10_000, concurrency: 1 } },
};
