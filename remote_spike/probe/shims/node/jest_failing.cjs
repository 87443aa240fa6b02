// Marks the results of `test.failing` in each of jest's processes, as jest itself does from version 30.
'use strict';

require('./hooks.cjs').afterLoad(/\/jest-circus\/runner\.js$/, (module) => {
  const runFile = module.exports;
  module.exports = async (globalConfig, config, environment, ...rest) => {
    let tests = [];
    const own = environment.handleTestEvent;
    environment.handleTestEvent = (event, state) => {
      if (event.name === 'run_finish' && state.rootDescribeBlock) tests = flatten(state.rootDescribeBlock);
      return own && own.call(environment, event, state);
    };
    const result = await runFile(globalConfig, config, environment, ...rest);
    tests.forEach((test, at) => {
      if (test.failing && result.testResults[at]) result.testResults[at].failing = true;
    });
    return result;
  };
});

function flatten(block) {
  return block.children.flatMap((child) => (child.children ? flatten(child) : [child]));
}
