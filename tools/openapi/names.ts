/** `wanted`, or `wanted_2` and so on where that is taken. It is taken from then on. */
export function claimName(wanted: string, taken: Set<string>): string {
  let name = wanted;
  for (let count = 2; taken.has(name); count++) name = `${wanted}_${count}`;
  taken.add(name);
  return name;
}

export const asWord = (text: string) => text.replace(/\W+/g, '_').replace(/^_|_$/g, '');
