import { inject } from "vitest";
import greeting from "virtual:greeting";
import look from "@/look.module.css";
import words from "@/some.words";
import text from "../src/place.ts?raw";

test("setup files", () => expect(inject("port")).toBeEven());
test("plugins", () => expect([greeting, words]).toEqual(["hello", ["one", "two"]]));
test("constants", () => expect([__VERSION__, process.env.NODE_ENV]).toEqual(["1.2.3", "test"]));
test("variables", () => expect(import.meta.env).toMatchObject({ COLOUR: "green", MODE: "test" }));
test("styles and text", () => expect(look.title + text).toMatch(/^_title_\w{6}export/));
test("globs", () => expect(Object.keys(import.meta.glob("../src/t*.ts"))).toEqual(["../src/total.ts"]));
test.skip("skipped", () => {});
test.todo("to do");
