"""Runs the checks of this folder, or of the one given, and closes with "FOLDER: N passed, N failed, N skipped"."""
import os
import sys
import unittest

folder = sys.argv[1] if len(sys.argv) > 1 else os.path.dirname(os.path.abspath(__file__))
result = unittest.TextTestRunner(sys.stdout).run(unittest.defaultTestLoader.discover(folder))
# A test with failed subtests counts once.
failed = len({getattr(test, "test_case", test).id() for test, _ in result.failures + result.errors})
skipped = len(result.skipped)
passed = max(0, result.testsRun - failed - skipped)
print(f"{os.path.basename(folder)}: {passed} passed, {failed} failed, {skipped} skipped")
sys.exit(not result.wasSuccessful())
