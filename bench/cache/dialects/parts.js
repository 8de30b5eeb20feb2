/** Every dialect takes content as a string or as a list of parts. */
export const partsOf = (content) => (typeof content === 'string' ? [{ type: 'text', text: content }] : (content ?? []));

export const textOf = (content) =>
  partsOf(content)
    .map(({ text }) => text)
    .join('');
