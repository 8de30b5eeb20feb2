const DAY_MS = 24 * 60 * 60 * 1000;

/** The heading under which the sidebar lists a time, by the user's own calendar. */
export function periodOf(time: Date, now: Date): string {
  const midnightOf = (date: Date) => new Date(date).setHours(0, 0, 0, 0);
  // Rounded, since a day on which the clocks change has 23 or 25 hours.
  const days = Math.round((midnightOf(now) - midnightOf(time)) / DAY_MS);
  if (days < 1) return 'Today';
  if (days === 1) return 'Yesterday';
  if (days <= 7) return 'Previous 7 days';
  return time.toLocaleDateString('en', { month: 'long', year: 'numeric' });
}
