// The baseline: Pyodide as its own guide starts it, then whatever wheels and Python the page sends.

addEventListener("message", async ({ data: { loader, wheels, source } }) => {
  try {
    const began = performance.now();
    const downloads = wheels.map(async (url) => (await fetch(url)).arrayBuffer());
    const pyodide = await (await import(loader)).loadPyodide();
    const extractDir = "/lib/python3.14/site-packages";
    for (const wheel of await Promise.all(downloads)) pyodide.unpackArchive(wheel, "zip", { extractDir });
    const value = source && (await pyodide.runPythonAsync(source));
    postMessage({ milliseconds: performance.now() - began, value });
  } catch (error) {
    postMessage(String(error));
  }
});
