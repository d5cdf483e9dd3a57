// A sheet whose picture is one plot.

import { addPlot } from "../core/plot.js";
import { sheet } from "../core/sheet.js";

export default sheet(addPlot);
