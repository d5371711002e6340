// Starts the dashboard's scripts. Each module has one job, and none needs a build step.
import { startDrafts } from "./drafts.js";
import { startFiles } from "./files.js";
import { holdEarlySubmit, startForms } from "./forms.js";
import { startKeys } from "./keys.js";
import { startLiveUpdates } from "./live.js";
import { $ } from "./page.js";
import { localizeTimes } from "./times.js";
import { showUnsent } from "./unsent.js";

const sendEarlySubmit = holdEarlySubmit();
localizeTimes(document);
startDrafts();
showUnsent();
startFiles();
startForms();
startKeys();
if ($("#live")) startLiveUpdates();
document.body.classList.add("started");
sendEarlySubmit();
