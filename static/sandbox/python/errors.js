// Error numbers. Emscripten has its own, in which ENOENT is 44. Python code sees Linux's, in which it is 2, because
// tests compare with messages such as "[Errno 2]". They are translated where C makes an exception of one.

import { engine, errno } from "./engine.js";
import {
  CALL,
  constant,
  I32_AND,
  I32_LOAD,
  I32_LOAD8,
  I32_STORE,
  LOCAL_GET,
  LOCAL_SET,
  number,
} from "./wasm.js";

/** @import { Binary } from "./wasm.js" */

/** Linux's names, each at its number. A dash is one that is not in use. */
export const LINUX_ERRORS =
  `- EPERM ENOENT ESRCH EINTR EIO ENXIO E2BIG ENOEXEC EBADF ECHILD EAGAIN ENOMEM EACCES EFAULT
  ENOTBLK EBUSY EEXIST EXDEV ENODEV ENOTDIR EISDIR EINVAL ENFILE EMFILE ENOTTY ETXTBSY EFBIG ENOSPC ESPIPE EROFS
  EMLINK EPIPE EDOM ERANGE EDEADLK ENAMETOOLONG ENOLCK ENOSYS ENOTEMPTY ELOOP - ENOMSG EIDRM ECHRNG EL2NSYNC
  EL3HLT EL3RST ELNRNG EUNATCH ENOCSI EL2HLT EBADE EBADR EXFULL ENOANO EBADRQC EBADSLT - EBFONT ENOSTR ENODATA
  ETIME ENOSR ENONET ENOPKG EREMOTE ENOLINK EADV ESRMNT ECOMM EPROTO EMULTIHOP EDOTDOT EBADMSG EOVERFLOW ENOTUNIQ
  EBADFD EREMCHG ELIBACC ELIBBAD ELIBSCN ELIBMAX ELIBEXEC EILSEQ ERESTART ESTRPIPE EUSERS ENOTSOCK EDESTADDRREQ
  EMSGSIZE EPROTOTYPE ENOPROTOOPT EPROTONOSUPPORT ESOCKTNOSUPPORT EOPNOTSUPP EPFNOSUPPORT EAFNOSUPPORT EADDRINUSE
  EADDRNOTAVAIL ENETDOWN ENETUNREACH ENETRESET ECONNABORTED ECONNRESET ENOBUFS EISCONN ENOTCONN ESHUTDOWN
  ETOOMANYREFS ETIMEDOUT ECONNREFUSED EHOSTDOWN EHOSTUNREACH EALREADY EINPROGRESS ESTALE EUCLEAN ENOTNAM ENAVAIL
  EISNAM EREMOTEIO EDQUOT ENOMEDIUM EMEDIUMTYPE ECANCELED ENOKEY EKEYEXPIRED EKEYREVOKED EKEYREJECTED EOWNERDEAD
  ENOTRECOVERABLE ERFKILL EHWPOISON`.split(/\s+/);

/** The addresses of two tables of 256 bytes, in the first kilobyte of memory, which C leaves unused. */
const [TO_LINUX, FROM_LINUX] = [256, 512];

/** @param {Binary} binary */
export function translateErrors(binary) {
  const { __errno_location, PyErr_SetFromErrnoWithFilenameObjects, strerror } = binary.exported;
  const lookUp = (/** @type {number} */ table) => [...constant(255), I32_AND, I32_LOAD8, 0, ...number(table)];
  const place = [CALL, ...number(__errno_location)];
  const changeErrno = [...place, ...place, I32_LOAD, 2, 0, ...lookUp(TO_LINUX), I32_STORE, 2, 0];
  binary.wrap(PyErr_SetFromErrnoWithFilenameObjects, (call) => [...changeErrno, ...call]);
  binary.wrap(strerror, (call) => [LOCAL_GET, 0, ...lookUp(FROM_LINUX), LOCAL_SET, 0, ...call]);
}

export function fillErrorTables() {
  for (const [linux, name] of LINUX_ERRORS.entries()) {
    if (!errno(name)) continue;
    engine.HEAPU8[TO_LINUX + errno(name)] = linux;
    engine.HEAPU8[FROM_LINUX + linux] = errno(name);
  }
}

/** @param {number} code Emscripten's. @returns {number} */
export function linuxError(code) {
  return engine.HEAPU8[TO_LINUX + code];
}
