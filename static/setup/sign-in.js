// Signing in to OpenRouter or an MCP server, in a second window. The secrets of an attempt live only in this
// page's memory, so a link that someone else made has no attempt to finish.

import { call } from "../runtime/bridge.js";

export const RETURN_PAGE = new URL("signed-in.html", import.meta.url);

/** The return page reports on a channel, which reaches only its own origin. */
export const canSignIn = RETURN_PAGE.origin === location.origin;

/** Make it during the click, before the address is known: a browser blocks a window that opens later. */
export class SignInWindow {
  #popup = window.open("", "_blank", "popup,width=560,height=760");

  constructor() {
    if (!this.#popup) return;
    this.#popup.opener = null;
    this.#popup.document.body.textContent = "Preparing the sign-in…";
  }

  get isBlocked() {
    return this.#popup === null;
  }

  /**
   * Shows `url`, and waits for any window to come back with `state`. Whether this one was closed cannot be
   * told, since a site that isolates itself makes it look so at once.
   *
   * @param {string} url
   * @param {string} state
   * @param {AbortSignal} [signal]
   * @returns {Promise<string>} The query that it came back with.
   */
  visit(url, state, signal) {
    const channel = new BroadcastChannel(`tabloop-sign-in-${state}`);
    if (this.#popup && !this.#popup.closed) this.#popup.location.href = url;
    return new Promise((resolve, reject) => {
      channel.addEventListener("message", ({ data }) => resolve(data));
      signal?.addEventListener("abort", () => reject(signal.reason));
    }).finally(() => channel.close());
  }

  /** A browser may refuse, once the window shows another site. */
  close() {
    this.#popup?.close();
  }
}

/** With OpenRouter. @returns {Promise<string>} The new key. */
export async function signIn() {
  const popup = new SignInWindow();
  if (popup.isBlocked)
    throw new Error("The browser blocked the sign-in window. Allow pop-ups here, or paste a key.");
  try {
    const { url, state, verifier } = await call("setup.begin_sign_in", { return_page: RETURN_PAGE.href });
    const code = new URLSearchParams(await popup.visit(url, state)).get("code");
    return await call("setup.end_sign_in", { code, verifier });
  } finally {
    popup.close();
  }
}
