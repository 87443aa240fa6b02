// Listens to the events that ava's main process hands to its reporter.
'use strict';

const path = require('path');
const { pathToFileURL } = require('url');
const { addOption, hasOption, wrap } = require('./hooks.cjs');
const report = require('./report.cjs');

const OUTSIDE_TESTS = ['hook-failed', 'uncaught-exception', 'unhandled-rejection', 'worker-failed', 'process-exit'];

exports.attach = (script) => {
  if (hasOption(/^(--version|--help|reset-cache|debug)$/)) return;
  report.claim();
  report.expectBeginning('ava');
  process.argv = process.argv.filter((word) => !/^--(no-)?fail-fast(=|$)/.test(word));
  addOption('--no-fail-fast');

  const status = path.join(script.replace(/\/(entrypoints\/)?cli\.m?js$/, ''), 'lib', 'run-status.js');
  import(pathToFileURL(status)).then(({ default: RunStatus }) => listen(RunStatus.prototype));
};

function listen(status) {
  let write;
  const waiting = new Set(); // selected tests that have no result yet
  const broken = new Set();

  function note({ type, testFile: file, title, err, skip, todo, knownFailing }) {
    const id = report.id(file, title === undefined ? [] : [title]);
    if (type === 'selected-test') {
      if (skip || todo) write('skipped', id);
      else waiting.add(id);
    } else if (type === 'test-passed' || type === 'test-failed') {
      const mended = err && /^Test was expected to fail/.test(err.message);
      const outcome = type === 'test-failed' ? 'failed' : knownFailing ? 'skipped' : 'passed';
      write(mended ? 'mended' : outcome, id, err ? describe(err) : '');
      waiting.delete(id);
    } else if (OUTSIDE_TESTS.includes(type) && !broken.has(file)) {
      broken.add(file);
      write('unloaded', report.relative(file), err ? describe(err) : 'Its process ended early.');
    } else if (type === 'worker-finished') {
      write('empty', id);
    }
  }

  wrap(status, 'emitStateChange', (emit, event) => {
    if (event.testFile) {
      write = write || report.begin('ava');
      note(event);
    }
    return emit(event);
  });
  wrap(status, 'suggestExitCode', (suggest, ...given) => {
    for (const id of waiting) write('failed', id, 'It did not finish.');
    if (write) write('end');
    return suggest(...given);
  });
}

// A failed assertion has its values apart from its message.
function describe(error) {
  const details = (error.formattedDetails || error.values || []).map((each) => `${each.label}\n${each.formatted}`);
  return [error.message ? report.describe(error) : '', ...details].join('\n');
}
