import type { MarkedToken, Token, Tokens } from 'marked';
import { type ComponentChildren, h } from 'preact';
import { memo } from 'preact/compat';
import { useErrorBoundary, useMemo } from 'preact/hooks';
import { GrowingBlocks, groupsOf, lex } from './blocks.ts';
import { Code } from './code.tsx';
import { Link, Picture } from './outside.tsx';

/** Tokens become nodes, and no string is ever parsed as HTML: markup in the text is shown as text. */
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
    case 'def':
      return null;
    case 'paragraph':
      return <p>{nodesOf(token.tokens)}</p>;
    case 'heading':
      // The page's own title is the only h1.
      return h(`h${Math.min(token.depth + 1, 6)}`, null, nodesOf(token.tokens));
    case 'blockquote':
    case 'strong':
    case 'em':
    case 'del':
      return h(token.type, null, nodesOf(token.tokens, isGrowing));
    case 'br':
    case 'hr':
      return h(token.type, null);
    case 'code':
      return <Code text={token.text} language={token.lang?.split(/\s/)[0]} isGrowing={isGrowing} />;
    case 'codespan':
      return <code>{token.text}</code>;
    case 'list': {
      const items = blocksOf(token.items, isGrowing);
      return token.ordered ? <ol start={Number(token.start)}>{items}</ol> : <ul>{items}</ul>;
    }
    case 'list_item':
      return <li>{nodesOf(token.tokens, isGrowing)}</li>;
    case 'checkbox':
      return <input type="checkbox" checked={token.checked} disabled aria-label="Done" />;
    case 'table':
      return <Table {...token} />;
    case 'link':
      return <Link href={token.href}>{token.autolink ? token.text : nodesOf(token.tokens)}</Link>;
    case 'image':
      return <Picture url={token.href} alt={token.text} />;
    case 'html':
      // Models break lines in table cells this way.
      if (/^<br\s*\/?>$/i.test(token.raw)) return <br />;
      return token.block ? <p class="verbatim">{token.raw.trimEnd()}</p> : token.raw;
    case 'text':
      return token.tokens ? nodesOf(token.tokens) : withoutEntities(token.raw);
    default:
      return token.text;
  }
}

function Table({ header, rows }: Tokens.Table) {
  const cells = (tag: 'th' | 'td', row: Tokens.TableCell[]) =>
    row.map(({ align, tokens }) => h(tag, { class: align ?? undefined }, nodesOf(tokens)));
  return (
    <div class="table">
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
  text.replace(
    /&#?\w{1,32};/g,
    (entity) => new DOMParser().parseFromString(`<p>${entity}`, 'text/html').body.textContent ?? entity,
  );
