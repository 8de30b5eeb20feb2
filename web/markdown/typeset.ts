import katex from 'katex';
import 'katex/contrib/mhchem';
import 'katex/contrib/copy-tex';

// Without its styles a formula is a jumble, so this module has not loaded until they have.
await new Promise((onload, onerror) => {
  const href = new URL('maths.css', import.meta.url).href;
  document.head.append(Object.assign(document.createElement('link'), { rel: 'stylesheet', href, onload, onerror }));
});

const MAX_EMS = 20;

function refuse({ command }: { command: string }): never {
  throw new Error(`${command} is not allowed here.`);
}

/** Draws a formula in an element. Returns what is wrong with it, if it cannot. */
export function typeset(tex: string, displayMode: boolean, element: HTMLElement): string | undefined {
  try {
    const markup = katex.renderToString(tex, { displayMode, strict: 'ignore', trust: refuse, maxSize: MAX_EMS });
    // The content security policy refuses a style attribute, but lets a script set the same styles.
    element.innerHTML = markup.replaceAll(' style="', ' data-style="');
    for (const styled of element.querySelectorAll<HTMLElement>('[data-style]'))
      styled.style.cssText = styled.dataset.style ?? '';
    return undefined;
  } catch (error) {
    element.replaceChildren();
    return error instanceof Error ? error.message : String(error);
  }
}
