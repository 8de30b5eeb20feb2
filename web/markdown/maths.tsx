import { memo } from 'preact/compat';
import { useLayoutEffect, useRef, useState } from 'preact/hooks';

let library: typeof import('./typeset.ts') | undefined;

interface Props {
  /** As it was written. It is shown until the library has come, and if the formula cannot be typeset. */
  source: string;
  tex: string;
  isDisplayed: boolean;
}

export const Maths = memo(({ source, tex, isDisplayed }: Props) => {
  const place = useRef<HTMLSpanElement>(null);
  const [typesetter, setTypesetter] = useState(library);
  const [problem, setProblem] = useState<string>();
  useLayoutEffect(() => {
    if (typesetter) setProblem(place.current ? typesetter.typeset(tex, isDisplayed, place.current) : undefined);
    else
      import('./typeset.ts').then(
        (loaded) => {
          library = loaded;
          setTypesetter(loaded);
        },
        () => setProblem('The typesetter could not be loaded. Reload the page to try again.'),
      );
  }, [typesetter, tex, isDisplayed]);
  return (
    <span class={isDisplayed ? 'maths displayed' : 'maths'} dir="ltr">
      <span ref={place} />
      {(!typesetter || problem) && (
        <code class="verbatim" title={problem}>
          {source}
        </code>
      )}
    </span>
  );
});
