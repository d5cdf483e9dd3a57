// A piano roll, with the sound that Python makes of it: see `nblab/ui/views/unsupervised/piano_roll.py`.

import { download, element, write } from "../core/elements.js";
import { addPlot, paintMarks } from "../core/plot.js";
import { sheet } from "../core/sheet.js";

const NARROWEST_BEAT = 20; // A tune that needs more room than there is scrolls sideways.
const WIDEST = 12000;

/** Marks the notes that sound at the beat `now`, and draws a line there. */
function paintPlayhead(pen, look, box, notes, now) {
  const sounding = notes.filter(([start, length]) => start <= now && now < start + length);
  const corners = sounding.flatMap(([at, length, key]) => [at, key - 0.5, at + length, key + 0.5]);
  const points = new Float64Array(corners);
  paintMarks(pen, look, box, [{ kind: "bar", points, colour: look.text, radius: 3, gap: 1 }]);
  pen.fillStyle = look.text;
  pen.fillRect(box.x(now), box.top, 1.5, box.height);
}

function addRoll(body, view) {
  const { model, ask, watch, signal } = view;
  const scroller = element(".nblab-roll");
  const play = element("button.nblab-play", { type: "button" }, "Play");
  const audio = element("audio");
  body.append(scroller, element(".nblab-controls", null, play), audio);
  body.parentElement.classList.add("nblab-piano");
  let heard = null; // While a take plays it stays on the roll, however the net goes on learning.

  const shown = () => heard ?? { scene: model.get("scene"), frame: model.get("frame") };
  const describe = () => `A piano roll of ${shown().frame.notes?.length ?? 0} notes`;
  function overlay(pen, look, box) {
    if (!heard) return;
    const now = (audio.currentTime * heard.sound) / 60;
    paintPlayhead(pen, look, box, heard.frame.notes, now);
    scroller.scrollLeft = box.x(now) - scroller.clientWidth / 2;
    plot.repaintOver();
  }
  const [scene, moving] = [() => shown().scene, () => shown().frame.marks];
  const plot = addPlot(scroller, view, { scene, moving, overlay, describe });

  function show() {
    const beats = scene().axes?.[0].high ?? 0;
    plot.el.style.minWidth = `${Math.min(NARROWEST_BEAT * beats, WIDEST)}px`;
    plot.el.ariaLabel = describe();
    write(play, heard ? "Stop" : "Play");
    plot.repaintUnder();
    plot.repaintOver();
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
    if (message.file) return download(message.file, new Blob([contents], { type: "audio/midi" }));
    heard = { ...shown(), ...message };
    audio.src = URL.createObjectURL(new Blob([contents], { type: "audio/wav" }));
    audio.play().then(show, stop);
  });
  audio.onended = stop;
  play.onclick = () => (heard ? stop() : ask("_send_sound"));
  watch("frame", show);
  signal.addEventListener("abort", stop);
}

export default sheet(addRoll);
