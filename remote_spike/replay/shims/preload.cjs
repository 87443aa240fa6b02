// Runs as every Node process of a test command starts, and attaches to the runner if this is one.
'use strict';

const fs = require('fs');
const path = require('path');

const JEST = /\/(jest(-cli)?\/bin\/jest|(react-scripts|craco(\/dist)?)\/scripts\/test)\.js$/;

function attach() {
  // The relay left PATH to start us, and a script that npm runs may yet overwrite NODE_OPTIONS.
  const relay = path.join(__dirname, 'relay', 'node');
  if (!process.env.PATH.split(':').includes(relay)) process.env.PATH = `${relay}:${process.env.PATH}`;

  const isTestFile = Boolean(process.env.NODE_TEST_CONTEXT);
  if (process.execArgv.includes('--test') && !isTestFile) {
    require('./node.cjs').attachToParent();
    return;
  }
  const entry = fs.realpathSync(require.resolve(path.resolve(process.argv[1])));
  if (JEST.test(entry)) {
    require('./jest.cjs').attach();
  } else if (isTestFile || !entry.includes('/node_modules/')) {
    const source = fs.readFileSync(entry, 'utf8');
    if (isTestFile || /['"]node:test['"]/.test(source)) require('./node.cjs').attach(entry, source, isTestFile);
  }
}

if (process.env.SPIKE_OUT && !process.env.SPIKE_NESTED && require('worker_threads').isMainThread) {
  try {
    attach();
  } catch (error) {
    // No script, or a Node that we do not understand: it still runs, and its exit code counts.
  }
}
