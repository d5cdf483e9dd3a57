// A sheet whose picture is a mosaic, or else a plot.

import { addMosaic } from "../core/mosaic.js";
import { addPlot } from "../core/plot.js";
import { sheet } from "../core/sheet.js";

export default sheet((body, model) => {
  const removals = [addMosaic(body, model), addPlot(body, model)];
  return () => {
    for (const remove of removals) remove();
  };
});
