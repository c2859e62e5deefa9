// The small controls that every screen is made of. Their looks are in styles/base.css.

import { h } from "./dom.js";
import { icon } from "./icons.js";

/** @import { Child } from './dom.js' */
/** @import { IconName } from './icons.js' */

/**
 * @param {string} label
 * @param {() => unknown} onclick
 * @param {{icon?: IconName, class?: string}} [looks] Classes: primary, quiet, danger, small.
 */
export function button(label, onclick, looks = {}) {
  const properties = { type: "button", class: looks.class, onclick: () => void onclick() };
  return h("button", properties, looks.icon && icon(looks.icon), label);
}

/**
 * Keeps a double click or a held Enter from pressing a button that has taken the first one's place, as
 * Resume takes Stop's, or the next question's Allow takes this one's.
 *
 * @param {EventTarget} root
 */
export function guardRepeatedPresses(root) {
  /** @type {EventTarget | undefined} */
  let first;
  /** @param {Event} event */
  const guard = (event) => {
    const pressed = event.composedPath().find((target) => target instanceof HTMLButtonElement);
    const repeated =
      event instanceof KeyboardEvent ? event.repeat && event.key === "Enter" : Object(event).detail > 1;
    if (!repeated) first = pressed;
    else if (pressed && pressed !== first) {
      event.preventDefault();
      event.stopPropagation();
    }
  };
  for (const type of ["click", "keydown"]) root.addEventListener(type, guard, { capture: true });
}

/**
 * @param {IconName} name
 * @param {string} label
 * @param {() => unknown} onclick
 */
export function iconButton(name, label, onclick) {
  const element = button("", onclick, { icon: name, class: "quiet icon-only" });
  return Object.assign(element, { title: label, ariaLabel: label });
}

/**
 * @param {string} label
 * @param {HTMLElement} control
 * @param {...Child} hint
 */
export function field(label, control, ...hint) {
  const below = hint.length > 0 && h("span", { class: "hint" }, hint);
  return h("label", { class: "field" }, h("span", {}, label), control, below);
}

/** @satisfies {Record<string, IconName>} */
const NOTE_ICONS = { info: "info", success: "done", warning: "alert", danger: "failed" };

/**
 * A boxed message.
 *
 * @param {keyof typeof NOTE_ICONS} tone
 * @param {...(Child | Child[])} children
 */
export function note(tone, ...children) {
  const body = h("div", { class: "grow" }, ...children);
  return h("div", { class: `note ${tone}` }, icon(NOTE_ICONS[tone]), body);
}

/**
 * A failure, which screen readers announce.
 *
 * @param {unknown} error
 */
export function errorNote(error) {
  return Object.assign(note("danger", error instanceof Error ? error.message : String(error)), {
    role: "alert",
  });
}

/**
 * Opens a modal dialog, which removes itself when it closes.
 *
 * @param {ParentNode} parent Where its styles come from: usually a component's root.
 * @param {string} title
 * @param {...(Child | Child[])} children
 */
export function openDialog(parent, title, ...children) {
  // As with Escape, a `cancel` listener may object.
  const cancel = () => dialog.dispatchEvent(new Event("cancel", { cancelable: true })) && dialog.close();
  const close = iconButton("close", "Close", cancel);
  const heading = h("div", { class: "row" }, h("h2", { class: "grow" }, title), close);
  /** @type {HTMLDialogElement} */
  const dialog = h("dialog", { ariaLabel: title }, h("div", { class: "stack" }, heading, ...children));
  dialog.addEventListener("close", () => dialog.remove());
  parent.append(dialog);
  dialog.showModal();
  return dialog;
}

/**
 * @param {HTMLDialogElement} dialog
 * @returns {Promise<string>} The value that it is closed with.
 */
export function whenClosed(dialog) {
  return new Promise((resolve) => dialog.addEventListener("close", () => resolve(dialog.returnValue)));
}

/**
 * Asks before something that cannot be taken back.
 *
 * @param {ParentNode} parent
 * @param {{title: string, text: string, action: string}} question
 * @returns {Promise<boolean>}
 */
export function confirmAction(parent, { title, text, action }) {
  const cancel = h("button", { autofocus: true }, "Cancel");
  const agree = h("button", { class: "danger", value: "yes" }, action);
  const form = h("form", { method: "dialog", class: "row" }, h("span", { class: "grow" }), cancel, agree);
  const dialog = openDialog(parent, title, h("p", {}, text), form);
  return whenClosed(dialog).then((value) => value === "yes");
}
