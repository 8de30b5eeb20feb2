import { useState } from 'preact/hooks';
import { report } from '../state/server.ts';
import { Icon, type IconName } from './icon.tsx';

const CONFIRMATION_MS = 1500;

interface Props {
  icon: IconName;
  label: string;
  onClick(): void;
  disabled?: boolean;
  class?: string;
}

export const IconButton = ({ icon, label, class: extra = '', ...rest }: Props) => (
  <button type="button" class={`icon-button ${extra}`} aria-label={label} title={label} {...rest}>
    <Icon name={icon} />
  </button>
);

export function CopyButton({ label, text, icon = 'copy' }: { label: string; text(): string; icon?: IconName }) {
  const [isCopied, setCopied] = useState(false);
  const confirm = () => {
    setCopied(true);
    setTimeout(() => setCopied(false), CONFIRMATION_MS);
  };
  return (
    <IconButton
      icon={isCopied ? 'check' : icon}
      label={isCopied ? 'Copied' : label}
      onClick={() => copy(text()).then(confirm, report)}
    />
  );
}

async function copy(text: string): Promise<void> {
  if (navigator.clipboard) return navigator.clipboard.writeText(text);
  // A page served over plain HTTP has only the old way.
  const fill = (event: ClipboardEvent) => {
    event.clipboardData?.setData('text/plain', text);
    event.preventDefault();
  };
  document.addEventListener('copy', fill);
  const isCopied = document.execCommand('copy');
  document.removeEventListener('copy', fill);
  if (!isCopied) throw new Error('The browser does not let this page copy.');
}
