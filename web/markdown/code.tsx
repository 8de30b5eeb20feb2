import { common, createLowlight } from 'lowlight';
import type { ComponentChildren } from 'preact';
import { memo } from 'preact/compat';
import { CopyButton } from '../parts/buttons.tsx';
import { groupsOf } from './blocks.ts';

const highlighter = createLowlight(common);

// Highlighting takes time in proportion to the whole block, and a growing one pays it on every frame.
const MAX_GROWING_CHARS = 3000;
const MAX_CHARS = 50_000;

type Tree = ReturnType<typeof highlighter.highlight>['children'];

interface Props {
  text: string;
  language?: string;
  label?: string;
  /** What stands above it, where that is not the label. */
  title?: string;
  isGrowing?: boolean;
}

export const Code = memo(({ text, language = '', label = language, title = label, isGrowing }: Props) => {
  const isHighlighted = highlighter.registered(language) && text.length <= (isGrowing ? MAX_GROWING_CHARS : MAX_CHARS);
  return (
    <div class="code" dir="ltr">
      <div class="code-head">
        <span>{title || 'text'}</span>
        <CopyButton label={`Copy ${label === language ? 'code' : label.toLowerCase()}`} text={() => text} />
      </div>
      <pre>
        <code>{isHighlighted ? nodesOf(highlighter.highlight(language, text).children) : plainLines(text)}</code>
      </pre>
    </div>
  );
});

/** In groups, so that only the last is laid out again as the text grows. */
const plainLines = (text: string) =>
  groupsOf(text.split('\n')).map((lines, at, all) => (
    <span key={at} class="lines">
      {lines.join('\n') + (at < all.length - 1 ? '\n' : '')}
    </span>
  ));

function nodesOf(tree: Tree): ComponentChildren {
  return tree.map((node) => {
    if (node.type !== 'element') return node.type === 'text' ? node.value : null;
    return <span class={[node.properties.className].flat().join(' ')}>{nodesOf(node.children)}</span>;
  });
}
