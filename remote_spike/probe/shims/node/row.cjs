// For a runner that is a row of the table, and that Node.js runs: add its words, or keep the TAP that it prints.
'use strict';

const fs = require('fs');
const path = require('path');

exports.attach = (script, source, row) => {
  const place = row.task ? process.argv.findIndex((word, at) => at > 1 && new RegExp(`^(${row.task})$`).test(word)) : 1;
  if (place < 0) return;
  process.env.SPIKE_NESTED = '1';
  const out = path.join(process.env.SPIKE_OUT, `${row.name}-${process.pid}`);
  const words = (text) => text.split(' ').filter(Boolean).map((word) => word.replace('{out}/', `${out}-`));
  fs.writeFileSync(`${out}.began`, '');
  process.argv.splice(place + 1, 0, ...words(row.adds));
  for (const [name, value] of words(row.variables).map((word) => word.split(/=(.*)/))) process.env[name] = value;
  if (row.adds) return;

  const [file, write, { writeSync }] = [fs.openSync(`${out}.tap`, 'a'), process.stdout.write, fs];
  process.stdout.write = function keeping(text, ...rest) {
    writeSync(file, text);
    return write.call(this, text, ...rest);
  };
};
