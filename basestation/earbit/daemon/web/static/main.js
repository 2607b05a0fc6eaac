// Keeps the site's state fresh, and shows the page that the address's fragment names.
import { poll, request } from "./api.js";
import { byId, showProblem } from "./dom.js";
import { FleetPage } from "./fleet.js";
import { IncidentsPage } from "./incidents.js";
import { LivePage } from "./live.js";
import { ReplayPage } from "./replay.js";
import * as words from "./words.js";

const state = { site: null, live: null, fleet: { count: 0, to_visit: [], motes: [], tree: [] } };
const pages = {
  live: new LivePage(state),
  incidents: new IncidentsPage(),
  incident: new ReplayPage(state),
  fleet: new FleetPage(),
};
let page;

async function route() {
  const [wanted, argument = ""] = location.hash.slice(1).split("/");
  const name = Object.hasOwn(pages, wanted) ? wanted : "live";
  page?.close?.();
  page = pages[name];
  showProblem(null);
  for (const main of document.querySelectorAll("main")) main.hidden = main.id !== name;
  for (const tab of document.querySelectorAll("nav a")) {
    tab.ariaCurrent = tab.hash.startsWith(`#${name}`) ? "page" : null;
  }
  try {
    await page.open(decodeURIComponent(argument));
  } catch (error) {
    showProblem(error.message);
  }
}

async function followRounds() {
  const live = await request("live");
  if (live.round == null) return setPulse("", "Starting");
  if (live.layout !== state.site?.layout) {
    const site = await request("site");
    if (site.layout !== live.layout) return; // the motes changed between the two requests
    state.site = site;
    words.useTimezone(state.site.timezone);
    byId("site-name").textContent = state.site.name;
    document.title = `${state.site.name} · Earbit`;
  }
  state.live = live;
  showPulse(live);
  if (page) return void page.onRound?.();
  addEventListener("hashchange", route);
  await route();
  poll(followFleet, 3000, () => {}); // the pulse already shows a lost connection
}

async function followFleet() {
  state.fleet = await request("motes?limit=0");
  const visits = state.fleet.to_visit.length;
  Object.assign(byId("visit-count"), { textContent: visits, hidden: !visits });
  await page.refresh();
}

function setPulse(tone, text) {
  byId("pulse").className = `pill ${tone}`;
  if (byId("pulse").textContent !== text) byId("pulse").textContent = text;
}

function showPulse(live) {
  if (live.problem) setPulse("bad", live.problem);
  else if (live.open_incidents.length) setPulse("active", "Incident");
  else setPulse("good", "Listening");
}

poll(followRounds, 400, () => setPulse("bad", "No connection"));
