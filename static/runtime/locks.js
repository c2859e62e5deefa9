/**
 * Ask for a Web Lock without waiting for it. `release` may be called at any time, even before `granted`
 * settles, and resolves once another tab can have the lock.
 * @param {string} name
 */
export function requestLock(name) {
  const answer = Promise.withResolvers();
  const done = Promise.withResolvers();
  const released = navigator.locks
    .request(`tabloop ${name}`, { ifAvailable: true }, (lock) => {
      answer.resolve(lock !== null);
      return done.promise;
    })
    .catch(answer.reject);
  return {
    granted: answer.promise,
    release() {
      done.resolve(undefined);
      return released;
    },
  };
}
