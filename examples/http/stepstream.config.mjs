const api = process.env.API_URL ?? 'http://127.0.0.1:4000';

// Asked at every call. A real one would look the owner's token up in a vault or a database.
const headers = async ({ owner }) => ({ authorization: `Bearer token-of-${owner}` });

export default {
  httpTools: [
    { name: 'notes.get', description: 'Reads one note', url: `${api}/notes/{id}`, headers },
    {
      name: 'notes.add',
      description: 'Saves a note',
      parameters: { type: 'object', properties: { text: { type: 'string' } }, required: ['text'] },
      method: 'POST',
      url: `${api}/notes`,
      headers,
    },
  ],
};
