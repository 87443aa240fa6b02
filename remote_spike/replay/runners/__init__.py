"""One module for each test runner: `read(reports, found)` adds what its reports hold."""
