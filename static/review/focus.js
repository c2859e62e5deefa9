// Keeps the user's place while the panel is drawn around them.

const HOLD_MILLISECONDS = 5000;

/** Ends the latest `holdInView`. @type {(() => void) | undefined} */
let release;

/**
 * An element that is moved loses the focus. This gives it back, so that typing goes on.
 *
 * @param {Element} near Any element under the same root.
 * @param {() => void} move
 */
export function keepingFocus(near, move) {
  const root = /** @type {ShadowRoot} */ (near.getRootNode());
  const focused = root.activeElement;
  move();
  if (focused instanceof HTMLElement && focused.isConnected && root.activeElement !== focused)
    focused.focus();
}

/**
 * Scrolls to an element, and stays with it while the files around it are drawn, until the user does anything.
 *
 * @param {Element} element
 * @param {ScrollLogicalPosition} block
 */
export function holdInView(element, block) {
  const scroll = () => element.scrollIntoView({ block });
  const [observer, held] = [new ResizeObserver(scroll), new AbortController()];
  release?.();
  release = () => {
    observer.disconnect();
    held.abort();
    clearTimeout(timer);
  };
  const timer = setTimeout(release, HOLD_MILLISECONDS);
  for (const type of ["wheel", "pointerdown", "keydown"])
    addEventListener(type, release, { capture: true, passive: true, signal: held.signal });
  observer.observe(element.closest(".files") ?? element);
  scroll();
}
