// The page that follows the daemon round by round.
import { request } from "./api.js";
import { byId, element, link, update } from "./dom.js";
import { FieldMap } from "./field.js";
import * as words from "./words.js";

export class LivePage {
  #field;
  #drawn = {};
  #revealed = new Set();

  constructor(state) {
    this.state = state;
  }

  async open(moteId) {
    this.#field ??= new FieldMap(byId("live-map"), this.state.site);
    this.#field.map.invalidateSize();
    this.onRound();
    if (moteId) this.#field.centreOn(moteId);
    await this.refresh();
  }

  async refresh() {
    const { incidents } = await request("incidents?limit=5");
    const rows = incidents.map((incident) => {
      const text = [`Incident ${incident.id}`, element("small", "", words.when(incident.start))];
      return element("li", "", link(`#incident/${incident.id}`, ...text), words.verdictPill(incident));
    });
    update(byId("latest"), rows.length ? rows : [element("li", "soft", "None yet.")]);
  }

  onRound() {
    const { site, live, fleet } = this.state;
    if (this.#drawn.site !== site) this.#field.setMotes(site.motes, site.spacing_m, site.gateways);
    if (this.#drawn.site !== site || this.#drawn.fleet !== fleet) this.#field.setTree(fleet.tree);
    const changed = this.#drawn.round !== live.round || this.#drawn.fleet !== fleet;
    this.#drawn = { site, fleet, round: live.round };
    if (!changed) return;
    this.#field.show({ ...live, faulty: new Set(fleet.to_visit) });
    // Once for each incident, so that the view stays where a person then puts it.
    for (const fix of live.fixes) {
      if (!fix.outside || fix.incident == null || this.#revealed.has(fix.incident)) continue;
      this.#revealed.add(fix.incident);
      this.#field.reveal(fix);
    }
    byId("truth-key").hidden = !live.truth;
    byId("gateway-key").hidden = !site.gateways.length;
    for (const key of document.querySelectorAll(".tree-key")) key.hidden = !fleet.tree.length;
    describe(live);
  }
}

function describe(live) {
  const tally = (bit) => live.bits.split(bit).length - 1;
  const listening = live.bits.length - tally("?") + live.awaited;
  byId("now-title").textContent = headline(live, listening);
  byId("now-detail").textContent =
    `${words.clock(live.time)} · ${tally("1")} fired, ${listening} of ${live.bits.length} listening` +
    (live.awaited ? `, ${live.awaited} yet to report` : "");
  const rows = live.fixes.map((fix) => {
    const beyond = fix.outside ? [element("small", "", words.beyond(fix))] : [];
    return element("li", "", element("span", "", words.place(fix), ...beyond), element("span", "soft", words.radius(fix)));
  });
  update(byId("now-fixes"), rows);
}

function headline(live, listening) {
  if (live.fixes.length) return `${words.count(live.fixes.length, "source")} located`;
  if (live.detected) return "Heard, but not located";
  if (live.site_noise) return "Noise across the site";
  return listening ? "All quiet" : "No mote is listening";
}
