// One incident, round by round, as three methods see it.
import { request } from "./api.js";
import { byId, element, showProblem } from "./dom.js";
import { FieldMap } from "./field.js";
import { drawRaster } from "./raster.js";
import { VerdictForm } from "./verdict.js";
import * as words from "./words.js";

const NAMES = { "red-s": "Red-S", "red-t": "Red-T", bayes: "Bayes", fr: "Fault recognition", snap: "SNAP" };
const STEP_MS = 400;

export class ReplayPage {
  #incident;
  #stretch; // the rounds that have been fetched
  #panels = [];
  #fetching = false;
  #timer;
  #verdict = new VerdictForm((judged) => {
    if (judged.id !== this.#incident?.id) return;
    this.#describe(judged);
    this.#draw();
  });

  constructor(state) {
    this.state = state;
    byId("scrub").oninput = () => this.#draw();
    byId("play").onclick = () => (this.#timer ? this.#pause() : this.#play());
  }

  async open(id) {
    this.close();
    byId("incident").hidden = true;
    const incident = await request(`incidents/${encodeURIComponent(id)}`);
    if (location.hash !== `#incident/${id}`) return;
    byId("incident").hidden = false;
    this.#describe(incident);
    this.#verdict.open(incident, this.state.site);
    byId("scrub").value = incident.first_round;
    this.#draw();
  }

  async refresh() {
    const shown = this.#incident;
    if (!shown?.open) return;
    const incident = await request(`incidents/${shown.id}`);
    if (shown === this.#incident) this.#describe(incident);
  }

  close() {
    this.#pause();
    this.#panels.forEach(({ field }) => field.map.remove());
    this.#panels = [];
    this.#incident = this.#stretch = null;
    byId("methods").replaceChildren();
    byId("raster").height = 0;
    byId("fired-motes").textContent = "";
  }

  #describe(incident) {
    this.#incident = incident;
    byId("incident-title").replaceChildren(`Incident ${incident.id} `, words.verdictPill(incident));
    const place = incident.x == null ? "no fix" : `${words.place(incident)} ${words.radius(incident)}`;
    byId("incident-summary").textContent =
      `${words.when(incident.start)} · ${words.duration(incident.duration_s)} · ${place}` +
      (incident.shots ? ` · ${words.count(incident.shots, "shot")}` : "") +
      (incident.outside ? ` · ${words.beyond(incident)}` : "");
    Object.assign(byId("scrub"), { min: incident.first_round, max: incident.last_round });
  }

  #play() {
    const scrub = byId("scrub");
    if (scrub.value === scrub.max) scrub.value = scrub.min;
    byId("play").textContent = "Pause";
    this.#draw();
    this.#timer = setInterval(() => {
      if (this.#fetching) return;
      this.#prepareNext();
      scrub.stepUp();
      this.#draw();
      if (scrub.value === scrub.max) this.#pause();
    }, STEP_MS);
  }

  /** Have the daemon work out the next stretch, which it keeps, while this one plays. */
  #prepareNext() {
    const stretch = this.#stretch;
    if (!stretch || stretch.followed || stretch.last_round >= this.#incident.last_round) return;
    stretch.followed = true;
    // A failure shows when the stretch is asked for in earnest.
    request(`incidents/${this.#incident.id}/replay?round=${stretch.last_round + 1}`).catch(() => {});
  }

  #pause() {
    clearInterval(this.#timer);
    this.#timer = null;
    byId("play").textContent = "Play";
  }

  #draw() {
    const number = byId("scrub").valueAsNumber;
    const stretch = this.#stretch;
    if (!stretch || number < stretch.first_round || number > stretch.last_round) return void this.#fetch(number);
    const round = stretch.rounds.find((one) => one.round === number);
    const { first_round, last_round, found } = this.#incident;
    byId("scrub-label").textContent =
      `Round ${number - first_round + 1} of ${last_round - first_round + 1} · ` +
      (round ? words.clock(round.time) : "not recorded");
    for (const { name, field, caption } of this.#panels) {
      const answer = round?.methods[name] ?? { fixes: [] };
      field.show({ bits: round?.bits, ...answer, truth: found ? [found] : [] });
      const [fix] = answer.fixes;
      const more = answer.fixes.length > 1 ? `, and ${answer.fixes.length - 1} more` : "";
      caption.textContent = fix ? `${words.place(fix)} ${words.radius(fix)}${more}` : "No fix";
    }
    const fired = stretch.motes.filter((_, mote) => round?.bits[mote] === "1").map(({ id }) => id);
    byId("fired-motes").textContent = fired.length
      ? `${words.count(fired.length, "mote")} fired: ${fired.slice(0, 40).join(", ")}${fired.length > 40 ? " …" : ""}`
      : "No mote fired in this round.";
    drawRaster(byId("raster"), stretch, number, (picked) => {
      byId("scrub").value = picked;
      this.#draw();
    });
  }

  async #fetch(number) {
    byId("scrub-label").textContent = "Replaying…";
    if (this.#fetching) return;
    const { id } = this.#incident;
    this.#fetching = true;
    try {
      const stretch = await request(`incidents/${id}/replay?round=${number}`, { timeoutMs: 130000 });
      if (id === this.#incident?.id) this.#take(stretch);
    } catch (error) {
      this.#pause();
      byId("scrub-label").textContent = "No replay";
      return showProblem(error.message);
    } finally {
      this.#fetching = false;
    }
    if (this.#incident) this.#draw();
  }

  #take(stretch) {
    const same = (key) => JSON.stringify(stretch[key]) === JSON.stringify(this.#stretch?.[key]);
    if (!same("motes") || !same("methods")) {
      this.#panels.forEach(({ field }) => field.map.remove());
      byId("methods").replaceChildren();
      this.#panels = stretch.methods.map((name) => this.#addPanel(name, stretch));
      moveTogether(this.#panels.map(({ field }) => field.map));
    }
    if (this.#incident.outside) this.#panels[0].field.reveal(this.#incident);
    this.#stretch = stretch;
  }

  #addPanel(name, { motes, spacing_m, live_method }) {
    const title = (NAMES[name] ?? words.capital(name)) + (name === live_method ? " · used live" : "");
    const [caption, container] = [element("p", "soft", "No fix"), element("div", "map")];
    byId("methods").append(element("section", "card", element("h3", "", title), caption, container));
    // The wheel and a single finger scroll the page, not these maps.
    const options = { scrollWheelZoom: false, dragging: !L.Browser.mobile };
    const field = new FieldMap(container, this.state.site, options);
    field.setMotes(motes, spacing_m);
    return { name, field, caption };
  }
}

function moveTogether(maps) {
  let moving = false;
  for (const leader of maps) {
    leader.on("moveend", () => {
      if (moving) return;
      moving = true;
      for (const map of maps) {
        if (map !== leader) map.setView(leader.getCenter(), leader.getZoom(), { animate: false });
      }
      moving = false;
    });
  }
}
