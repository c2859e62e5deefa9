import { expect, test } from "vitest";
import { sum } from "@/sum";

test("in a file", () => expect({ three: sum(1, 2) }).toMatchSnapshot());
test("inline", () => expect(sum(sum(1, 1), sum(1, 1)) as number).toMatchInlineSnapshot());
