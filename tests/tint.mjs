// Gives WGSL shaders to Tint, through Dawn's null back end, which needs no GPU.
//
// usage: node tint.mjs PACKAGE < shaders.json
//
// PACKAGE is the folder of npm's `webgpu`. The input is a JSON list of shaders. Dawn prints its
// warnings, and the last line is then a list with Tint's complaint about each shader, or null.

import { readFileSync } from "node:fs";
import { pathToFileURL } from "node:url";

const { create } = await import(pathToFileURL(`${process.argv[2]}/index.js`));
// Dawn lives only as long as this object does.
globalThis.gpu = create(["backend=null"]);
const device = await (await globalThis.gpu.requestAdapter()).requestDevice();

const complaints = [];
for (const code of JSON.parse(readFileSync(0, "utf8"))) {
  device.pushErrorScope("validation");
  const module = device.createShaderModule({ code });
  device.createComputePipeline({ layout: "auto", compute: { module, entryPoint: "main" } });
  complaints.push((await device.popErrorScope())?.message ?? null);
}
device.destroy();
console.log(`\n${JSON.stringify(complaints)}`);
