const STICKY_SECONDS = 600;

/** OpenRouter at its least lucky: whenever it is free to choose an upstream, it takes one with an empty cache. */
export function changingUpstreams() {
  const sessions = new Map();
  let chosen = 0;
  return (body, now) => {
    if (body.provider?.order) return body.provider.order[0];
    const session = body.session_id ?? JSON.stringify(body.messages.slice(0, 2));
    const last = sessions.get(session);
    const upstream = last && now - last.usedAt < STICKY_SECONDS ? last.upstream : `upstream-${chosen++}`;
    sessions.set(session, { upstream, usedAt: now });
    return upstream;
  };
}
