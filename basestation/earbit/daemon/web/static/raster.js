// The bits behind a stretch of rounds: a row for each mote, a column for each round.
import { colour } from "./dom.js";

const MAX_ROWS = 24;
const ROW = 14;
const LABEL = 72;

/** Draw the motes that fired most, and call `onPick` with the round that is clicked. */
export function drawRaster(canvas, { motes, rounds }, current, onPick) {
  const rows = busiest(motes, rounds);
  const width = canvas.clientWidth;
  const column = (width - LABEL) / Math.max(rounds.length, 1);
  canvas.width = width * devicePixelRatio;
  canvas.height = Math.max(rows.length, 1) * ROW * devicePixelRatio;
  const pen = canvas.getContext("2d");
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.font = "11px system-ui, sans-serif";
  const fills = { 0: colour("grid"), 1: colour("fired"), "?": "transparent" };
  rows.forEach((mote, row) => {
    pen.fillStyle = colour("soft");
    pen.fillText(motes[mote].id.slice(0, 16), 0, row * ROW + 10, LABEL - 6);
    rounds.forEach(({ bits }, step) => {
      pen.fillStyle = fills[bits[mote]];
      pen.fillRect(LABEL + step * column, row * ROW + 1, column - 1, ROW - 2);
    });
  });
  const step = rounds.findIndex(({ round }) => round === current);
  pen.strokeStyle = colour("ink");
  if (step >= 0) pen.strokeRect(LABEL + step * column - 0.5, 0.5, column, rows.length * ROW - 1);
  canvas.onclick = ({ offsetX }) => {
    const picked = rounds[Math.floor((offsetX - LABEL) / column)];
    if (picked) onPick(picked.round);
  };
}

function busiest(motes, rounds) {
  const firings = motes.map((_, mote) => rounds.filter(({ bits }) => bits[mote] === "1").length);
  const firstAt = (mote) => rounds.findIndex(({ bits }) => bits[mote] === "1");
  return [...motes.keys()]
    .filter((mote) => firings[mote])
    .sort((a, b) => firings[b] - firings[a])
    .slice(0, MAX_ROWS)
    .sort((a, b) => firstAt(a) - firstAt(b));
}
