/** Ten hexadecimal digits, like the id that Python gives a run. */
export function randomId() {
  const bytes = crypto.getRandomValues(new Uint8Array(5));
  return [...bytes].map((byte) => byte.toString(16).padStart(2, "0")).join("");
}
