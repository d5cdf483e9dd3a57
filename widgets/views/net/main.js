// A sheet whose picture is the net.

import { sheet } from "../../core/sheet.js";
import { addNet } from "./net.js";

export default sheet(addNet);
