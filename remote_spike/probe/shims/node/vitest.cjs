// Joins a running vitest as one more reporter. Naming it with --reporter would displace the project's own.
'use strict';

const path = require('path');
const { pathToFileURL } = require('url');
const { addOption, hasOption, wrap } = require('./hooks.cjs');
const report = require('./report.cjs');

const OTHER_COMMANDS = ['list', 'init', 'bench', 'complete'];

exports.attach = (script) => {
  if (hasOption(/^(--(version|help|clearCache)|-v|-h)$/) || OTHER_COMMANDS.includes(process.argv[2])) return;
  report.claim();
  report.expectBeginning('vitest');
  if (!hasOption(/^--run$/)) addOption('--run'); // older versions watch for changes even with no terminal

  let joined = false;
  const meet = (vitest) => {
    if (!joined) join(vitest);
    joined = true;
  };
  // Its instance is handed to each reporter and to the sequencer. A project may replace either of them.
  const load = (name) => import(pathToFileURL(path.join(path.dirname(script), 'dist', name))).catch(() => ({}));
  Promise.all([load('node.js'), load('reporters.js')]).then(([main, reporters]) => {
    for (const { prototype } of Object.values(main.ReportersMap || reporters.ReportersMap || {})) {
      if (prototype.onInit) wrap(prototype, 'onInit', (onInit, vitest) => (meet(vitest), onInit(vitest)));
    }
    if (!main.BaseSequencer) return;
    wrap(main.BaseSequencer.prototype, 'sort', function (sort, files) {
      meet(this.ctx);
      return sort(files);
    });
  });
};

function join(vitest) {
  const write = report.begin('vitest');
  for (const { config } of [vitest, ...vitest.projects]) config.bail = 0;
  let ended = false;
  const end = () => {
    if (!ended) writeResults(vitest, write);
    ended = true;
  };
  vitest.reporters.push({ onFinished: end, onTestRunEnd: end }); // the second replaces the first in vitest 4
}

function writeResults(vitest, write) {
  const { config, state } = vitest;
  const filtered = config.testNamePattern || config.tagsFilter || hasOption(/:\d+$/);
  const why = (errors) => errors.map(report.describe).join('\n');

  function visit(task, file, names, afterFailedHook) {
    const { state: ending, errors = [] } = task.result || {};
    const id = report.id(file, names);
    if (task.tasks) {
      const broke = ending === 'fail' && errors.length > 0;
      if (broke) write('unloaded', id, why(errors));
      else if (!names.length) write('empty', id);
      for (const inner of task.tasks) visit(inner, file, [...names, inner.name], afterFailedHook || broke);
    } else if (ending === 'fail') {
      const mended = task.fails && why(errors).includes('Expect test to fail');
      write(mended ? 'mended' : 'failed', id, why(errors));
    } else if (ending === 'pass') {
      write(task.fails ? 'skipped' : 'passed', id);
    } else if ((ending === 'skip' || task.mode === 'skip' || task.mode === 'todo') && !afterFailedHook) {
      if (!filtered || task.mode === 'run') write('skipped', id);
    }
  }

  // Projects may each run a file in their own way, and finish in any order.
  const files = [...state.getFiles()].sort((a, b) => (a.projectName || '').localeCompare(b.projectName || ''));
  for (const file of files) visit(file, file.filepath, [], false);
  for (const error of config.dangerouslyIgnoreUnhandledErrors ? [] : state.getUnhandledErrors()) {
    const blamed = error.VITEST_TEST_PATH ? [{ filepath: error.VITEST_TEST_PATH }] : files.filter(unfinished);
    for (const file of blamed) write('unloaded', report.relative(file.filepath), report.describe(error));
  }
  write('end');
}

function unfinished(file) {
  return file.mode !== 'skip' && !['pass', 'fail', 'skip'].includes((file.result || {}).state);
}
