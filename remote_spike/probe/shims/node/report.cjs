// Writes the lines that portable/results/journal.py reads.
'use strict';

const { existsSync, openSync, statSync, writeSync } = require('fs'); // taken now, since tests mock them
const path = require('path');

const { SPIKE_OUT, SPIKE_ROOT } = process.env;
const stringify = JSON.stringify;

const journal = (runner) => path.join(SPIKE_OUT, `${runner}.jsonl`);

exports.relative = (file) => path.relative(SPIKE_ROOT, file);

exports.id = (file, names) => exports.relative(file) + (names.length ? `::${names.join(' > ')}` : '');

exports.describe = (error) => {
  const cause = (error && error.code === 'ERR_TEST_FAILURE' && error.cause) || error;
  return cause && cause.message ? `${cause.name || 'Error'}: ${cause.message}` : String(cause);
};

exports.begin = (runner) => {
  const file = openSync(journal(runner), 'a');
  const writer = Math.random().toString(36).slice(2, 10);
  const write = (kind, subject = '', text = '') =>
    writeSync(file, `${stringify([writer, kind, subject.slice(0, 1000), String(text).slice(0, 1600)])}\n`);
  write('begin', 'node', process.versions.node);
  return write;
};

// From here on, a runner that starts was started by a test, and its results are that test's business.
exports.claim = () => {
  process.env.SPIKE_NESTED = '1';
};

// If this process fails before it or a child has begun to report, no test is to blame.
exports.expectBeginning = (runner) => {
  const size = () => (existsSync(journal(runner)) ? statSync(journal(runner)).size : 0);
  const before = size();
  process.on('exit', (code) => {
    if (!(process.exitCode || code) || size() > before) return;
    const write = exports.begin(runner);
    write('fault', '', `${runner} stopped before it loaded a test`);
    write('end');
  });
};
