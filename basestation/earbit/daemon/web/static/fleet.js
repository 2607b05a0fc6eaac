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
    const { count, to_visit, motes } = await request(`motes?limit=${this.#shown}`);
    byId("fleet-summary").textContent =
      `${words.count(count, "mote")}, ${to_visit.length || "none"} in need of a visit`;
    update(byId("fleet-rows"), motes.map(row));
    byId("more-motes").hidden = count <= this.#shown;
  }
}

function row(mote) {
  const tone = mote.state === "ok" ? "good" : mote.visit ? "bad" : "";
  const percent = (share) => words.amount(share == null ? null : 100 * share, 1, "%");
  return element(
    "tr",
    "",
    element("td", "prose", link(`#live/${encodeURIComponent(mote.id)}`, mote.id)),
    element("td", "", element("span", `pill ${tone}`, mote.state === "ok" ? "OK" : words.capital(mote.state))),
    element("td", "prose", mote.visit ?? ""),
    element("td", "wide", mote.last_contact ? words.when(mote.last_contact) : "never"),
    element("td", "number", words.amount(mote.battery_v, 2, " V")),
    element("td", "number wide", words.amount(mote.rssi_dbm, 0, " dBm")),
    element("td", "number wide", percent(mote.loss)),
    element("td", "number wide", words.amount(mote.floor_db, 0, " dBFS")),
    element("td", "number wide", percent(mote.firing_rate)),
  );
}
