// The form in which a person says what an incident was.
import { put } from "./api.js";
import { byId } from "./dom.js";

export function showVerdict(incident, site, onSaved) {
  const form = byId("verdict");
  const fields = form.elements;
  const [first, second] = site.projection ? ["lat", "lon"] : ["x", "y"];
  const labels = { lat: "Latitude", lon: "Longitude", x: "x (m)", y: "y (m)" };
  byId("found-first").textContent = labels[first];
  byId("found-second").textContent = labels[second];
  fields.verdict.value = incident.verdict;
  fields.note.value = incident.note;
  fields.first.value = incident.found?.[first] ?? "";
  fields.second.value = incident.found?.[second] ?? "";

  form.oninput = () => {
    byId("saved").textContent = "";
    byId("found").hidden = byId("found").disabled = fields.verdict.value !== "confirmed";
    fields.first.required = fields.second.required = Boolean(fields.first.value || fields.second.value);
  };
  form.oninput();
  form.onsubmit = async (event) => {
    event.preventDefault();
    const placed = !byId("found").disabled && fields.first.value;
    const found = placed ? { [first]: fields.first.valueAsNumber, [second]: fields.second.valueAsNumber } : null;
    try {
      const body = { verdict: fields.verdict.value, note: fields.note.value, found };
      onSaved(await put(`incidents/${incident.id}/verdict`, body));
      byId("saved").textContent = "Saved";
    } catch (error) {
      byId("saved").textContent = `Not saved: ${error.message}`;
    }
  };
}
