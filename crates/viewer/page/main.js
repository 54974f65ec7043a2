// Starts the page. Each part watches the state for what it shows.

import { obeyCommands } from "./commands.js";
import { follow } from "./follow.js";
import { showLabels } from "./labels.js";
import { showLegend } from "./legend.js";
import { keepLink } from "./link.js";
import { showOverview } from "./overview.js";
import { keepFlags } from "./panels/findings.js";
import { showTabs } from "./panels/tabs.js";
import { keepPictures } from "./picture.js";
import { followPointer } from "./pointer.js";
import { keepSamples } from "./samples.js";
import { keepSelection } from "./selection.js";
import { Outdated } from "./server.js";
import { update } from "./state.js";
import { keepStatistics } from "./statistics.js";
import { showTimeline } from "./timeline.js";
import { showToolbar } from "./toolbar.js";

addEventListener("unhandledrejection", (event) => {
  const { reason } = event;
  if (reason instanceof Outdated || reason.name === "AbortError") event.preventDefault();
  else update({ fault: reason.message });
});

const systemTheme = matchMedia("(prefers-color-scheme: dark)");
systemTheme.onchange = () => update({ isDark: systemTheme.matches });
update({ isDark: (localStorage.getItem("theme") ?? (systemTheme.matches ? "dark" : "light")) === "dark" });

follow();
keepLink();
keepPictures();
keepSamples();
keepStatistics();
keepSelection();
keepFlags();
showToolbar();
showOverview();
showTimeline();
showLabels();
showLegend();
showTabs();
followPointer();
obeyCommands();
