// A Leaflet map of the motes, onto which one round is drawn. Callers speak in the site's metres.
import { colour, element } from "./dom.js";
import * as words from "./words.js";

const POOR_LINK = 0.7; // of frames acknowledged; below it, one report in ten takes three tries

export class FieldMap {
  #projection;
  #motes = [];
  #gateways = [];
  #routes = new Map();
  #markers = [];
  #looks = [];
  #regionRadius = 1;

  constructor(container, site, options = {}) {
    this.#projection = site.projection;
    this.map = L.map(container, {
      crs: site.projection ? L.CRS.EPSG3857 : L.CRS.Simple,
      minZoom: site.projection ? 2 : -12,
      maxZoom: site.projection ? 23 : 8,
      zoomSnap: 0.1,
      attributionControl: false,
      renderer: L.canvas({ tolerance: 6 }),
      ...options,
    });
    this.map.createPane("region").style.zIndex = 350;
    this.map.createPane("grid").style.zIndex = 150; // beneath any tiles
    this.map.createPane("tree").style.zIndex = 300;
    this.treeRenderer = L.canvas({ pane: "tree" });
    this.tree = L.layerGroup().addTo(this.map);
    this.regionRenderer = L.canvas({ pane: "region" });
    this.gridRenderer = L.canvas({ pane: "grid" });
    this.fixed = L.layerGroup().addTo(this.map);
    this.moving = L.layerGroup().addTo(this.map);
    L.control.scale({ imperial: false }).addTo(this.map);
    if (site.tiles) this.#addTiles(site.tiles_credit);
  }

  at({ x, y }) {
    if (!this.#projection) return L.latLng(y, x);
    const { origin, lat, lon } = this.#projection;
    const [u, v] = [x - origin[0], y - origin[1]];
    const terms = [1, u, v, u * u, u * v, v * v];
    const sum = (weights) => weights.reduce((total, weight, i) => total + weight * terms[i], 0);
    return L.latLng(sum(lat), sum(lon));
  }

  setMotes(motes, spacing, gateways = []) {
    this.fixed.clearLayers();
    this.#motes = motes;
    this.#gateways = gateways;
    this.#looks = [];
    this.#regionRadius = 0.75 * spacing;
    this.#markers = motes.map((mote) =>
      L.circleMarker(this.at(mote)).bindTooltip(() => this.#label(mote.id)),
    );
    this.map.invalidateSize();
    if (!motes.length) return void this.map.setView([0, 0], 2);
    const bounds = L.latLngBounds([...motes, ...gateways].map((place) => this.at(place)));
    this.map.fitBounds(bounds.pad(0.08), { animate: false, padding: [12, 12] });
    this.#drawGrid();
    this.#markers.forEach((marker) => marker.addTo(this.fixed));
    const icon = L.divIcon({ className: "mast", iconSize: [16, 16] });
    for (const place of gateways) L.marker(this.at(place), { icon, title: "Gateway", keyboard: false }).addTo(this.fixed);
    this.show({});
  }

  /** A line from each mote to its parent. A gateway does not tell its place, so the nearest is taken. */
  setTree(routes) {
    this.#routes = new Map(routes.map((route) => [route.id, route]));
    this.tree.clearLayers();
    const places = new Map(this.#motes.map((mote) => [mote.id, mote]));
    for (const { id, parent, link_quality, state } of routes) {
      const from = places.get(id);
      const to = from && (parent == null ? nearest(this.#gateways, from) : places.get(parent));
      if (!to) continue;
      const isDown = state === "overdue" || state === "unreached";
      const dashArray = link_quality < POOR_LINK ? "3 5" : null;
      const ink = { color: colour(isDown ? "faulty" : "quiet"), weight: isDown ? 2.5 : 1.5, dashArray };
      L.polyline([this.at(from), this.at(to)], { ...ink, interactive: false, renderer: this.treeRenderer }).addTo(this.tree);
    }
  }

  /** `bits` has a character for each mote, `region` lists their indices, `faulty` their ids. */
  show({ bits = "", region = [], fixes = [], tracks = [], truth = [], faulty = new Set() }) {
    this.#paintMotes(bits, faulty);
    this.moving.clearLayers();
    const add = (layer) => layer.addTo(this.moving);
    const halo = { stroke: false, fillColor: colour("region"), fillOpacity: 1, interactive: false };
    for (const index of region) {
      const at = this.at(this.#motes[index]);
      add(L.circle(at, { ...halo, radius: this.#regionRadius, renderer: this.regionRenderer }));
    }
    const ink = { color: colour("fix"), interactive: false };
    for (const { points } of tracks) {
      add(L.polyline(points.map(([x, y]) => this.at({ x, y })), { ...ink, weight: 2.5, opacity: 0.6 }));
    }
    for (const fix of fixes) {
      const dashArray = fix.outside ? "5 5" : null;
      const style = { ...ink, radius: fix.radius_m, weight: 1.5, fillOpacity: 0.14, dashArray };
      add(L.circle(this.at(fix), style)).bringToBack(); // so that the motes in it keep their colours
      add(L.circleMarker(this.at(fix), { ...ink, radius: 3.5, stroke: false, fillOpacity: 1 }));
    }
    const icon = L.divIcon({ className: "cross", iconSize: [14, 14] });
    for (const source of truth) add(L.marker(this.at(source), { icon, interactive: false, keyboard: false }));
  }

  /** Zoom out, if need be, until this place is in view too. */
  reveal(place) {
    const [view, at] = [this.map.getBounds(), this.at(place)];
    if (!view.contains(at)) this.map.fitBounds(view.extend(at), { animate: false, padding: [24, 24] });
  }

  centreOn(id) {
    const marker = this.#markers[this.#motes.findIndex((mote) => mote.id === id)];
    if (!marker) return;
    this.map.panTo(marker.getLatLng(), { animate: false });
    marker.openTooltip();
  }

  #label(id) {
    const route = this.#routes.get(id);
    return element("span", "", id, ...(route ? [element("small", "", words.route(route))] : []));
  }

  #paintMotes(bits, faulty) {
    const { x, y } = this.map.getSize();
    const radius = Math.max(1.5, Math.min(5.5, Math.min(x, y) / Math.sqrt(this.#motes.length) / 9));
    const ring = (name) => ({ radius, stroke: true, color: colour(name), weight: 1.5, fillOpacity: 0 });
    const disc = (name, size) => ({ radius: size, stroke: false, fillColor: colour(name), fillOpacity: 1 });
    const styles = {
      0: disc("quiet", radius),
      1: disc("fired", 1.35 * radius),
      "?": ring("quiet"),
      faulty: { ...ring("faulty"), weight: 2.5 },
    };
    this.#motes.forEach(({ id }, index) => {
      const bit = bits[index] ?? "?";
      const look = bit !== "1" && faulty.has(id) ? "faulty" : bit;
      if (look !== this.#looks[index]) this.#markers[index].setStyle(styles[look]);
      this.#looks[index] = look;
    });
  }

  #drawGrid() {
    const span = (values) => values.reduce(([low, high], v) => [Math.min(low, v), Math.max(high, v)], [Infinity, -Infinity]);
    const [[west, east], [south, north]] = ["x", "y"].map((axis) => span(this.#motes.map((mote) => mote[axis])));
    const size = Math.max(east - west, north - south, 10);
    const decade = 10 ** Math.floor(Math.log10(size / 6));
    const pitch = decade * [5, 2, 1].find((step) => step * decade <= size / 6);
    const [x, y] = [west + east, south + north].map((sum) => Math.round(sum / 2 / pitch) * pitch);
    const reach = 40 * pitch;
    const lines = [];
    for (let step = -reach; step <= reach; step += pitch) {
      lines.push([this.at({ x: x + step, y: y - reach }), this.at({ x: x + step, y: y + reach })]);
      lines.push([this.at({ x: x - reach, y: y + step }), this.at({ x: x + reach, y: y + step })]);
    }
    const style = { color: colour("grid"), weight: 1, interactive: false, renderer: this.gridRenderer };
    L.polyline(lines, style).addTo(this.fixed);
  }

  #addTiles(credit) {
    L.tileLayer("tiles/{z}/{x}/{y}", { maxNativeZoom: 19, maxZoom: 23, opacity: 0.85 }).addTo(this.map);
    const control = L.control({ position: "bottomright" });
    // Leaflet's own attribution control would take the credit for markup.
    control.onAdd = () => element("div", "leaflet-control-attribution", credit);
    control.addTo(this.map);
  }
}

function nearest(places, { x, y }) {
  const away = (place) => Math.hypot(place.x - x, place.y - y);
  return places.reduce((best, place) => (away(place) < away(best) ? place : best), places[0]);
}
