// The list of incidents, newest first, fetched a page at a time.
import { request } from "./api.js";
import { byId, element, link, showProblem, update } from "./dom.js";
import * as words from "./words.js";

export class IncidentsPage {
  #before = null;
  #paged = false;

  constructor() {
    const guarded = (action) => () => action().catch((error) => showProblem(error.message));
    byId("verdict-filter").onchange = guarded(() => this.open());
    byId("older").onclick = guarded(() => this.#load(true));
  }

  open() {
    return this.#load(false);
  }

  async refresh() {
    if (!this.#paged) await this.#load(false);
  }

  async #load(older) {
    this.#paged = older;
    const verdict = byId("verdict-filter").value;
    const query = new URLSearchParams({ ...(verdict && { verdict }), ...(older && { before: this.#before }) });
    byId("older").disabled = older;
    const page = await request(`incidents?${query}`).finally(() => (byId("older").disabled = false));
    if (verdict !== byId("verdict-filter").value || older !== this.#paged) return;
    const rows = page.incidents.map(row);
    if (older) byId("incident-rows").append(...rows);
    else update(byId("incident-rows"), rows);
    this.#before = page.next_before;
    byId("older").hidden = page.next_before == null;
    byId("no-incidents").hidden = byId("incident-rows").children.length > 0;
    if (!older) await showFarSounds();
  }
}

async function showFarSounds() {
  const { far_sounds } = await request("far-sounds");
  const rows = far_sounds.map(({ start, end }) => {
    const lasted = words.duration((new Date(end) - new Date(start)) / 1000);
    return element("tr", "", element("td", "prose", words.when(start)), element("td", "number", lasted));
  });
  update(byId("far-rows"), rows);
  byId("far-sounds").hidden = !rows.length;
}

function row(incident) {
  const shots = incident.shots ? [element("div", "soft", words.count(incident.shots, "shot"))] : [];
  return element(
    "tr",
    "",
    element("td", "", link(`#incident/${incident.id}`, `Incident ${incident.id}`), ...shots),
    element("td", "prose", words.when(incident.start)),
    element("td", "number wide", words.duration(incident.duration_s)),
    element("td", "wide", words.place(incident)),
    element("td", "number wide", words.radius(incident)),
    element("td", "", words.verdictPill(incident)),
    element("td", "prose wide soft", incident.note),
  );
}
