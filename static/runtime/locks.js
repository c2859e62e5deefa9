import { throwToPython } from "./errors.js";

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
    granted: answer.promise.catch(throwToPython),
    release() {
      done.resolve(undefined);
      return released;
    },
  };
}

/**
 * Wait until the worker that this one replaces is gone, and its locks with it: a browser gives a busy worker
 * a few seconds before it ends it. A page's workers share a name, and each holds that lock for life.
 */
export function outlivePredecessor() {
  return new Promise((resolve) => {
    const holdForLife = () => {
      resolve(undefined);
      return new Promise(() => {});
    };
    // Where storage is blocked there are no locks, and so none to wait for.
    navigator.locks.request(self.name, holdForLife).catch(resolve);
  });
}
