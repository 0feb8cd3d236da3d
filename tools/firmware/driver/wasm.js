// Runs one of the programs as a WebAssembly module, and passes its frames to standard output.
const code = require("node:fs").readFileSync(process.argv[2]);
const output = [];
const board = {
  write: (start, len) => output.push(Buffer.from(exported.memory.buffer.slice(start, start + len))),
  exit: (success) => {
    process.exitCode = success ? 0 : 1;
    throw board.exit;
  },
};
const exported = new WebAssembly.Instance(new WebAssembly.Module(code), { board }).exports;
try {
  exported.main();
} catch (thrown) {
  if (thrown !== board.exit) throw thrown;
}
process.stdout.write(Buffer.concat(output));
