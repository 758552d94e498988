// Runs the kernel of a WebAssembly module on the buffers that cfgcut sends, and prints them.
const fs = require("fs");

const { buffers, instances, entry } = JSON.parse(fs.readFileSync(0));
const code = new WebAssembly.Module(fs.readFileSync(process.argv[2]));
const { memory, [entry]: kernel } = new WebAssembly.Instance(code).exports;

// The buffers go in new pages, past all that the module itself uses.
const PAGE = 65536;
let address = PAGE * memory.grow(1 + Math.floor((4 * buffers.flat().length) / PAGE));
const views = buffers.map((words) => {
  const view = new Uint32Array(memory.buffer, address, words.length);
  view.set(words);
  address += view.byteLength;
  return view;
});
for (let id = 0; id < instances; id++) {
  kernel(id, ...views.map((view) => view.byteOffset + (id * view.byteLength) / instances));
}
console.log(JSON.stringify({ buffers: views.map((view) => [...view]) }));
