const lifetimeOf = (control) => control && (control.ttl ?? '5m');

/** Gives a block the mark of the part of the request that it was made from. */
export const marked = (block, { cache_control }) => ({ ...block, mark: lifetimeOf(cache_control) });

/** The request's own `cache_control` marks its last block. */
export function withTopMark(blocks, { cache_control }) {
  const last = blocks.at(-1);
  const mark = lifetimeOf(cache_control);
  if (mark && last.mark && mark !== last.mark) throw new Error('The last block has two lifetimes');
  return blocks.with(-1, { ...last, mark: mark ?? last.mark });
}
