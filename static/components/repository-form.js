import { call } from "../runtime/bridge.js";
import { sameRepository, tokenSetting } from "../runtime/repository-names.js";
import {
  loadGitHubFSConfig,
  REPOSITORY,
  recentRepositories,
  settings,
  switchTo,
  WORKSPACE,
  writeSetting,
} from "../runtime/settings.js";
import { exactInput, form, keyInput, keyOwner, Picker, RememberChoice, serverName } from "../setup/fields.js";
import { Outcome } from "../setup/outcome.js";
import { Component } from "../ui/component.js";
import { button, field, note } from "../ui/controls.js";
import { fill, h, link } from "../ui/dom.js";

const SITES = {
  github: "GitHub",
  enterprise: "GitHub Enterprise",
  gitea: "Gitea or Forgejo",
  workspace: "This browser (no account)",
};

const TOKEN_PURPOSE =
  "It stays in this browser. Without one, a public repository can be read but not changed.";

/** Chooses, tests and saves the repository. With none saved, the app works in the browser workspace. */
export class RepositoryForm extends Component {
  #site = h(
    "select",
    { onchange: () => this.#describe() },
    Object.entries(SITES).map(([value, label]) => h("option", { value }, label)),
  );
  #server = exactInput({
    type: "url",
    placeholder: "https://git.example.com",
    oninput: () => this.#describe(),
  });
  #serverField = field("Server address", this.#server);
  #tokenOwner = keyOwner();
  #remember = new RememberChoice(REPOSITORY);
  #token = keyInput("token", {
    placeholder: "Paste a token",
    oninput: () => this.#remember.update(this.#token.value !== ""),
  });
  #tokenHint = h("p", { class: "hint" });
  #steps = h("ol", { class: "small" });
  #repository = new Picker("Repository");
  #branch = new Picker("Branch");
  #email = exactInput({ type: "email", placeholder: "Left blank, your account's" });
  #remote = h("div", { class: "stack" });
  #local = note(
    "info",
    "A small sample project, kept in this browser. Your repositories and their tokens stay saved.",
  );
  #test = button("Test connection", () => this.#outcome.of("Testing the connection…", () => this.#connect()));
  #outcome = new Outcome();
  #shownConfig = "";
  #offeredEmail = "";
  #saving = false;

  constructor() {
    super(import.meta.resolve("../setup/forms.css"));
    Object.assign(this.#repository.input, {
      placeholder: "owner/name, or its address",
      onfocus: () => this.#suggest(this.#repository, "repositories.names"),
      oninput: () => {
        // A branch of the last repository would hide the one that a pasted address names.
        this.#branch.input.value = "";
        this.#offerTokens();
      },
    });
    Object.assign(this.#branch.input, {
      placeholder: "The default branch",
      onfocus: () => this.#suggest(this.#branch, "repositories.branches"),
    });
    fill(
      this.#remote,
      this.#serverField,
      this.#tokenOwner,
      field("Token", this.#token),
      this.#remember.element,
      this.#tokenHint,
      h("details", {}, h("summary", { class: "small" }, "Make a token by hand"), this.#steps),
      h("div", { class: "pair" }, this.#repository.element, this.#branch.element),
      field("Email for commits (optional)", this.#email),
    );
    const buttons = h(
      "div",
      { class: "row wrap" },
      h("button", { class: "primary" }, "Save repository"),
      this.#test,
    );
    const parts = [field("Where the files live", this.#site), this.#remote, this.#local, buttons];
    fill(
      this.root,
      form(() => this.#save(), this.#outcome, parts),
    );
  }

  connectedCallback() {
    this.listen(settings, "change", ({ detail }) => {
      if (detail.key === null) this.#token.value = "";
      this.#showSaved();
      this.#offerTokens();
    });
    this.#showSaved();
  }

  #showSaved() {
    const saved = loadGitHubFSConfig() ?? {};
    if (JSON.stringify(saved) === this.#shownConfig) return;
    this.#shownConfig = JSON.stringify(saved);
    // What is on show was about another repository, unless this form is saving it.
    if (!this.#saving) this.#outcome.show(null);
    this.show(saved);
  }

  /** Fills the form in, and saves nothing. @param {import("../runtime/settings.js").RepositoryConfig} place */
  show(place) {
    if (place.repo || place.api_url) this.#site.value = siteOf(place);
    this.#server.value = siteOf(place) === "github" ? "" : (place.api_url ?? "");
    this.#token.value = "";
    this.#remember.reset();
    this.#repository.input.value = [place.owner, place.repo].filter(Boolean).join("/");
    this.#repository.offer([]);
    this.#branch.input.value = place.branch ?? "";
    this.#email.value = this.#offeredEmail = place.email ?? "";
    this.#describe();
  }

  #typed() {
    const [repo, branch] = [this.#repository.input, this.#branch.input];
    const controls = {
      site: this.#site,
      server: this.#server,
      auth: this.#token,
      repo,
      branch,
      email: this.#email,
    };
    return Object.fromEntries(Object.entries(controls).map(([name, { value }]) => [name, value.trim()]));
  }

  #describe() {
    const form = this.#typed();
    this.#tokenOwner.value = `${form.site === "github" ? "GitHub" : form.server} token`;
    this.#remote.hidden = this.#test.hidden = form.site === "workspace";
    this.#local.hidden = form.site !== "workspace";
    this.#serverField.hidden = form.site === "github";
    fill(this.#tokenHint, TOKEN_PURPOSE);
    this.#offerTokens();
  }

  /** The links and the saved token depend on the server, and on who owns the repository. */
  async #offerTokens() {
    const form = this.#typed();
    const help = await call("repositories.token_help", { form }).catch(() => ({ url: "", steps: [] }));
    const { saved } = help;
    // The email is the one that was saved for this owner, unless the user has typed another.
    const isOwn = saved && tokenSetting(saved) === tokenSetting({ api_url: saved.api_url, repo: form.repo });
    if (this.#email.value === this.#offeredEmail && JSON.stringify(form) === JSON.stringify(this.#typed()))
      this.#offerEmail((isOwn && saved.email) || "");
    this.#token.placeholder = saved
      ? `Saved for ${saved.owner ?? saved.repo}. Leave blank to use it`
      : "Paste a token";
    this.#remember.update(this.#token.value !== "" || !saved, saved ? tokenSetting(saved) : REPOSITORY);
    // A password manager keeps one password for each user name.
    if (help.owner)
      this.#tokenOwner.value = `${form.site === "github" ? "GitHub" : form.server} token for ${help.owner}`;
    const classic = help.classic_url && [
      " for a repository of yours or your organisation's, or ",
      link(help.classic_url, "a classic one"),
      " for anyone else's",
    ];
    fill(
      this.#tokenHint,
      help.url && link(help.url, "Make a token"),
      classic,
      help.url && ". ",
      TOKEN_PURPOSE,
    );
    fill(this.#steps, ...help.steps.map((/** @type {string} */ step) => h("li", {}, step)));
  }

  /** Selects it if the field has the focus, so that typing replaces it. @param {string} email */
  #offerEmail(email) {
    if (email === this.#offeredEmail) return;
    this.#email.value = this.#offeredEmail = email;
    if (this.root.activeElement === this.#email) this.#email.select();
  }

  /**
   * Suggestions are a help, so their failures are left for the connection test to explain.
   * @param {Picker} picker
   * @param {string} operation
   */
  async #suggest(picker, operation) {
    picker.offer(await call(operation, { form: this.#typed() }).catch(() => []));
  }

  /**
   * @param {boolean} [replace] Even if the owner's saved token reaches repositories that this one does not.
   * @returns {Promise<boolean>}
   */
  #save(replace) {
    return this.#outcome.of("Testing the connection…", async () => {
      if (this.#site.value !== "workspace") return this.#connect({ save: true, replace });
      this.#write(() => switchTo(WORKSPACE));
      this.emit("repository-saved", { name: "Browser workspace" });
      return note("success", "Saved. The agent will work in this browser.");
    });
  }

  /** @param {() => void} write */
  #write(write) {
    this.#saving = true;
    try {
      write();
    } finally {
      this.#saving = false;
    }
  }

  /**
   * An owner has one token, and the forge never shows the old one again.
   * @param {import("../runtime/settings.js").RepositoryConfig} config
   */
  async #warnOfReplacing(config) {
    const { auth: _, ...current } = loadGitHubFSConfig() ?? {};
    const recent = recentRepositories().filter((place) => !sameRepository(place, current));
    const others = [current, ...recent].filter(
      (place) => place.repo && tokenSetting(place) === tokenSetting(config) && !sameRepository(place, config),
    );
    const lost =
      config.auth && others.length > 0 ? await call("repositories.lost_with", { config, others }) : [];
    if (lost.length === 0) return undefined;
    const text = `Not saved. This token would replace the one for ${config.owner}, and cannot push to ${lost.join(", ")}. Add that to its repositories, then save again.`;
    return note(
      "warning",
      h("p", {}, text),
      button("Replace it anyway", () => this.#save(true)),
    );
  }

  async #connect({ save = false, replace = false } = {}) {
    const { config, repository, problem } = await call("repositories.check", { form: this.#typed() });
    const warning = save && !replace && (await this.#warnOfReplacing(config));
    if (warning) return warning;
    if (save) {
      this.#write(() => writeSetting(REPOSITORY, config, this.#remember.chosen));
      this.#token.value = "";
      this.#remember.reset();
      this.emit("repository-saved", {
        name: repository.name,
        warned: !repository.can_push || problem !== "",
      });
    }
    const connected = `${save ? "Saved. " : ""}Connected to ${repository.name}, branch ${config.branch}.`;
    if (problem) return note("warning", `${connected} But the test of writing failed. ${problem}`);
    if (repository.can_push) return note("success", connected);
    const limit = config.auth
      ? "You may not push to it, so changes go to your fork, as a pull request."
      : "Without a token it is read only.";
    return note("info", `${connected} ${limit}`);
  }
}

/** @param {import("../runtime/settings.js").RepositoryConfig} config */
function siteOf({ forge, api_url }) {
  if (forge === "gitea" || forge === "workspace") return forge;
  return serverName({ api_url }) === "GitHub" ? "github" : "enterprise";
}

customElements.define("repository-form", RepositoryForm);
