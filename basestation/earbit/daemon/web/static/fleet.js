// The motes, in the order that the API gives: those that need a visit come first.
import { request } from "./api.js";
import { byId, element, link, update } from "./dom.js";
import * as words from "./words.js";

const PAGE = 200;

export class FleetPage {
  #shown = PAGE;

  constructor() {
    byId("more-motes").onclick = () => {
      this.#shown += PAGE;
      this.refresh();
    };
  }

  open() {
    return this.refresh();
  }

  async refresh() {
    const { count, to_visit, motes, tree } = await request(`motes?limit=${this.#shown}`);
    byId("fleet-summary").textContent =
      `${words.count(count, "mote")}, ${to_visit.length || "none"} in need of a visit`;
    byId("fleet").classList.toggle("one-hop", !tree.length);
    update(byId("fleet-rows"), motes.map(row));
    byId("more-motes").hidden = count <= this.#shown;
  }
}

const toMote = (id) => link(`#live/${encodeURIComponent(id)}`, id);

function row(mote) {
  const tone = mote.state === "ok" ? "good" : mote.visit ? "bad" : "";
  const percent = (share) => words.amount(share == null ? null : 100 * share, 1, "%");
  const inTree = mote.link_quality != null;
  const advice = mote.behind == null ? [mote.visit ?? ""] : ["Cut off behind ", toMote(mote.behind)];
  const route = inTree ? [element("small", "narrow soft", words.route(mote))] : [];
  return element(
    "tr",
    "",
    element("td", "prose", toMote(mote.id)),
    element("td", "", element("span", `pill ${tone}`, mote.state === "ok" ? "OK" : words.capital(mote.state))),
    element("td", "prose", ...advice, ...route),
    element("td", "wide tree", mote.parent == null ? (mote.hops ? "Gateway" : "–") : toMote(mote.parent)),
    element("td", "number wide tree", mote.hops ?? "–"),
    element("td", "number wide tree", words.amount(inTree ? 100 * mote.link_quality : null, 0, "%")),
    element("td", "wide", mote.last_contact ? words.when(mote.last_contact) : "never"),
    element("td", "number", words.amount(mote.battery_v, 2, " V")),
    element("td", "number wide", words.amount(mote.rssi_dbm, 0, " dBm")),
    element("td", "number wide", percent(mote.loss)),
    element("td", "number wide", words.amount(mote.floor_db, 0, " dBFS")),
    element("td", "number wide", percent(mote.firing_rate)),
  );
}
