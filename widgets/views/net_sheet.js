// A sheet whose picture is the net.

import { addNet } from "./net.js";
import { sheet } from "./sheet.js";

export default sheet(addNet);
