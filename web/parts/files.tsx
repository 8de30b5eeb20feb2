import type { FileInfo } from '../../client/index.ts';
import { Picture } from '../markdown/outside.tsx';
import { useAction, type Work } from '../state/action.ts';
import { download, downloadDataUrl, sizeOf, useStoredFile } from '../state/files.ts';
import type { Content } from '../state/turn.ts';
import { Icon, type IconName } from './icon.tsx';

type Part = Exclude<Exclude<Content, string>[number], { type: 'text' }>;

/** The files of a message. */
export const MessageFiles = ({ parts }: { parts: Part[] }) =>
  parts.length > 0 && (
    <div class="files">
      {parts.map((part, at) => {
        if (part.type === 'image_url') return <Picture key={at} url={part.image_url.url} alt="Attachment" />;
        const { file_id: id, file_data: url, filename } = part.file;
        const name = filename ?? 'File';
        if (id) return <Upload key={id} id={id} name={name} />;
        return (
          <FileButton
            key={at}
            name={name}
            does={url?.startsWith('data:') ? () => downloadDataUrl(url, name) : undefined}
          />
        );
      })}
    </div>
  );

/** The files that a tool has made. */
export const ToolFiles = ({ files }: { files: FileInfo[] }) => (
  <div class="tool-part files">
    {files.map(({ id, name }) => (
      <Upload key={id} id={id} name={name} />
    ))}
  </div>
);

function Upload({ id, name: given }: { id: string; name: string }) {
  const { info, picture, problem } = useStoredFile(id);
  const name = info?.name ?? given;
  const note = problem ?? (info && sizeOf(info.size));
  return <FileButton name={name} note={note} picture={picture} does={() => download(id, name)} />;
}

function FileButton({ name, note, picture, does }: { name: string; note?: string; picture?: string; does?: Work }) {
  const label = `Download ${name}`;
  const action = useAction();
  return (
    <button
      class={picture ? 'photo' : 'file'}
      aria-label={label}
      title={label}
      disabled={!does}
      {...action.button(() => does?.())}
    >
      {picture ? <img class="picture" src={picture} alt={name} /> : <FileLabel icon="file" name={name} note={note} />}
    </button>
  );
}

export const FileLabel = ({ icon, name, note }: { icon: IconName; name: string; note?: string }) => (
  <>
    <Icon name={icon} />
    <span>
      <bdi>{name}</bdi>
      <small>{note}</small>
    </span>
  </>
);
