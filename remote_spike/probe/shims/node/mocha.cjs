// Listens to mocha's runner beside the project's reporter.
'use strict';

const { readFileSync } = require('fs');
const { afterLoad, hasOption, wrap } = require('./hooks.cjs');
const report = require('./report.cjs');

const DEFINES_TESTS = /(?<![.\w])(describe|context|suite|it|specify|test)(\.\w+)?\s*\(/;

// What is known so far. `blamed` is what to report as red if the process ends now.
const run = { write: null, results: new Map(), unloaded: 0, blamed: null };

exports.attach = () => {
  if (hasOption(/^(--(version|help|list-\w+|dry-run)|-V|-h|init)$/)) return;
  report.expectBeginning('mocha');
  // Nothing is claimed yet: given options for Node, this process only starts the real one.
  afterLoad(/\/mocha\/lib\/mocha\.c?js$/, (module) => join(module.exports));
  afterLoad(/\/mocha\/lib\/nodejs\/buffered-worker-pool\.c?js$/, (module) => {
    wrap(module.exports.BufferedWorkerPool.prototype, 'run', runInWorker);
  });
};

function begin() {
  if (run.write) return;
  run.write = report.begin('mocha');
  report.claim();
  process.on('exit', () => {
    if (run.blamed) run.write(...run.blamed, 'The process ended here.');
    flush();
  });
}

function flush() {
  for (const result of run.results.values()) run.write(...result);
  run.results.clear();
}

function join(Mocha) {
  wrap(Mocha.Suite.prototype, 'bail', function (bail, ...value) {
    return value.length ? bail(false) : bail();
  });
  if (Mocha.prototype.loadFilesAsync) wrap(Mocha.prototype, 'loadFilesAsync', loadEach);
  wrap(Mocha.prototype, 'loadFiles', loadEachNow);
  wrap(Mocha.prototype, 'ui', (ui, name) => ui((run.ui = name)));
  wrap(Mocha.prototype, 'run', function (start, ...given) {
    if (run.started) return start(...given); // by a test
    run.started = this;
    begin();
    this.options.bail = false;
    const runner = start(...given);
    runner.failures += run.unloaded;
    if (!(runner.isParallelMode && runner.isParallelMode())) listen(runner, this.files);
    return runner.prependListener('end', () => {
      run.blamed = null;
      flush();
      run.write('end');
    });
  });
}

// Left to itself, mocha runs nothing once a file has failed to load. This yields to load each in turn.
function* eachFile(mocha) {
  begin();
  const { files, suite } = mocha;
  for (const file of files) {
    mocha.files = [file];
    run.blamed = ['unloaded', report.relative(file)];
    const [suites, tests] = [suite.suites.length, suite.tests.length];
    let failed = false;
    yield (error) => {
      console.error(error);
      run.write(...run.blamed, report.describe(error));
      run.unloaded += 1;
      failed = true;
    };
    if (failed) {
      suite.suites.length = suites;
      suite.tests.length = tests;
      mocha.ui(run.ui); // or the next file's tests would land in a suite that was left open
    } else if (hasTests(suite, file) || DEFINES_TESTS.test(readFileSync(file, 'utf8'))) {
      run.write('empty', report.relative(file));
    } else {
      run.write('passed', report.id(file, ['(whole file)'])); // a helper or a plain script
    }
  }
  mocha.files = files;
  run.blamed = null;
}

async function loadEach(load, ...given) {
  if (run.started) return load(...given);
  for (const failed of eachFile(this)) await load(...given).catch(failed);
}

// Before mocha 7, files are loaded as the run starts.
function loadEachNow(load, ...given) {
  if (this !== run.started) return load(...given);
  for (const failed of eachFile(this)) {
    try {
      load(...given);
    } catch (error) {
      failed(error);
    }
  }
}

function titles(test) {
  if (test.titlePath) return test.titlePath();
  return test.parent ? [...titles(test.parent), test.title] : []; // before mocha 4
}

function listen(runner, files) {
  runner.on('test', (test) => (run.blamed = ['failed', report.id(fileOf(test), titles(test))]));
  runner.on('test end', () => (run.blamed = null));
  for (const event of ['pass', 'fail', 'pending']) {
    runner.on(event, (test, error) => {
      // A hook at the top, or an error outside of any test, stops every file.
      const everywhere = test.type !== 'test' && (!test.parent || test.parent.root);
      const stopped = everywhere && files.filter((file) => hasTests(runner.suite, file));
      for (const file of stopped || [fileOf(test)]) note(event, test, error, file);
    });
  }
}

function fileOf(test) {
  return test.file || (test.parent ? fileOf(test.parent) : process.argv[1]);
}

function hasTests(root, file) {
  return [...root.suites, ...root.tests].some((each) => each.file === file);
}

async function runInWorker(start, file, ...rest) {
  try {
    const result = await start(file, ...rest);
    for (const { eventName, data, error } of result.events) {
      if (['pass', 'fail', 'pending'].includes(eventName)) note(eventName, data, error, file);
    }
    return result;
  } catch (error) {
    run.write('unloaded', report.relative(file), report.describe(error));
    throw error;
  }
}

function note(event, test, error, file) {
  const isHook = test.type !== 'test';
  const names = titles(test);
  if (isHook) return void run.write('unloaded', report.id(file, names.slice(0, -1)), report.describe(error));
  // A test may fail after it has passed, as when it calls `done` twice.
  if (run.results.has(test) && event !== 'fail') return;
  const outcome = { pass: 'passed', fail: 'failed', pending: 'skipped' }[event];
  run.results.set(test, [outcome, report.id(file, names), error ? report.describe(error) : '']);
}
