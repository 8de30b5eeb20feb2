import { z } from 'zod';
import { WEBHOOK_TYPES, type WebhookType } from '../../src/protocol/webhooks.ts';
import { deliveryFault, unquoted } from '../../src/support/as-delivered.ts';
import { hashOf } from '../../src/support/json.ts';

export interface WebhookConfig {
  url: string | undefined;
  /** `whsec_` and base64. With a list, each one signs. */
  secret: string | undefined | (string | undefined)[];
  /** The default is both. */
  events?: WebhookType[];
  /** What the outbox, the log and the metrics call the receiver. With it, waiting webhooks follow a change of `url`. */
  name?: string;
}

const BASE64 = /^([A-Za-z\d+/]{4})*([A-Za-z\d+/]{2}(==)?|[A-Za-z\d+/]{3}=?)?$/;
const HOW = 'Make one with: echo "whsec_$(openssl rand -base64 32)"';

/** As the verifiers read it: with or without its prefix. `openssl` breaks a long one into lines. */
const secretSchema = z.string().transform((given, context) => {
  const key = unquoted(given)
    .replace(/^whsec_/, '')
    .replace(/\s*\n\s*/g, '');
  const fault =
    deliveryFault(given) ?? (key && BASE64.test(key) ? undefined : `must be whsec_ and then base64. ${HOW}`);
  if (fault) context.addIssue(fault);
  return Buffer.from(key, 'base64').toString('base64');
});

const receiverSchema = z
  .strictObject({
    url: z
      .string()
      .transform(unquoted)
      .pipe(z.url({ protocol: /^https?$/, error: 'must be an http:// or https:// address' })),
    // A variable for the old secret is unset once the receivers have the new one.
    secret: z.preprocess(
      (given) => [given].flat().filter((each) => each !== undefined && each !== ''),
      z.array(secretSchema).min(1, `is missing. ${HOW}`),
    ),
    events: z
      .array(z.enum(WEBHOOK_TYPES))
      .min(1)
      .default([...WEBHOOK_TYPES]),
    name: z
      .string()
      .regex(/^[\w.-]{1,64}$/, 'may have 64 letters, digits, dots, dashes and underscores')
      .optional(),
  })
  .transform(({ name, ...receiver }) => ({ ...receiver, name: name ?? nameOf(new URL(receiver.url)) }));

/** The rest of an address may hold a secret. */
const nameOf = ({ host, href }: URL) => `${host}#${hashOf(href).slice(0, 8)}`;

export type CheckedWebhook = z.output<typeof receiverSchema>;

export const webhooksSchema = z
  .array(receiverSchema)
  .refine(
    (receivers) => new Set(receivers.map(({ name }) => name)).size === receivers.length,
    'two have the same name, or the same url and no name',
  );
