export { StepstreamError } from '../client/errors.ts';
export type { SignedIn } from '../routes/authenticate.ts';
export type { HookEvent, Hooks } from '../src/hooks/hooks.ts';
export {
  type ModelOutcome,
  type ModelRequest,
  type ModelSink,
  type Provider,
  ProviderError,
} from '../src/model/provider.ts';
export type { AgentConfig } from '../src/policy/agents.ts';
export type { ChatRequestInput as ChatRequest } from '../src/protocol/chat-request.ts';
export type { Connection } from '../src/protocol/connections.ts';
export type { Done, Pending, RunEvent, Source, Step, StepDelta, Usage } from '../src/protocol/events.ts';
export type { FileInfo } from '../src/protocol/files.ts';
export type { Message } from '../src/protocol/messages.ts';
export type { Conversation, RunListing, RunRecord, StoredMessage } from '../src/protocol/resources.ts';
export type { WebhookEvent } from '../src/protocol/webhooks.ts';
export { ConfigError } from '../src/support/errors.ts';
export {
  type AbortCode,
  type CallInfo,
  OutcomeUnknown,
  type RunInfo,
  type ToolContext,
  type ToolFile,
  type ToolPolicy,
} from '../src/tools/tool.ts';
export { toolResult } from '../src/tools/tool-result.ts';
export { defineTool, type ToolDefinition } from '../tools/function-tool.ts';
export { type Config, defineConfig } from './config.ts';
export type { CallOptions } from './engine/calls.ts';
export { createEngine } from './engine/index.ts';
export type { Engine, RunStream } from './engine/types.ts';
export { createServer, type Server } from './server.ts';
export type { Options } from './setup.ts';
