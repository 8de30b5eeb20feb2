import type { ComponentChildren } from 'preact';
import { useState } from 'preact/hooks';
import { type Action, useAction, type Work } from '../state/action.ts';
import { report } from '../state/server.ts';
import { Icon, type IconName } from './icon.tsx';

const CONFIRMATION_MS = 1500;

interface Props {
  icon: IconName;
  label: string;
  onClick(event: MouseEvent): void;
  disabled?: boolean;
  class?: string;
}

interface ActionProps {
  does: Work;
  disabled?: boolean;
  class?: string;
  title?: string;
}

/** A button that asks something of the server. If that fails, the page's banner says why. */
export const ActionButton = ({ does, ...rest }: ActionProps & { children: ComponentChildren }) => (
  <button {...rest} {...useAction().button(does)} />
);

export const IconAction = ({ does, ...rest }: ActionProps & Pick<Props, 'icon' | 'label'>) => (
  <IconButton {...rest} {...useAction().button(does)} />
);

/** Why an action with inline failures has failed. */
export const Failure = ({ of: { failure } }: { of: Action }) =>
  failure ? (
    <p class="banner bad" role="alert">
      {failure}
    </p>
  ) : null;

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
