// How repositories are told apart in the settings: by server, owner and name.

/** @import { RepositoryConfig } from './settings.js' */

export const TOKENS = "tabloop-token ";

/** On any branch. @param {RepositoryConfig | null} one @param {RepositoryConfig | null} other */
export function sameRepository(one, other) {
  const [a, b] = [one, other].map((place) => place?.repo && `${tokenSetting(place)} ${nameOf(place)[1]}`);
  return (a || "") === (b || "");
}

/** The name of the setting that keeps the token for the owner of `place`. @param {RepositoryConfig} place */
export function tokenSetting(place) {
  return `${TOKENS}${serverOf(place)} ${nameOf(place)[0]}`;
}

/** @param {RepositoryConfig} place */
export function serverOf({ api_url }) {
  return String(api_url || "https://api.github.com").replace(/(\/api\/v1)?\/*$/, "");
}

/** Owner and name, in lower case. A program may give both in `repo`, even as a URL. @param {RepositoryConfig} place */
export function nameOf({ owner, repo }) {
  const path = String(repo ?? "").replace(/^.*?:(\/\/[^/]*\/)?|\.git$/g, "");
  return (path.includes("/") ? path : `${owner ?? ""}/${path}`).toLowerCase().split("/");
}

/** @param {RepositoryConfig | null} config */
export function withoutToken(config) {
  return { ...config, auth: undefined };
}
