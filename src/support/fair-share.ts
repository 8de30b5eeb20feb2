/** The most that any one may take for all to fit the total. Small ones leave their unused share to large ones. */
export function fairShare(sizes: number[], total: number): number {
  if (sizes.reduce((sum, size) => sum + size, 0) <= total) return Infinity;
  let left = total;
  for (const [at, size] of sizes.toSorted((a, b) => a - b).entries()) {
    const share = Math.floor(left / (sizes.length - at));
    if (size > share) return share;
    left -= size;
  }
  return Infinity;
}
