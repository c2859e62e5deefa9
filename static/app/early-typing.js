// index.html takes typing before the app has loaded. If the app never does, this keeps the text as the new run's draft.

import { loadDraft, NEW_RUN, saveDraft } from "../run/drafts.js";

addEventListener("pagehide", () => {
  const field = document.querySelector("tabloop-agent:not(:defined) textarea");
  if (!(field instanceof HTMLTextAreaElement && field.value)) return;
  const texts = new Set([loadDraft(NEW_RUN).message, field.value]);
  saveDraft(NEW_RUN, { message: [...texts].filter(Boolean).join("\n") });
});
