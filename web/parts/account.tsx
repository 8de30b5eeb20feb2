import { useEffect, useLayoutEffect, useState } from 'preact/hooks';
import { access, client } from '../state/server.ts';
import { keep, recall } from '../state/storage.ts';
import { useSelected, useStore } from '../state/store.ts';
import { isBusy, thread } from '../state/thread.ts';
import { IconButton } from './buttons.tsx';

export function DailyUsage() {
  const [text, setText] = useState('');
  const busy = useSelected(thread, isBusy);
  const { key } = useStore(access);
  useEffect(() => {
    if (busy) return;
    client.usage().then(
      ({ tokens_used: used, limits: { tokens_per_day: limit } }) =>
        setText(`${used.toLocaleString()}${limit ? ` of ${limit.toLocaleString()}` : ''} tokens today`),
      // Whatever is wrong is said by the requests that matter.
      () => setText(''),
    );
  }, [busy, key]);
  return <small class="quiet">{text}</small>;
}

/** The page follows the system until this is pressed. */
export function ThemeButton() {
  const [theme, setTheme] = useState(recall<string>('localStorage', 'theme'));
  useLayoutEffect(() => {
    document.documentElement.dataset.theme = theme ?? '';
    keep('localStorage', 'theme', theme);
  }, [theme]);
  const opposite = () => (matchMedia('(prefers-color-scheme: dark)').matches ? 'light' : 'dark');
  return (
    <IconButton icon="theme" label="Switch light and dark" onClick={() => setTheme(theme ? undefined : opposite())} />
  );
}
