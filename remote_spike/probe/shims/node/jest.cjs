// Joins jest as its results processor, which leaves the project's reporters and --json as they are.
'use strict';

const report = require('./report.cjs');

const RUNS_NO_TESTS = /^(--(version|help|listTests|showConfig|clearCache|init)|-v|-h)$/;
const OUTCOMES = { passed: 'passed', failed: 'failed' };
const IF_MEANT_TO_FAIL = { passed: 'skipped', failed: 'mended' };

// Kept on the process, since jest may load this file a second time.
const WRITE = Symbol.for('spike.jest');

const has = (option) => process.argv.some((argument) => option.test(argument));

module.exports = (results) => {
  const write = process[WRITE];
  const filtered = has(/^(-t|--testNamePattern|--test-name-pattern)(=|$)/);
  // Projects may run one file each in their own way, and finish in any order.
  const project = (suite) => (suite.displayName ? suite.displayName.name : '');
  for (const suite of [...results.testResults].sort((a, b) => project(a).localeCompare(project(b)))) {
    const file = report.relative(suite.testFilePath);
    if (suite.testExecError && !suite.testResults.length) write('unloaded', file, suite.failureMessage);
    if (filtered && !suite.testExecError) write('empty', file);
    for (const test of suite.testResults) {
      if (filtered && test.status === 'pending') continue;
      const name = [...test.ancestorTitles, test.title].join(' > ');
      const outcome = (test.failing ? IF_MEANT_TO_FAIL : OUTCOMES)[test.status];
      write(outcome || 'skipped', `${file}::${name}`, test.failureMessages.join('\n'));
    }
  }
  write('end');
  return results;
};

module.exports.attach = () => {
  if (has(RUNS_NO_TESTS)) return;
  report.claim();
  if (has(/^--(testResultsProcessor|test-results-processor)/)) return;
  process[WRITE] = report.begin('jest');
  process.env.NODE_OPTIONS += ` --require "${require.resolve('./jest_failing.cjs')}"`; // for its workers
  require('./jest_failing.cjs');
  // A jest that bails leaves without its results. Running on cannot change the exit code.
  const isBail = (argument) => /^(--bail|-b)(=|$)/.test(argument || '');
  const given = process.argv
    .slice(2)
    .filter((argument, at, all) => !isBail(argument) && !(isBail(all[at - 1]) && /^\d+$/.test(argument)));
  const added = [`--testResultsProcessor=${__filename}`, '--bail=0'];
  if (process.env.SPIKE_CACHE && !has(/^--cache-?[dD]irectory/)) {
    added.push(`--cacheDirectory=${process.env.SPIKE_CACHE}/jest`);
  }
  process.argv.splice(2, Infinity, ...added, ...given);
};
