import { savePreferences } from "../run/preferences.js";
import { settings } from "../runtime/settings.js";
import { iconButton, openDialog } from "../ui/controls.js";
import { h } from "../ui/dom.js";
import { notifies } from "./attention.js";

/** The switch for notifications. Nothing else asks for permission to show them. */
export function bell() {
  const element = iconButton("bell", "Notify me when a run needs me", async () => {
    const wanted = !notifies();
    const permission = wanted && (await Notification.requestPermission());
    savePreferences({ notify: wanted });
    if (permission !== "denied") return;
    const text = "Allow them for this site in the browser's settings, then press the bell again.";
    openDialog(document.body, "The browser blocks notifications", h("p", {}, text));
  });
  const draw = () => Object.assign(element, { ariaPressed: String(notifies()) });
  settings.addEventListener("change", draw);
  addEventListener("focus", draw);
  return Object.assign(draw(), { hidden: !window.Notification });
}
