"""Runs the checks against outside programs, and closes with "outside: N passed, N failed, N skipped"."""
import os
import sys
import unittest

result = unittest.TextTestRunner(sys.stdout).run(unittest.defaultTestLoader.discover(os.path.dirname(__file__)))
# A test with failed subtests counts once.
failed = len({getattr(test, "test_case", test).id() for test, _ in result.failures + result.errors})
skipped = len(result.skipped)
print(f"outside: {max(0, result.testsRun - failed - skipped)} passed, {failed} failed, {skipped} skipped")
sys.exit(not result.wasSuccessful())
