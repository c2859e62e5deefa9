import { sum } from "./sum.js";

export const total = (numbers: number[]) => numbers.reduce((a, b) => sum(a, b), 0);
