import { hoisted } from "./counter.mjs";

export const early = hoisted();
