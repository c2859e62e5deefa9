// OpenRouter's sign-in, in a second window. The secrets of an attempt live only in this page's memory,
// so a link that someone else made has no attempt to finish.

import { call } from "../runtime/bridge.js";

const RETURN_PAGE = new URL("signed-in.html", import.meta.url);

/** The return page reports on a channel, which reaches only its own origin. */
export const canSignIn = RETURN_PAGE.origin === location.origin;

/** @returns {Promise<string>} The new key. */
export async function signIn() {
  const { url, state, verifier } = await call("setup.begin_sign_in", { return_page: RETURN_PAGE.href });
  const popup = window.open("", "_blank", "popup,width=560,height=760");
  if (!popup) throw new Error("The browser blocked the sign-in window. Allow pop-ups here, or paste a key.");
  popup.opener = null;
  popup.location.href = url;
  const channel = new BroadcastChannel(`tabloop-sign-in-${state}`);
  const { data: code } = await new Promise((resolve) => channel.addEventListener("message", resolve));
  channel.close();
  return call("setup.end_sign_in", { code, verifier });
}
