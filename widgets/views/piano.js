// A piano roll, with the sound that Python makes of it: see `nblab/ui/views/unsupervised/piano_roll.py`.

import { addCanvas, fitted } from "../core/canvas.js";
import { element, write } from "../core/elements.js";
import { sheet } from "../core/sheet.js";

const [LEFT, TOP, BOTTOM] = [44, 20, 16];
const BLACK_KEYS = [1, 3, 6, 8, 10];
const NARROWEST_BEAT = 20; // A tune that needs more room than there is scrolls sideways.
const WIDEST = 12000;

function layOut(look, { beats, keys: [low, high] }) {
  const row = (look.height - TOP - BOTTOM) / (high - low + 1);
  const x = (beat) => LEFT + (beat * (look.width - LEFT - 1)) / beats;
  return { row, x, y: (pitch) => TOP + (high - pitch) * row };
}

function paintKeys(pen, look, { row, y }, [low, high]) {
  Object.assign(pen, { textAlign: "right", textBaseline: "middle", fillStyle: "#f4f4f4" });
  pen.fillRect(22, y(high), 20, row * (high - low + 1));
  for (let pitch = low; pitch <= high; pitch++) {
    const black = BLACK_KEYS.includes(pitch % 12);
    pen.fillStyle = "#aaa";
    if (black) pen.fillRect(22, y(pitch) + row / 2, 20, 0.75);
    else if (pitch % 12 === 0 || pitch % 12 === 5) pen.fillRect(22, y(pitch) + row, 20, 0.75);
    pen.fillStyle = "#222";
    if (black) pen.fillRect(22, y(pitch), 12, row);
    pen.fillStyle = look.faint;
    if (pitch % 12 === 0) pen.fillText(`C${pitch / 12 - 1}`, 18, y(pitch) + row / 2);
  }
  Object.assign(pen, { strokeStyle: "#aaa", lineWidth: 0.75 });
  pen.strokeRect(22, y(high), 20, row * (high - low + 1));
}

function paintChords(pen, look, { row, x, y }, { chords, keys: [low, high] }) {
  pen.textAlign = "left";
  for (const [start, length, symbol, tones] of chords) {
    const width = x(start + length) - x(start);
    pen.fillStyle = look.text;
    pen.fillText(fitted(pen, symbol, width - 4), x(start) + 3, TOP / 2);
    pen.fillStyle = "#1f83c422";
    for (let pitch = low; pitch <= high; pitch++) {
      if (tones.includes(pitch % 12)) pen.fillRect(x(start), y(pitch) + 0.5, width, row - 1);
    }
  }
}

function paintBars(pen, look, { x }, { beats, bar }) {
  const rule = (beat) => pen.fillRect(Math.floor(x(beat)), TOP, 1, look.height - TOP - BOTTOM);
  pen.fillStyle = "#8882";
  for (let beat = 0; beat <= beats; beat++) rule(beat);
  for (let number = 0; number * bar <= beats; number++) {
    pen.fillStyle = "#8889";
    rule(number * bar);
    pen.fillStyle = look.faint;
    pen.fillText(String(number + 1), x(number * bar) + 3, look.height - BOTTOM / 2 + 1);
  }
}

function paintNotes(pen, look, { row, x, y }, notes, now) {
  for (const [start, length, pitch, colour] of notes) {
    const sounding = now !== null && start <= now && now < start + length;
    pen.fillStyle = sounding ? look.text : colour;
    pen.beginPath();
    pen.roundRect(x(start) + 0.5, y(pitch), Math.max(x(start + length) - x(start) - 1, 1), row, 3);
    pen.fill();
  }
  pen.fillStyle = look.text;
  if (now !== null) pen.fillRect(x(now), TOP, 1.5, look.height - TOP - BOTTOM);
}

function download(name, contents) {
  const href = URL.createObjectURL(new Blob([contents], { type: "audio/midi" }));
  element("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60000);
}

function addRoll(body, model, ask) {
  const el = element("div", { className: "nblab-picture", role: "img" });
  const scroller = element("div", { className: "nblab-roll" }, el);
  const play = element("button", { type: "button", className: "nblab-play" }, "Play");
  const audio = element("audio");
  body.append(scroller, element("div", { className: "nblab-controls" }, play), audio);
  body.parentElement.classList.add("nblab-piano");
  let heard = null; // While a take plays it stays on the roll, however the net goes on learning.

  const shown = () => heard?.frame ?? model.get("frame");
  const { repaint, dispose } = addCanvas(el, (pen, look) => {
    const [frame, now] = [shown(), heard && (audio.currentTime * heard.sound) / 60];
    if (!frame.notes) return;
    const box = layOut(look, frame);
    paintKeys(pen, look, box, frame.keys);
    paintChords(pen, look, box, frame);
    paintBars(pen, look, box, frame);
    paintNotes(pen, look, box, frame.notes, now);
    if (!heard) return;
    scroller.scrollLeft = box.x(now) - scroller.clientWidth / 2;
    repaint();
  });

  function show() {
    const { notes = [], beats = 0 } = shown();
    el.style.minWidth = `${Math.min(NARROWEST_BEAT * beats, WIDEST)}px`;
    el.ariaLabel = `A piano roll of ${notes.length} notes`;
    write(play, heard ? "Stop" : "Play");
    repaint();
  }

  function stop() {
    audio.pause();
    URL.revokeObjectURL(audio.src);
    heard = null;
    show();
  }

  // Every view of the model hears its messages, but only the one that asked should act.
  let wanted = false;
  body.parentElement.addEventListener("click", () => (wanted = true), true);
  model.on("msg:custom", (message, [contents] = []) => {
    if (!wanted || !contents) return;
    wanted = false;
    if (message.file) return download(message.file, contents);
    heard = message;
    audio.src = URL.createObjectURL(new Blob([contents], { type: "audio/wav" }));
    audio.play().then(show, stop);
  });
  audio.onended = stop;
  play.onclick = () => (heard ? stop() : ask("_send_sound"));
  model.on("change:frame", show);
  show();
  return () => {
    stop();
    dispose();
  };
}

export default sheet(addRoll);
