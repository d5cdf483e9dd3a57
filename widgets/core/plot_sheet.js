// A sheet whose picture is a plot or a mosaic.

import { addMosaic } from "./mosaic.js";
import { addPlot } from "./plot.js";
import { sheet } from "./sheet.js";

export default sheet((body, view) => {
  addPlot(body, view);
  let added = false; // Most sheets never show a mosaic, and need no canvas for one.
  view.watch("frame", ({ mosaic }) => {
    if (mosaic && !added) addMosaic(body, view);
    added ||= Boolean(mosaic);
  });
});
