// Writes the lines that runners/journal.py reads.
'use strict';

const { openSync, writeSync } = require('fs'); // taken now, since tests mock them
const path = require('path');

const { SPIKE_OUT, SPIKE_ROOT } = process.env;
const stringify = JSON.stringify;

exports.relative = (file) => path.relative(SPIKE_ROOT, file);

exports.begin = (runner) => {
  const file = openSync(path.join(SPIKE_OUT, `${runner}.jsonl`), 'a');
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
