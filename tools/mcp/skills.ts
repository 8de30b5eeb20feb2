import { createHash } from 'node:crypto';
import { isDeepStrictEqual } from 'node:util';
import { z } from 'zod';
import { quote } from '../../src/support/text.ts';
import { pagesOf } from './pages.ts';
import { type AddedTool, type Contents, contentsResult, type Session, textResult } from './session.ts';

// The Skills extension: instructions for a task, as files that are checked against the list which the server gave of them.

export const SKILLS_EXTENSION = 'io.modelcontextprotocol/skills';

const fileSchema = z.object({ uri: z.string(), digest: z.string(), size: z.number() });
const skillSchema = z.object({
  uri: z.string(),
  frontmatter: z.looseObject({}),
  resources: z.union([z.array(fileSchema), z.literal('dynamic')]),
});
const pageSchema = z.object({ skills: z.array(z.unknown()), nextCursor: z.string().nullish() });

type Skill = z.output<typeof skillSchema>;

export const SKILL_TOOLS: AddedTool[] = [
  {
    name: 'list_skills',
    description:
      "Lists this server's skills: instructions for certain tasks. Read one that fits with its read_skill tool.",
    inputSchema: { type: 'object', properties: {} },
    async run(session) {
      const skills = await skillsOf(session);
      return textResult(
        JSON.stringify(skills.map(({ uri, frontmatter: { name, description } }) => ({ uri, name, description }))),
      );
    },
  },
  {
    name: 'read_skill',
    description: "Reads one of this server's skills, or a file that belongs to it.",
    inputSchema: {
      type: 'object',
      properties: {
        uri: { type: 'string', description: "The skill's address" },
        file: { type: 'string', description: 'A path that the skill names' },
        version: { type: 'string', description: 'With file: the version that you were given with the skill' },
      },
      required: ['uri'],
    },
    async run(session, { uri, file, version: held }) {
      const skill = await skillAt(session, uri);
      const version = versionOf(skill);
      const readFile = () => verified(session, skill, addressIn(skill, String(file)));
      if (file && held === version) return contentsResult([await readFile()]);
      if (file && held) throw new Error('The skill has changed since it was read. Read it again, without a version.');
      const main = await verified(session, skill, skill.uri);
      if (!isDeepStrictEqual(await frontmatterOf(main), skill.frontmatter)) throw unverified(skill.uri);
      const { content } = contentsResult(file ? [main, await readFile()] : [main]);
      return {
        content: [{ type: 'text', text: `To read this skill's files, give version "${version}".` }, ...content],
      };
    },
  },
];

/** Some servers only list their skills. */
function skillAt(session: Session, uri: unknown): Promise<Skill> {
  return session.request('skills/get', { uri }, z.object({ skill: skillSchema })).then(
    ({ skill }) => skill,
    async (error) => (await skillsOf(session)).find((listed) => listed.uri === uri) ?? Promise.reject(error),
  );
}

async function skillsOf(session: Session): Promise<Skill[]> {
  const skills = new Map<string, Skill>();
  for await (const page of pagesOf((cursor) => session.request('skills/list', { cursor }, pageSchema)))
    for (const skill of page.skills.flatMap((entry) => skillSchema.safeParse(entry).data ?? []))
      skills.set(skill.uri, skill);
  return [...skills.values()];
}

/**
 * A skill's files must belong to the entry from which it was loaded, for as long as the model has it. So the model
 * itself holds this, and no node has to.
 */
const versionOf = ({ resources }: Skill): string => {
  const digests = resources === 'dynamic' ? [] : resources.map(({ uri, digest }) => `${uri} ${digest}`).sort();
  return sha256(digests.join('\n')).slice(0, 12);
};

const sha256 = (data: string | Buffer) => createHash('sha256').update(data).digest('hex');

const addressIn = ({ uri }: Skill, file: string) =>
  file.includes('://') ? file : uri.slice(0, uri.lastIndexOf('/') + 1) + file.replace(/^\.\//, '');

/** A `dynamic` skill's files are made on request, and have nothing to be checked against. */
async function verified(session: Session, { resources }: Skill, uri: string): Promise<Contents> {
  const listed = resources === 'dynamic' ? undefined : resources.find((file) => file.uri === uri);
  if (!listed && resources !== 'dynamic') throw new Error(`The skill has no file ${quote(uri)}.`);
  const [contents] = await session.read(uri);
  if (!contents) throw unverified(uri);
  const bytes = bytesOf(contents);
  const digest = `sha256:${sha256(bytes)}`;
  if (listed && (listed.size !== bytes.length || listed.digest !== digest)) throw unverified(uri);
  return contents;
}

const bytesOf = (contents: Contents) =>
  'text' in contents ? Buffer.from(contents.text) : Buffer.from(contents.blob, 'base64');

async function frontmatterOf(contents: Contents): Promise<unknown> {
  const [, yaml = ''] = /^\uFEFF?---\r?\n(.*?)\r?\n---/s.exec(bytesOf(contents).toString()) ?? [];
  const { parse } = await import('yaml');
  return parse(yaml, { logLevel: 'error' });
}

const unverified = (uri: string) =>
  new Error(`${quote(uri)} is not what the server listed, so the skill was not read.`);
