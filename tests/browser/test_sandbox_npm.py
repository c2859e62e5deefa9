"""npm, pnpm and Yarn in the tab's sandbox, with real packages from the mirror."""

import json
import re
from http.server import BaseHTTPRequestHandler

import pytest

from tests.sandbox import use_mirror
from tests.support import serving

DEBUG = "sha512-bC7ElrdJaJnPbAP+1EotYvqZsb3ecl5wi6Bfi6BJTUcNowp6cvspg0jXznRTKDjm/E7AdgFBVeAPVMNcKGsHMA=="
OLD_MS = "sha512-Tpp60P6IUJDTuOq/5Z8cdskzJujfwqfOTkrwIwj7IRISpnkJnT6SyJ4PCPnGMoFjC9ddhal5KVIYtAt97ix05A=="
MS = "sha512-sGkPx+VjMtmA6MX27oA4FBFELFCZZ4S4XqeGOXCv68tT+jb3vk/RyaKWP0PTKyWtmLSM0b+adUTEvbs1PEaH2w=="
HASHES = {"debug@2.6.9": DEBUG, "ms@2.0.0": OLD_MS, "ms@2.1.2": MS}
REGISTRY = "https://packages.example"

# The range allows ms 2.1.3, so 2.1.2 shows that a lock file was followed.
MANIFEST = {"name": "app", "dependencies": {"ms": "^2.1.0"}, "devDependencies": {"debug": "^2.6.0"}}
VERSIONS = "jq -r .version node_modules/{ms,debug,debug/node_modules/ms}/package.json"


def entry(spec, **more):
    name, version = spec.split("@")
    resolved = f"{REGISTRY}/{name}/-/{name}-{version}.tgz"
    return {"version": version, "resolved": resolved, "integrity": HASHES[spec], **more}


PACKAGES = {
    "": MANIFEST,
    "node_modules/debug": entry("debug@2.6.9", dev=True, dependencies={"ms": "2.0.0"}),
    "node_modules/debug/node_modules/ms": entry("ms@2.0.0", dev=True),
    "node_modules/ms": entry("ms@2.1.2"),
}
NESTED = {
    "debug": entry(
        "debug@2.6.9", dev=True, requires={"ms": "2.0.0"}, dependencies={"ms": entry("ms@2.0.0", dev=True)}
    ),
    "ms": entry("ms@2.1.2"),
}

LOCKS = {
    "npm 1": ("npm-shrinkwrap.json", {"lockfileVersion": 1, "dependencies": NESTED}),
    "npm 3": ("package-lock.json", {"lockfileVersion": 3, "packages": PACKAGES}),
    "pnpm 5": (
        "pnpm-lock.yaml",
        f"""lockfileVersion: 5.4
dependencies: {{ms: 2.1.2}}
devDependencies: {{debug: 2.6.9_peer@1.0.0}}
packages:
  /debug/2.6.9_peer@1.0.0: {{resolution: {{integrity: {DEBUG}}}, dependencies: {{ms: 2.0.0}}}}
  /ms/2.0.0: {{resolution: {{integrity: {OLD_MS}}}}}
  /ms/2.1.2: {{resolution: {{integrity: {MS}}}}}
""",
    ),
    "pnpm 6": (
        "pnpm-lock.yaml",
        f"""lockfileVersion: '6.0'
dependencies: {{ms: {{specifier: ^2.1.0, version: 2.1.2}}}}
devDependencies: {{debug: {{specifier: ^2.6.0, version: 2.6.9(peer@1.0.0)}}}}
packages:
  /debug@2.6.9(peer@1.0.0): {{resolution: {{integrity: {DEBUG}}}, dependencies: {{ms: 2.0.0}}}}
  /ms@2.0.0: {{resolution: {{integrity: {OLD_MS}}}}}
  /ms@2.1.2: {{resolution: {{integrity: {MS}}}}}
""",
    ),
    "pnpm 9": (
        "pnpm-lock.yaml",
        f"""lockfileVersion: '9.0'
importers:
  .:
    dependencies: {{ms: {{specifier: ^2.1.0, version: 2.1.2}}}}
    devDependencies: {{debug: {{specifier: ^2.6.0, version: 2.6.9(peer@1.0.0)}}}}
packages:
  debug@2.6.9: {{resolution: {{integrity: {DEBUG}}}}}
  ms@2.0.0: {{resolution: {{integrity: {OLD_MS}}}}}
  ms@2.1.2: {{resolution: {{integrity: {MS}}}}}
snapshots:
  debug@2.6.9(peer@1.0.0): {{dependencies: {{ms: 2.0.0}}}}
  ms@2.0.0: {{}}
  ms@2.1.2: {{}}
""",
    ),
    "yarn 1": (
        "yarn.lock",
        f"""# yarn lockfile v1

debug@^2.6.0:
  version "2.6.9"
  integrity {DEBUG}
  dependencies:
    ms "2.0.0"

ms@2.0.0:
  version "2.0.0"
  resolved "{REGISTRY}/ms/-/ms-2.0.0.tgz#5608aeadfc00be6c2901df5f9861788de0d597c8"

"ms@>= 2.1.1", ms@^2.1.0:
  version "2.1.2"
  integrity {MS}
""",
    ),
    "yarn berry": (
        "yarn.lock",
        """__metadata:
  version: 8
"debug@npm:^2.6.0": {version: 2.6.9, resolution: "debug@npm:2.6.9", dependencies: {ms: "npm:2.0.0"}}
"ms@npm:2.0.0": {version: 2.0.0, resolution: "ms@npm:2.0.0", checksum: 10c0/f8fda}
"ms@npm:^2.1.0, ms@npm:^2.1.1": {version: 2.1.2, resolution: "ms@npm:2.1.2"}
""",
    ),
}


def project(manifest, *others):
    """Files from a package.json and pairs of a path and its content, which may be JSON."""
    return {
        path: content if isinstance(content, str) else json.dumps(content, indent=2) + "\n"
        for path, content in [("package.json", manifest), *others]
    }


def lines(result):
    return [line for line in result.text.splitlines() if line]


@pytest.mark.parametrize("kind", LOCKS)
def test_each_kind_of_lock_file_is_followed_and_an_install_stages_nothing(sandbox, kind):
    box = sandbox(project(MANIFEST, LOCKS[kind]))
    assert lines(box.shell(f"{kind.split()[0]} ci -s && {VERSIONS}")) == ["2.1.2", "2.6.9", "2.0.0"]
    assert box.changes() == {}


def test_an_archive_with_another_hash_than_the_lock_files_is_refused(sandbox):
    packages = PACKAGES | {"node_modules/debug": entry("debug@2.6.9", integrity=f"sha512-{'A' * 86}==")}
    box = sandbox(project(MANIFEST, ("package-lock.json", {"packages": packages})))
    result = box.shell("npm ci && npx -c 'ls node_modules/debug'")
    assert result.failed and "expected hash" in result.text


def test_only_what_is_used_is_looked_up_and_downloaded(sandbox, mirror):
    box = sandbox(project({"dependencies": {"has-flag": "4.0.0", "chalk": "4.1.2"}}))
    before = len(mirror.asked)
    box.shell("npm install && grep -r anything . ; cat node_modules/has-flag/package.json")
    asked = {path for path in mirror.asked[before:] if "has-flag-" not in path}
    assert asked == {"/npm/has-flag", "/npm/chalk"}
    assert len(box.questions) == 1


def test_without_a_lock_file_ranges_aliases_peers_and_overrides_are_resolved(sandbox):
    dependencies = {"debug": "~2.6.0", "old": "npm:ms@^1", "acorn-jsx": "5.3.2", "own": "file:own"}
    manifest = {"dependencies": dependencies, "overrides": {"debug": {"ms": "2.1.1"}, "acorn": "8.0.0"}}
    box = sandbox(project(manifest, ("own/package.json", {"name": "own", "version": "7.0.0"})))
    result = box.shell(
        "npm i -s; jq -r .version node_modules/{debug,debug/node_modules/ms,old,acorn,own}/package.json"
    )
    assert lines(result) == ["2.6.9", "2.1.1", "1.0.0", "8.0.0", "7.0.0"]


def test_what_cannot_be_had_or_run_is_named_and_stops_nothing_else(sandbox):
    dependencies = {"forked": "github:some/fork", "ms": "0.0.99", "esbuild": "0.25.0"}
    box = sandbox(project({"dependencies": dependencies, "scripts": {"postinstall": "touch ran"}}))
    installed = box.shell("npm install")
    assert not installed.failed and box.changes() == {}
    assert "forked@github:some/fork is not available in the sandbox" in installed.text
    assert "ms@0.0.99 is not available in the sandbox" in installed.text
    loaded = box.shell("""node -e 'require("forked")'; node -e 'require("esbuild").transform("")'""").text
    assert "forked@github:some/fork is not available" in loaded and "esbuild needs a native binary" in loaded
    for command in ("npx esbuild a.ts", "npm publish", "npm install some/fork", "nyc report"):
        result = box.shell(command)
        assert result.failed and "in the sandbox" in result.text


def test_scripts_run_with_their_hooks_arguments_and_variables(sandbox):
    scripts = {
        "pretest": "echo before",
        "test": "printf '%s\\n' $npm_package_name:$npm_lifecycle_event",
        "posttest": "echo after",
        "lint": "exit 3",
        "postlint": "echo never",
        "covered": "nyc --reporter text --all echo ran",
    }
    box = sandbox(project({"name": "app", "scripts": scripts}, ("src/a.js", "")))
    for command in (
        "npm test -s -- --flag 'a b'",
        "pnpm -s test --flag 'a b'",
        "cd src; yarn -s run test --flag 'a b'",
    ):
        assert lines(box.shell(command)) == ["before", "app:test", "--flag", "a b", "after"]
    assert lines(box.shell("npm t -s --ignore-scripts")) == ["app:test"]
    assert lines(box.shell("pnpm lint; echo $?")) == ["> lint", "> exit 3", "3"]
    assert lines(box.shell("npm run -s covered 2>/dev/null; npm run none --if-present")) == ["ran"]
    assert 'Missing script: "none"' in box.shell("npm run none").text
    assert box.questions == []


def test_workspaces_are_linked_and_can_be_chosen(sandbox):
    scripts = {"test": "echo $npm_package_name"}
    app = {"name": "app", "scripts": scripts, "dependencies": {"@own/lib": "workspace:*", "ms": "catalog:"}}
    box = sandbox(
        project(
            {"dependencies": {"ms": "2.0.0"}},
            ("pnpm-workspace.yaml", "packages: ['packages/**', '!packages/not']\ncatalog: {ms: 2.1.2}\n"),
            ("packages/app/package.json", app),
            ("packages/lib/package.json", {"name": "@own/lib", "version": "1.0.0", "scripts": scripts}),
            ("packages/not/package.json", {"name": "not", "scripts": scripts}),
        )
    )
    for command in ("pnpm -s -r test", "pnpm -s --filter app... test", "npm test -s --workspaces"):
        assert lines(box.shell(command)) == ["@own/lib", "app"]
    for command in (
        "npm test -s -w packages/app",
        "yarn -s workspace app test",
        "pnpm -s -C packages/app test",
    ):
        assert lines(box.shell(command)) == ["app"]
    found = box.shell("pnpm -F app exec jq -r .version node_modules/{@own/lib,ms}/package.json")
    assert lines(found) == ["1.0.0", "2.1.2"]
    assert "There are: app, @own/lib" in box.shell("pnpm -F other test").text


def test_adding_and_removing_keep_package_lock_right(sandbox):
    lock = {"lockfileVersion": 2, "packages": PACKAGES, "dependencies": NESTED}
    bare = {"name": "app", "dependencies": {"ms": "^2.1.0"}}
    files = project(MANIFEST, ("package-lock.json", lock))
    box = sandbox(files)

    assert not box.shell("npm remove debug").failed
    assert json.loads(box.text("package.json")) == bare
    assert json.loads(box.text("package-lock.json")) == {
        "lockfileVersion": 2,
        "packages": {"": bare, "node_modules/ms": entry("ms@2.1.2")},
        "dependencies": {"ms": entry("ms@2.1.2")},
    }

    assert not box.shell("npm install -D debug@2.6.9").failed
    written = re.sub(
        r',\s+"license": "MIT"', "", box.text("package-lock.json")
    )  # Only some registries tell it.
    assert written == files["package-lock.json"].replace("^2.6.0", "^2.6.9")

    staged = box.text("package.json")
    assert "No version of ms matches 99" in box.shell("npm install has-flag@4.0.0 ms@99").text
    assert box.text("package.json") == staged


def test_a_lock_file_that_is_out_of_date_is_said_to_be(sandbox):
    box = sandbox(project(MANIFEST, LOCKS["pnpm 9"]))
    assert "pnpm-lock.yaml cannot be updated in the sandbox" in box.shell("pnpm add has-flag@4.0.0").text
    assert list(box.changes()) == ["package.json"]
    assert "pnpm-lock.yaml lacks has-flag@4.0.0" in box.shell("pnpm install").text
    assert box.shell("pnpm install --frozen-lockfile").failed


def test_a_private_package_stops_no_other_though_the_registry_hides_its_404(sandbox, shared_page):
    files = {"package.json": json.dumps({"dependencies": {"ms": "2.1.2", "@tabloop-tests/private": "^1"}})}
    box = sandbox(files)
    assert "@tabloop-tests/private" in box.shell("npm install").text
    assert lines(box.shell("node -p 'require(\"ms\")(1000)'")) == ["1s"]

    with serving(BaseHTTPRequestHandler) as broken:
        use_mirror(shared_page, {"npm": broken.url})
        assert "The registry did not give chalk" in box.shell("npm view chalk").text
