/**
 * When the control that has the focus is removed or disabled, a browser drops the focus, and the next Tab starts from
 * the top. Here it goes to the nearest part around it that is left, where a stray Enter sets off nothing.
 */
export function keepFocus(): void {
  let path: EventTarget[] = [];
  addEventListener('focusin', (event) => {
    path = event.composedPath();
  });
  // A user who clicks on plain text has given the focus up.
  addEventListener('pointerdown', ({ target }) => {
    if (!(path[0] instanceof Node && target instanceof Node && path[0].contains(target))) path = [];
  });
  const isUsable = (node: unknown): node is HTMLElement =>
    node instanceof HTMLElement && node.isConnected && !node.matches(':disabled');
  const mend = () => {
    const [last] = path;
    if (!last || isUsable(last) || ![last, document.body].includes(document.activeElement ?? last)) return;
    const around = path.find(isUsable);
    if (!around || around === document.body) return;
    if (!around.hasAttribute('tabindex')) around.tabIndex = -1;
    around.focus({ preventScroll: true });
  };
  new MutationObserver(mend).observe(document.body, { subtree: true, childList: true, attributeFilter: ['disabled'] });
}
