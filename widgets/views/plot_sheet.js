// A sheet whose picture is one plot.

import { addPlot } from "./plot.js";
import { sheet } from "./sheet.js";

export default sheet(addPlot);
