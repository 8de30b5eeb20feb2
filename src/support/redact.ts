export type Redact = (text: string) => string;

/** Puts the mark in place of each secret, also where it stands in JSON or in a URL. */
export function redactor(secrets: string[], mark: string): Redact {
  // The longest first, so that a secret which holds another goes whole.
  const spellings = [...new Set(secrets.flatMap(spellingsOf))].sort((a, b) => b.length - a.length);
  return (text) => spellings.reduce((rest, spelling) => rest.replaceAll(spelling, mark), text);
}

function spellingsOf(secret: string): string[] {
  const inJson = JSON.stringify(secret).slice(1, -1);
  return [secret, inJson, inJson.replaceAll('/', '\\/'), encodeURIComponent(secret.toWellFormed())];
}
