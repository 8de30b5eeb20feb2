/** What `useChat` is, without React. `ai` is the package, in any version. */
export function uiChat(ai, { url, headers }, { body, messages = [], ...options } = {}) {
  const state = {
    status: 'ready',
    messages,
    snapshot: structuredClone,
    pushMessage: (message) => state.replaceMessage(state.messages.length, message),
    replaceMessage(at, message) {
      state.messages = state.messages.toSpliced(at, 1, structuredClone(message));
    },
  };
  return new ai.AbstractChat({
    state,
    transport: new ai.DefaultChatTransport({ api: `${url}/ai-sdk/chat`, headers, body }),
    sendAutomaticallyWhen: (chat) =>
      ai.lastAssistantMessageIsCompleteWithToolCalls(chat) ||
      ai.lastAssistantMessageIsCompleteWithApprovalResponses(chat),
    ...options,
  });
}
