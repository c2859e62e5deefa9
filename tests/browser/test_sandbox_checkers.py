"""TypeScript, ESLint and Prettier in the tab's sandbox: the project's own packages, with its settings."""

import json


def test_tsc_reads_the_declarations_of_packages(sandbox):
    box = sandbox(
        {
            "package.json": json.dumps({"devDependencies": {"typescript": "5.9.3", "@types/ms": "2.1.0"}}),
            "tsconfig.json": '{"compilerOptions": {"strict": true, "module": "nodenext", "lib": ["es5"]}}',
            "a.ts": 'import ms from "ms";\nexport const text: number = ms(5);\n',
        }
    )
    result = box.shell("npx tsc --noEmit")
    assert result.failed
    assert "a.ts(2,14): error TS2322: Type 'string' is not assignable to type 'number'." in result.text
    assert result.text.count("error TS") == 1


def test_the_newest_typescript_in_javascript_stands_in_for_the_native_one(sandbox):
    box = sandbox({"package.json": json.dumps({"devDependencies": {"typescript": "7.0.2"}})})
    text = box.shell("tsc --version").text
    assert "typescript@6 stands in" in text and "Version 6." in text


def test_prettier_formats_by_the_projects_settings(sandbox):
    box = sandbox(
        {
            "package.json": json.dumps({"devDependencies": {"prettier": "3.6.2"}}),
            ".prettierrc": "semi: false\n",
            "a.ts": "const a:number=1;\n",
        }
    )
    assert box.shell("npx prettier --check a.ts").failed
    assert not box.shell("npx prettier --write a.ts").failed
    assert box.text("a.ts") == "const a: number = 1\n"


def test_eslint_reports_and_fixes_by_the_projects_settings(sandbox):
    box = sandbox(
        {
            "package.json": json.dumps({"devDependencies": {"eslint": "9.39.2"}}),
            "eslint.config.mjs": 'export default [{ rules: { "prefer-const": "error", eqeqeq: "error" } }];',
            "a.js": "let a = 1;\nexport default (b) => a == b;\n",
        }
    )
    result = box.shell("eslint --fix a.js")
    assert result.failed and "Expected '===' and instead saw '=='" in result.text
    assert box.text("a.js").startswith("const a")


def test_the_native_resolver_of_eslints_import_plugins_is_stood_in_for(sandbox):
    box = sandbox(
        {
            "package.json": json.dumps({"devDependencies": {"unrs-resolver": "1.11.1"}}),
            "tsconfig.json": '{"compilerOptions": {"paths": {"~/*": ["./src/*"]}}}',
            "src/a.ts": "",
            "find.mjs": """import { ResolverFactory } from "unrs-resolver";
                const options = { extensions: [".ts"], tsconfig: { configFile: "tsconfig.json" } };
                const find = (name) => new ResolverFactory(options).sync("/repository", name).path;
                console.log(find("~/a"), find("~/b"));""",
        }
    )
    assert box.shell("node find.mjs").text.split() == ["/repository/src/a.ts", "undefined"]
