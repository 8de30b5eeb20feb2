import { all, attribute, type Element, oneLine } from './dom.ts';

/** Wikipedia, KaTeX and MathJax keep a formula's MathML hidden in these, beside a drawing of it. */
const WRAPPER = '.mwe-math-element, .katex, mjx-container';

/** Puts TeX in the place of each formula, whose bare text would run its digits together. */
export async function spellFormulas(root: Element): Promise<void> {
  for (const script of all(root, 'script[type^="math/tex"]')) script.replaceWith(`$${oneLine(script.textContent)}$`);
  for (const math of all(root, 'math')) {
    const tex =
      math.querySelector('annotation[encoding="application/x-tex"]')?.textContent ||
      attribute(math, 'alttext') ||
      (await texOf(math));
    (math.closest(WRAPPER) ?? math).replaceWith(
      `$${oneLine(tex).replace(/^\{\\(?:display|text)style (.*)\}$/, '$1')}$`,
    );
  }
}

async function texOf(math: Element): Promise<string> {
  const { MathMLToLaTeX } = await import('mathml-to-latex');
  try {
    return MathMLToLaTeX.convert(math.outerHTML.replaceAll('&nbsp;', ' '));
  } catch {
    // Models can read MathML too.
    return math.outerHTML;
  }
}
