// Listens to node:test inside each test file's process. Adding a reporter instead would clash with
// the command's own --test-reporter, and would miss a file that is run without --test.
'use strict';

const { createHook } = require('async_hooks');
const path = require('path');
const { fileURLToPath } = require('url');
const report = require('./report.cjs');

const { describe } = report;
const FILTERED = /^(test name does not match pattern|'only' option not set)/;

exports.attachToParent = () => {
  const write = report.begin('node');
  const options = [process.env.NODE_OPTIONS, ...process.execArgv].join(' ');
  if (!/test-isolation[= ]none/.test(options)) return void write('end');

  // Every file runs in this process, and only a test's place tells which it is from.
  const state = { names: [], tests: 0, failed: false, finished: false, crash: '' };
  const fileOf = (event) => report.relative(path.resolve(String(event.file).replace(/^file:.*/, (url) => fileURLToPath(url))));
  report.claim();
  whenRunning((stream) => {
    listen(stream, fileOf, write, state);
    stream.on('test:fail', (event) => {
      if (standsForFile(event, fileOf(event))) write('unloaded', fileOf(event), describe(event.details.error));
    });
  });
  process.on('exit', () => state.finished && write('end'));
};

exports.attach = (entry, source) => {
  const isTestFile = Boolean(process.env.NODE_TEST_CONTEXT);
  if (!isTestFile && /\brun\s*\(\s*\{/.test(source)) return; // a launcher: each of its children reports
  const file = report.relative(entry);
  const write = report.begin('node');
  const state = { names: [], tests: 0, failed: false, finished: false, crash: '' };
  report.claim();

  whenRunning((stream) => listen(stream, () => file, write, state));
  process.on('uncaughtExceptionMonitor', (error) => (state.crash = state.crash || describe(error)));
  process.on('beforeExit', () => (state.finished = true));
  process.on('exit', (code) => {
    const status = process.exitCode || code;
    const ended = state.finished || source.includes('process.exit');
    if (status && !state.failed) write('unloaded', file, state.crash || `Exited with status ${status}.`);
    else if (ended && !state.tests && !source.includes('node:test')) write('passed', `${file}::(whole file)`);
    if (ended || status) write('end');
  });
};

function whenRunning(found) {
  // The root test is the first async resource of its type, and owns the stream of events.
  const hook = createHook({
    init(id, type, trigger, resource) {
      if (type !== 'Test') return;
      hook.disable();
      // It is still under construction.
      Promise.resolve().then(() => resource.reporter && found(resource.reporter));
    },
  }).enable();
}

function standsForFile(event, file) {
  return event.nesting === 0 && (String(event.name).endsWith(file) || path.resolve(event.name) === event.file);
}

function listen(stream, fileOf, write, state) {
  const note = (passed) => (event) => {
    const file = fileOf(event);
    const { type, error } = event.details || {};
    if (type === 'suite' || standsForFile(event, file)) {
      if (!passed) state.crash = state.crash || describe(error);
      return;
    }
    state.tests += 1;
    if (FILTERED.test(event.skip)) return void write('empty', file);
    const outcome = event.skip || event.todo ? 'skipped' : passed ? 'passed' : 'failed';
    state.failed = state.failed || outcome === 'failed';
    const name = [...state.names.slice(0, event.nesting), event.name].join(' > ');
    write(outcome, `${file}::${name}`, passed ? '' : describe(error));
  };
  stream.on('test:start', (event) => (state.names[event.nesting] = event.name));
  stream.on('test:pass', note(true));
  stream.on('test:fail', note(false));
  stream.on('test:plan', (event) => (state.finished = state.finished || event.nesting === 0));
}
