export class Counter {
  next() {
    return 1;
  }
}
export const unique = {};
