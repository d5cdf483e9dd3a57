// A sheet whose picture is a mosaic, or else a plot.

import { addMosaic } from "./mosaic.js";
import { addPlot } from "./plot.js";
import { sheet } from "./sheet.js";

export default sheet((body, model) => {
  const removals = [addMosaic(body, model), addPlot(body, model)];
  return () => {
    for (const remove of removals) remove();
  };
});
