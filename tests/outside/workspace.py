"""A temporary folder in which a test runs Neap."""
import json
import os
import pathlib
import subprocess
import tempfile
import unittest

NEAP = os.path.abspath(os.environ.get("NEAP", "build/neap"))


class Workspace(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = pathlib.Path(folder.name)

    def neap(self, *words, status=0):
        done = subprocess.run([NEAP, *words], cwd=self.folder, capture_output=True, text=True, timeout=120)
        self.assertEqual(done.returncode, status, done.stderr)
        return done.stderr if status else done.stdout

    def value(self, code):
        return json.loads(self.neap("-e", f"print(require('neap.json').encode((function() {code} end)()))"))
