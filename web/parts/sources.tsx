import { useState } from 'preact/hooks';
import type { Source } from '../../client/index.ts';
import { Link, safeUrl } from '../markdown/outside.tsx';

const FEW = 5;

/** A title can say anything, so each has its host beside it. `text` is what the sources' `start` and `end` index. */
export function Sources({ sources, text = '' }: { sources: Source[]; text?: string }) {
  const [showsAll, setShowsAll] = useState(false);
  const distinct = [...Map.groupBy(sources, ({ url, file_id, title }) => url ?? file_id ?? title)];
  const isFolded = !showsAll && distinct.length > FEW + 1;
  if (distinct.length === 0) return null;
  return (
    <div class="sources">
      <ol aria-label="Sources">
        {(isFolded ? distinct.slice(0, FEW) : distinct).map(([key, uses]) => {
          const { title, url = '' } = uses.find((each) => each.title) ?? uses[0] ?? {};
          const passages = uses.flatMap(({ start, end }) => (end && text.slice(start, end)) || []);
          return (
            <li key={key} title={passages.map((passage) => `For “${passage}”`).join('\n') || undefined}>
              <Link href={url}>
                <bdi>{title || key}</bdi>
              </Link>{' '}
              {title && <small>{safeUrl(url)?.host.replace(/^www\./, '')}</small>}
            </li>
          );
        })}
      </ol>
      {distinct.length > FEW + 1 && (
        <button type="button" class="chip" aria-expanded={showsAll} onClick={() => setShowsAll(isFolded)}>
          {isFolded ? `All ${distinct.length} sources` : 'Fewer sources'}
        </button>
      )}
    </div>
  );
}
