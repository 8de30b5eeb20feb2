import { z } from 'zod';
import { pagesOf } from './pages.ts';
import { type AddedTool, contentsResult, type Session, textResult } from './session.ts';

const about = { name: z.string().nullish(), description: z.string().nullish(), mimeType: z.string().nullish() };
const nextCursor = z.string().nullish();
const resourcesPage = z.object({ resources: z.array(z.object({ uri: z.string(), ...about })), nextCursor });
const templatesPage = z.object({
  resourceTemplates: z.array(z.object({ uriTemplate: z.string(), ...about })),
  nextCursor,
});

/** Before the server's own cursor, which may be empty, where a model's empty string means none. */
const CURSOR_LEAD = 'at:';

export const RESOURCE_TOOLS: AddedTool[] = [
  {
    name: 'list_resources',
    description:
      'Lists the documents and data that this server holds, and templates for the addresses of more. Read one with its read_resource tool.',
    inputSchema: {
      type: 'object',
      properties: { cursor: { type: 'string', description: 'The next_cursor of the page before' } },
    },
    async run(session, args) {
      const cursor = args.cursor ? String(args.cursor).replace(CURSOR_LEAD, '') : undefined;
      const page = await session.request('resources/list', { cursor }, resourcesPage);
      const templates = cursor === undefined ? await templatesOf(session) : [];
      const hasMore = page.nextCursor != null && page.nextCursor !== cursor;
      // First what a cut must not lose.
      return textResult(
        JSON.stringify({
          next_cursor: hasMore ? CURSOR_LEAD + page.nextCursor : undefined,
          templates: templates.length > 0 ? templates : undefined,
          resources: page.resources,
        }),
      );
    },
  },
  {
    name: 'read_resource',
    description:
      "Reads one of this server's resources: one from its list or a template, or a link in a result of its tools.",
    inputSchema: { type: 'object', properties: { uri: { type: 'string' } }, required: ['uri'] },
    run: async (session, { uri }) => contentsResult(await session.read(String(uri))),
  },
];

/** Many servers that have resources do not know this method. */
async function templatesOf(session: Session): Promise<object[]> {
  const templates = new Map<string, object>();
  const read = (cursor?: string) =>
    session.request('resources/templates/list', { cursor }, templatesPage).catch(() => undefined);
  for await (const page of pagesOf(read)) {
    for (const template of page.resourceTemplates) templates.set(template.uriTemplate, template);
  }
  return [...templates.values()];
}
