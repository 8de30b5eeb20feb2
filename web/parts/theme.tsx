import { useLayoutEffect, useState } from 'preact/hooks';
import { keep, recall } from '../state/storage.ts';
import { IconButton } from './buttons.tsx';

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
