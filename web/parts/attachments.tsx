import { useRef } from 'preact/hooks';
import { type Attachment, attach, detach, problemWith } from '../state/draft.ts';
import { sizeOf, useStoredFile } from '../state/files.ts';
import { IconButton } from './buttons.tsx';
import { FileLabel } from './files.tsx';

/** The files of the message that is being written. */
export const Attachments = ({ files }: { files: Attachment[] }) =>
  files.length > 0 && (
    <ul class="attachments" aria-label="Attached files">
      {files.map((file) => (
        <Attached key={file.key} file={file} />
      ))}
    </ul>
  );

function Attached({ file }: { file: Attachment }) {
  const { info, picture, problem = problemWith(file) } = useStoredFile(file.id);
  const icon = problem ? 'warning' : file.id ? 'file' : 'spinner';
  const note = problem ?? (file.id ? info && sizeOf(info.size) : 'Uploading…');
  return (
    <li aria-busy={icon === 'spinner'}>
      {picture ? (
        <img src={picture} alt={file.name} title={file.name} />
      ) : (
        <div class={problem ? 'file bad' : 'file'} role={problem ? 'alert' : undefined}>
          <FileLabel icon={icon} name={file.name} note={note} />
        </div>
      )}
      <IconButton icon="close" label={`Remove ${file.name}`} onClick={() => detach(file)} />
    </li>
  );
}

export function AttachButton() {
  const picker = useRef<HTMLInputElement>(null);
  return (
    <>
      <input
        ref={picker}
        type="file"
        multiple
        hidden
        onInput={({ currentTarget: input }) => {
          attach(input.files ?? []);
          input.value = '';
        }}
      />
      <IconButton icon="clip" label="Attach files" onClick={() => picker.current?.click()} />
    </>
  );
}
