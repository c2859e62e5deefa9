// Tells the viewer what the page prints, what goes wrong in it, and which hosts it asks for in vain.

import { ORIGIN, viewer } from "./outside.js";

/** @typedef {"log" | "warning" | "error"} Level */

/** @type {Record<string, Level>} */
const LEVELS = { log: "log", info: "log", debug: "log", table: "log", warn: "warning", error: "error" };
const MAX_SENT = 500;
const STACK_LINES = 4;

/** What each blob's address stands for. @type {Map<string, string>} */
export const addresses = new Map();
const sent = { log: 0, warning: 0, error: 0 };

/**
 * @param {Level} level
 * @param {string} text
 */
export function say(level, text) {
  if (++sent[level] > MAX_SENT) return;
  const named = text.replace(/blob:null\/[\w-]+/g, (url) => addresses.get(url) ?? url);
  viewer.send("message", { level, text: named.replaceAll(`${ORIGIN}/`, "") });
}

export function captureConsole() {
  for (const [name, level] of Object.entries(LEVELS)) {
    Reflect.set(console, name, (/** @type {unknown[]} */ ...values) => say(level, format(values)));
  }
  console.assert = (holds, ...values) => holds || say("error", `Assertion failed: ${format(values)}`);
  // A sandboxed frame has no dialogs. The answers are those that let a page go on.
  window.alert = (text) => say("log", `alert: ${text}`);
  window.confirm = (text) => {
    say("log", `confirm, answered with yes: ${text}`);
    return true;
  };
  window.prompt = (text, answer = "") => {
    say("log", `prompt, answered with "${answer}": ${text}`);
    return answer;
  };
}

/** Listeners do not outlast `document.open`, so this comes after it. */
export function reportFailures() {
  addEventListener("error", ({ error, message, filename, lineno }) => {
    const text = error === undefined || error === null ? message : describe(error);
    const isPlaced = text.includes("\n    at ") || !addresses.has(filename);
    say("error", isPlaced ? text : `${text}\n    at ${filename}:${lineno}`);
  });
  addEventListener("unhandledrejection", ({ reason }) =>
    say("error", `Unhandled rejection: ${describe(reason)}`),
  );
  addEventListener("securitypolicyviolation", ({ blockedURI, effectiveDirective }) => {
    const origin = URL.parse(blockedURI)?.origin ?? "";
    const mayBeAllowed = /^(script|style|font|img|media|connect|default)-src/.test(effectiveDirective);
    if (mayBeAllowed && origin !== ORIGIN) viewer.send("refused", origin);
  });
}

/** A value as a console shows it. @param {unknown} value @returns {string} */
export function describe(value) {
  if (value instanceof Error) return describeError(value);
  if (value instanceof Element) return value.outerHTML.slice(0, 300);
  if (typeof value !== "object" || value === null) return String(value);
  /** @type {(key: string, part: any) => unknown} */
  const plain = (_, part) => {
    if (part instanceof Error || part instanceof Element || typeof part === "bigint") return describe(part);
    return part instanceof Map || part instanceof Set || part instanceof NodeList ? [...part] : part;
  };
  try {
    return JSON.stringify(value, plain) ?? "undefined";
  } catch {
    return Object.prototype.toString.call(value);
  }
}

/** With the first places in the page's own files, in one form for every browser. @param {Error} error */
function describeError(error) {
  const places = `${error.stack}`.split("\n").flatMap((line) => {
    const [, file, number] = line.match(/(?:^\s+at |@).*?((?:https?:|blob:)[^\s()]+?):(\d+):\d+\)?$/) ?? [];
    return file && (!file.startsWith("blob:") || addresses.has(file)) ? `\n    at ${file}:${number}` : [];
  });
  return `${error.name}: ${error.message}${places.slice(0, STACK_LINES).join("")}`;
}

/** @param {unknown[]} values */
function format([...values]) {
  if (typeof values[0] === "string") {
    const next = (/** @type {string} */ mark) => {
      if (values.length < 2) return mark;
      const [value] = values.splice(1, 1);
      return mark === "%c" ? "" : describe(value);
    };
    values[0] = values[0].replace(/%[sdifoOc]/g, next);
  }
  return values.map(describe).join(" ");
}
