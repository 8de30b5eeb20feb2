import type { MessageLink } from '../store/conversation-store.ts';

/** The shape of a conversation: which message follows which. */
export class Tree {
  private readonly byId = new Map<string, MessageLink>();
  private readonly children = new Map<string | null, string[]>();

  constructor(links: MessageLink[]) {
    for (const link of links) {
      this.byId.set(link.id, link);
      const siblings = this.children.get(link.parent_id);
      if (siblings) siblings.push(link.id);
      else this.children.set(link.parent_id, [link.id]);
    }
  }

  has(id: string): boolean {
    return this.byId.has(id);
  }

  /** The message itself among them, oldest first. */
  siblingsOf({ parent_id }: MessageLink): string[] {
    return this.children.get(parent_id) ?? [];
  }

  /** Where a branch through this message ends, taking the newest way at each fork. */
  leafBelow(id: string): string {
    let leaf = id;
    for (let next: string | undefined = id; next; next = this.children.get(next)?.at(-1)) leaf = next;
    return leaf;
  }

  /** From the root down to this message. */
  branchTo(id: string | null): MessageLink[] {
    const branch: MessageLink[] = [];
    for (let link = this.byId.get(id ?? ''); link; link = this.byId.get(link.parent_id ?? '')) branch.push(link);
    return branch.reverse();
  }
}
