import { type ComponentChildren, Fragment } from 'preact';
import { useState } from 'preact/hooks';
import { Markdown } from '../markdown/markdown.tsx';
import type { Turn } from '../state/turn.ts';
import { Icon } from './icon.tsx';
import { Sources } from './sources.tsx';
import { ToolCard } from './tool-card.tsx';

export function Steps({ turn: { steps, pending, phase } }: { turn: Turn }) {
  const shown = steps.filter(({ status }) => status !== 'discarded');
  const results = new Map(shown.flatMap((step) => (step.type === 'tool_result' ? [[step.id_ref, step]] : [])));
  return (
    <>
      {shown.map((step) => {
        const isGrowing = step.status === 'streaming';
        switch (step.type) {
          case 'text':
            return (
              <Fragment key={step.id}>
                <Markdown text={step.content} isGrowing={isGrowing} />
                {step.sources && <Sources sources={step.sources} text={step.content} />}
              </Fragment>
            );
          case 'thinking':
            return (
              <Thinking key={step.id} isGrowing={isGrowing}>
                <Markdown text={step.content} isGrowing={isGrowing} />
              </Thinking>
            );
          case 'tool_call':
            return (
              <ToolCard
                key={step.id}
                call={step}
                result={results.get(step.id)}
                pending={pending.find(({ step_id }) => step_id === step.id)}
                phase={phase}
                Steps={Steps}
              />
            );
          case 'user':
          case 'notice':
            return (
              <p key={step.id} class={step.type === 'user' ? 'bubble' : 'notice'} dir="auto">
                {step.content}
              </p>
            );
          default:
            return null;
        }
      })}
    </>
  );
}

/** Open while it grows and folded afterwards, unless the reader has chosen. */
function Thinking({ isGrowing, children }: { isGrowing: boolean; children: ComponentChildren }) {
  const [choice, choose] = useState<boolean>();
  const isOpen = choice ?? isGrowing;
  return (
    <details class="thinking" open={isOpen} onToggle={({ currentTarget: { open } }) => open !== isOpen && choose(open)}>
      <summary>
        {isGrowing ? 'Thinking…' : 'Thoughts'} <Icon name="right" />
      </summary>
      {isOpen && children}
    </details>
  );
}
