// usage: node run.mjs MODULE.wasm
// Runs each export whose name starts with `check_` in an instance of its own, since a panic traps.
import { readFileSync } from "node:fs";
import { WASI } from "node:wasi";

// The checks that must panic, and with what.
const refusals = {
  check_live_stream: /could not start the thread that reads its source/,
  check_timeout_without_clock: /has no clock/,
};

const module = new WebAssembly.Module(readFileSync(process.argv[2]));
const usesWasi = WebAssembly.Module.imports(module).some((item) => item.module.startsWith("wasi"));
const checks = WebAssembly.Module.exports(module).filter(({ name }) => name.startsWith("check_"));
if (checks.length === 0) throw new Error("the module exports no check");

// Returns the panic's message, if there is one.
function run(name) {
  let message;
  const report_panic = (start, length) => {
    message = Buffer.from(instance.exports.memory.buffer, start, length).toString();
  };
  const wasi = new WASI({ version: "preview1" });
  const instance = new WebAssembly.Instance(module, { ...wasi.getImportObject(), host: { report_panic } });
  if (usesWasi) wasi.initialize(instance);
  try {
    instance.exports.set_panic_hook();
    instance.exports[name]();
  } catch (trap) {
    return message ?? String(trap);
  }
}

for (const { name } of checks) {
  const panic = run(name);
  const passed = name in refusals ? refusals[name].test(panic) : panic === undefined;
  console.log(passed ? `ok   ${name}` : `FAIL ${name}: ${panic ?? "no panic"}`);
  if (!passed) process.exitCode = 1;
}
