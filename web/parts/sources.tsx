import { Link } from '../markdown/outside.tsx';

export function Sources({ sources }: { sources: { title?: string; url?: string; file_id?: string }[] }) {
  const distinct = new Map(sources.map((source) => [source.url ?? source.file_id ?? source.title, source]));
  return (
    <ol class="sources" aria-label="Sources">
      {[...distinct].map(([key, { title, url = '' }]) => (
        <li key={key}>
          <Link href={url}>{title ?? key}</Link>
        </li>
      ))}
    </ol>
  );
}
