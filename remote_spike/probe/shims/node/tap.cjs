// Reads the TAP that each of node-tap's test files prints, which has changed less than its API has.
// A test is a `t.test`. Assertions have no steady names, so one outside of any test counts for its file.
'use strict';

const { addOption, hasOption, wrap } = require('./hooks.cjs');
const report = require('./report.cjs');

const OTHER_COMMANDS = /^(--(version|versions|help|dump-config)|-v|-h|build|plugin|report|repl|list|config|version)$/;
const POINT = /^( *)(not )?ok \d+(?: - ((?:[^\\#]|\\.)*?))?(?: # (.*?))?( \{)?$/;

exports.attach = (script, source) => (source === undefined ? attachToRunner() : attachToFile(script, source));

function attachToRunner() {
  if (hasOption(OTHER_COMMANDS)) return;
  report.expectBeginning('tap');
  process.env.SPIKE_SHIM = 'node/tap.cjs'; // a test file may get tap through a helper
  addOption('--no-bail');
}

function attachToFile(script, source) {
  if (process.env.SPIKE_SHIM && !process.env.TAP_CHILD_ID) return; // a `before` script, or a tool
  report.claim();
  const file = report.relative(script);
  const write = report.begin('tap');
  const reader = new Reader(script, write);
  let finished = source.includes('process.exit');
  let crash = '';

  let rest = '';
  wrap(process.stdout, 'write', (print, chunk, ...given) => {
    const lines = (rest + chunk).split('\n');
    rest = lines.pop().slice(-10000);
    for (const line of lines) reader.take(line.slice(0, 10000));
    return print(chunk, ...given);
  });
  process.on('uncaughtExceptionMonitor', (error) => (crash = crash || report.describe(error)));
  process.on('beforeExit', () => (finished = true));
  process.on('exit', (code) => {
    reader.flush();
    const status = process.exitCode || code;
    if (status && !reader.failed) write('unloaded', file, crash || `Exited with status ${status}.`);
    else if (finished && !reader.failed && !reader.tests) write(reader.skipped ? 'skipped' : 'passed', `${file}::(whole file)`);
    if (finished || status) write('end');
  });
}

class Reader {
  constructor(file, write) {
    Object.assign(this, { file, write, names: [], tests: 0, failed: false, skipped: false, said: '' });
    this.held = null; // a result that waits for the lines which explain it
    this.block = null; // the line that will close the YAML block that we are in
  }

  take(line) {
    if (this.block) {
      if (line === this.block) this.block = null;
      else if (this.said.length < 1600) this.said += `${line.trim()}\n`;
      return;
    }
    if (this.afterPoint && /^ +---$/.test(line)) return void (this.block = line.replace('---', '...'));
    const point = POINT.exec(line);
    const heading = /^( *)# Subtest(?:: (.*))?$/.exec(line);
    this.afterPoint = Boolean(point);
    if (point) this.point(point[1].length / 4, !point[2], point[3], point[4] || '', Boolean(point[5]));
    else if (heading) this.names.splice(heading[1].length / 4, Infinity, unescape(heading[2]));
    else if (line.startsWith('1..0')) this.skipped = true;
  }

  point(depth, ok, name, directive, opens) {
    this.flush();
    const isTest = opens || this.names.length > depth;
    this.names.length = Math.min(depth, this.names.length);
    const id = report.id(this.file, [...this.names, unescape(name)]);
    if (opens) this.names.push(unescape(name)); // a buffered test, whose result comes before its parts
    if (/^(SKIP|TODO)/i.test(directive)) {
      if (/^SKIP filter/.test(directive)) this.write('empty', report.relative(this.file));
      else this.held = ['skipped', id];
      this.tests += 1;
    } else if (isTest) {
      this.held = [ok ? 'passed' : 'failed', id];
      this.tests += 1;
    } else if (!ok) {
      this.said += `${unescape(name)}\n`;
      if (!depth) this.held = ['unloaded', report.relative(this.file)];
    }
    if (this.held && !ok && this.held[0] !== 'skipped') this.failed = true;
    if (ok) this.flush();
  }

  flush() {
    if (!this.held) return;
    this.write(...this.held, this.said);
    this.held = null;
    this.said = '';
  }
}

function unescape(name = '') {
  return name.replace(/\\([\\#])/g, '$1');
}
