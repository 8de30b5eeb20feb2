import type { MarkedToken, Token, Tokens } from 'marked';
import { type ComponentChildren, h } from 'preact';
import { memo } from 'preact/compat';
import { useErrorBoundary, useMemo } from 'preact/hooks';
import { GrowingBlocks, groupsOf, lex } from './blocks.ts';
import { Code } from './code.tsx';
import { directionOf } from './direction.ts';
import { parseFormula } from './formulas.ts';
import { Maths } from './maths.tsx';
import { Link, Picture, safeUrl } from './outside.tsx';
import { piecesOf, unseal } from './sealed.ts';

/** Tokens become nodes, so markup in the text is shown as text. */
export const Markdown = memo(({ text, isGrowing }: { text: string; isGrowing: boolean }) => {
  const growing = useMemo(() => new GrowingBlocks(), []);
  const [failure] = useErrorBoundary();
  if (failure) return <Code text={text} />;
  // A link's definition may come after its use, so a finished text is parsed as a whole.
  const blocks = isGrowing ? growing.of(text) : lex(text);
  const groups = groupsOf(blocks);
  const hasDefinitions = !isGrowing && blocks.some(({ type }) => type === 'def');
  return (
    <div class="markdown" key={hasDefinitions}>
      {groups.map((tokens, at) => (
        <Group key={at} tokens={tokens} isGrowing={isGrowing && at === groups.length - 1} />
      ))}
    </div>
  );
});

/** Blocks come in groups, so that a frame can skip most of a long answer, in the diff and in the layout. */
const Group = memo(
  ({ tokens, isGrowing }: { tokens: Token[]; isGrowing: boolean }) => (
    <div class="blocks">{blocksOf(tokens, isGrowing)}</div>
  ),
  (before, after) =>
    before.isGrowing === after.isGrowing &&
    before.tokens.length === after.tokens.length &&
    before.tokens.every((token, at) => token.raw === after.tokens[at]?.raw),
);

const blocksOf = (tokens: Token[], isGrowing: boolean) =>
  tokens.map((token, at) => <Block key={at} token={token} isGrowing={isGrowing && at === tokens.length - 1} />);

const Block = memo(
  ({ token, isGrowing }: { token: Token; isGrowing: boolean }) => <>{nodeOf(token as MarkedToken, isGrowing)}</>,
  (before, after) => before.token.raw === after.token.raw && before.isGrowing === after.isGrowing,
);

const nodesOf = (tokens: Token[], isGrowing = false) => tokens.map((token) => nodeOf(token as MarkedToken, isGrowing));

function nodeOf(token: MarkedToken, isGrowing: boolean): ComponentChildren {
  switch (token.type) {
    case 'space':
      return null;
    case 'def':
      return (
        <p class="quiet">
          <Link href={unseal(token.href)}>{unseal(token.raw)}</Link>
        </p>
      );
    case 'paragraph':
      return <p dir={directionOf(token.raw)}>{nodesOf(token.tokens)}</p>;
    case 'heading':
      // The page's own title is the only h1.
      return h(`h${Math.min(token.depth + 1, 6)}`, { dir: directionOf(token.raw) }, nodesOf(token.tokens));
    case 'blockquote':
      return <blockquote dir={directionOf(token.raw)}>{nodesOf(token.tokens, isGrowing)}</blockquote>;
    case 'strong':
    case 'em':
    case 'del':
      return h(token.type, null, nodesOf(token.tokens, isGrowing));
    case 'br':
      // A backslash at the end of a line belongs to a command.
      return [token.raw.trim(), h('br', null)];
    case 'hr':
      return <hr />;
    case 'code': {
      const [text, label] = [unseal(token.text), unseal(token.lang ?? '')];
      if (label === 'math' && !isGrowing) return <Maths source={text} tex={text} isDisplayed />;
      return <Code text={text} language={label.split(/\s/)[0]} title={label} isGrowing={isGrowing} />;
    }
    case 'codespan':
      return <code dir="auto">{unseal(token.text)}</code>;
    case 'list':
      return h(token.ordered ? 'ol' : 'ul', { dir: directionOf(token.raw) }, blocksOf(token.items, isGrowing));
    case 'list_item':
      return <li value={numberOf(token)}>{nodesOf(token.tokens, isGrowing)}</li>;
    case 'checkbox':
      return <input type="checkbox" checked={token.checked} disabled aria-label="Done" />;
    case 'table':
      return <Table {...token} />;
    case 'link':
      // Such as `handlers[name](event)`, or the address of a file.
      if (!safeUrl(unseal(token.href))) return unseal(token.raw);
      return <Link href={unseal(token.href)}>{token.autolink ? unseal(token.text) : nodesOf(token.tokens)}</Link>;
    case 'image':
      return <Picture url={unseal(token.href)} alt={unseal(token.text)} />;
    case 'html':
      // Models break lines in table cells this way.
      if (/^<br\s*\/?>$/i.test(token.raw)) return <br />;
      return token.block ? <p class="verbatim">{unseal(token.raw).trimEnd()}</p> : unseal(token.raw);
    case 'text':
      return token.tokens ? <Line {...token} tokens={token.tokens} /> : piecesOf(token.raw).map(pieceOf);
    default:
      return unseal(token.text);
  }
}

/** An item or a cell may be in another language than its list or table. */
const Line = ({ text, tokens }: { text: string; tokens: Token[] }) => (
  <span dir={directionOf(text)}>{nodesOf(tokens)}</span>
);

function pieceOf(text: string, at: number): ComponentChildren {
  if (at % 2 === 0) return withoutEntities(text);
  const formula = parseFormula(text);
  if (formula) return <Maths source={text} {...formula} />;
  return text.includes('\n') ? <span class="verbatim">{text}</span> : text;
}

/** An item keeps the number that it was given, unless that is the 1 that may stand for every number. */
function numberOf({ raw }: Tokens.ListItem): number | undefined {
  const number = Number.parseInt(raw, 10);
  return number === 1 || !/^\s*\d/.test(raw) ? undefined : number;
}

const widthOf = ({ length }: string) => (length > 24 ? 'wordy' : length > 14 ? 'short' : 'brief');

function Table({ header, rows, raw }: Tokens.Table) {
  const cells = (tag: 'th' | 'td', row: Tokens.TableCell[]) =>
    row.map(({ align, text, tokens }) =>
      h(tag, { class: `${align ?? ''} ${widthOf(unseal(text))}` }, <Line text={text} tokens={tokens} />),
    );
  return (
    <div class="table" dir={directionOf(raw)}>
      <table>
        <thead>
          <tr>{cells('th', header)}</tr>
        </thead>
        <tbody>
          {rows.map((row, at) => (
            <tr key={at}>{cells('td', row)}</tr>
          ))}
        </tbody>
      </table>
    </div>
  );
}

/** The browser has the table of entities. It is shown one at a time, in a document that is never displayed. */
const withoutEntities = (text: string) =>
  text.replace(/&#?\w{1,32};/g, (entity) => {
    const read = new DOMParser().parseFromString(`<p>${entity}`, 'text/html').body.textContent;
    // Of `&notes;` it would read the `&not`.
    return read && !/.;$/.test(read) ? read : entity;
  });
