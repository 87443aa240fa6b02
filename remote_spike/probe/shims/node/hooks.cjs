// Ways into a runner that leave its reporters and the rest of its settings as they are.
'use strict';

const Module = require('module');

// Replaces a method with `replacement(original, ...arguments)`, where `original` is bound.
exports.wrap = (owner, name, replacement) => {
  const original = owner[name];
  owner[name] = function (...given) {
    return replacement.call(this, original.bind(this), ...given);
  };
};

// Calls `loaded(module)` for each CommonJS module with such a path, before any other code sees it.
exports.afterLoad = (pattern, loaded) =>
  exports.wrap(Module.prototype, 'load', function (load, file, ...rest) {
    const result = load(file, ...rest);
    if (pattern.test(file)) loaded(this);
    return result;
  });

const endOfOptions = () => (process.argv.includes('--') ? process.argv.indexOf('--') : process.argv.length);

exports.hasOption = (pattern) => process.argv.slice(2, endOfOptions()).some((word) => pattern.test(word));

exports.addOption = (option) => process.argv.splice(endOfOptions(), 0, option);
