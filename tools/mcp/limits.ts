/** One message from a server, on any transport. */
export const MAX_MESSAGE_BYTES = 16 * 1024 * 1024;
export const TOO_LARGE = `it sent a message of more than ${MAX_MESSAGE_BYTES / 1024 / 1024} MB`;

export const MAX_TOOLS = 5000;
export const MAX_LIST_PAGES = 100;

/** `npx` may have to download the server first. */
export const CHILD_START_TIMEOUT_MS = 120_000;
/** For a remote handshake, and for a page of the list of tools. */
export const ANSWER_TIMEOUT_MS = 20_000;

export const CHECK_INTERVAL_MS = 30_000;
export const MIN_RETRY_MS = 250;
export const MAX_RETRY_MS = 30_000;

export const OWNER_IDLE_MS = 300_000;
export const MAX_OWNER_CONNECTIONS = 100;

/** Of each server, for calls that ask questions while others are under way. */
export const MAX_EXTRA_CONNECTIONS = 20;
export const MAX_INSTRUCTION_CHARS = 8000;
/** How old an owner's list of tools may be before it is made again, behind a run that uses the old one. */
export const OWNER_LIST_MS = 300_000;
/** How long a run waits for a list that is missing, or that the server says has changed. */
export const OWNER_LIST_WAIT_MS = 5000;
