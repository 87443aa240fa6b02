// Runs as every Node process of a test command starts, and attaches to the runner if this is one.
'use strict';

const fs = require('fs');
const path = require('path');

function attach() {
  // The relay left PATH to start us, and a script that npm runs may yet overwrite NODE_OPTIONS.
  const relay = path.join(__dirname, '..', 'relay', 'node');
  if (!process.env.PATH.split(':').includes(relay)) process.env.PATH = `${relay}:${process.env.PATH}`;

  const isTestFile = Boolean(process.env.NODE_TEST_CONTEXT);
  if (process.execArgv.includes('--test') && !isTestFile) return require('./node_test.cjs').attachToParent();

  const script = fs.realpathSync(require.resolve(path.resolve(process.argv[1])));
  if (isTestFile) return require('./node_test.cjs').attach(script, fs.readFileSync(script, 'utf8'));

  const runners = require('../scripts.json');
  const shimFor = (key, text) => runners.find((runner) => runner[key] && new RegExp(runner[key]).test(text));
  const started = shimFor('path', script);
  if (started) return require(`../${started.shim}`).attach(script, undefined, started.row);
  if (script.includes('/node_modules/')) return;

  // A test file that is run directly, or by a runner whose shim has asked for its children.
  const source = fs.readFileSync(script, 'utf8');
  const named = shimFor('text', source) || {};
  const shim = process.env.SPIKE_SHIM || named.shim;
  if (shim) require(`../${shim}`).attach(script, source, named.row);
}

// Deno and Bun obey NODE_OPTIONS too, and Deno may forbid even a look at the variables.
const isNode = !globalThis.Deno && !globalThis.Bun;
if (isNode && process.env.SPIKE_OUT && !process.env.SPIKE_NESTED && require('worker_threads').isMainThread) {
  try {
    attach();
  } catch (error) {
    // No script, or a Node that we do not understand: it still runs, and its exit code counts.
  }
}
