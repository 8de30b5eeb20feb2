export const MIB = 2 ** 20;

export const sum = (numbers) => numbers.reduce((total, number) => total + number, 0);

export function median(values) {
  const sorted = values.toSorted((a, b) => a - b);
  const middle = (sorted.length - 1) / 2;
  return (sorted[Math.floor(middle)] + sorted[Math.ceil(middle)]) / 2;
}
