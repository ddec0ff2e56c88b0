"""Sweeps, datasets and retiming on a real Slurm, and a sweep's report in Chromium."""
import csv
import html
import os
import pathlib
import re
import subprocess
import tempfile
import unittest

import h5py
import numpy as np

NEAP = os.path.abspath(os.environ.get("NEAP", "build/neap"))
SLURM = pathlib.Path(__file__).resolve().parent / "slurm"

SCRIPT = """
local neap = require "neap"
return neap.experiment {
  params = { x = 1, word = "" },
  run = function(p, run)
    run:log { step = 1, loss = p.x }
    return { error = (p.x - 9) ^ 2, echo = p.word, task = os.getenv "SLURM_ARRAY_TASK_ID" }
  end,
}
"""
WORDS = ["<script>", "=1+1", '$(touch x); "y"', "it's\n#SBATCH --nodes=9"]


class SweepTest(unittest.TestCase):
    def setUp(self):
        temporary = tempfile.TemporaryDirectory()
        self.addCleanup(temporary.cleanup)
        self.folder = pathlib.Path(temporary.name) / "a b%j"
        self.folder.mkdir()
        (self.folder / "s.lua").write_text(SCRIPT)

    def call(self, *words):
        done = subprocess.run(words, cwd=self.folder, capture_output=True, text=True, timeout=300)
        self.assertEqual(done.returncode, 0, done.stdout + done.stderr)
        return done.stdout

    @unittest.skipIf(os.geteuid() != 0, "a Slurm cluster needs root")
    def test_slurm_runs_a_sweep_a_dataset_and_a_retiming(self):
        dataset = "dataset moving_source cells=12x16 frames=4 --sequences 3 --out"
        retime = "retime 'run/vdb/frame.####.vdb' --speed 0.5"
        self.call("sh", "-c", f"""set -e; "$0" {dataset} whole.h5
            "$0" plume3d cells=12x16x12 frames=3 --vdb --out run; "$0" {retime} 'whole/f.#.vdb'""", NEAP)
        output = self.call(SLURM, "sh", "-c", f"""
            "$0" sweep s.lua "word=$1" --slurm --out sweep & first=$!
            "$0" {dataset} parts.h5 --slurm --jobs 2 & second=$!
            "$0" {retime} 'parts/f.#.vdb' --slurm --jobs=2 && wait $first && wait $second""", NEAP, ",".join(WORDS))
        with open(self.folder / "sweep/results.csv", newline="") as file:
            rows = list(csv.DictReader(file))
        self.assertEqual([(row["echo"].removeprefix("'"), row["task"]) for row in rows], list(zip(WORDS, "1234")))
        self.assertEqual(list(self.folder.rglob("x")), [])
        with h5py.File(self.folder / "whole.h5") as whole, h5py.File(self.folder / "parts.h5") as parts:
            np.testing.assert_array_equal(whole["velocity"], parts["velocity"])
        self.assertIn("parts.h5.shards/2-3.h5", (self.folder / "parts.h5.slurm/task-2.log").read_text())
        self.assertIn("0 frames written, 5 already finished", output)
        self.assertEqual(len(list(self.folder.glob("parts/*.vdb"))), len(list(self.folder.glob("whole/*.vdb"))))

    def test_chromium_sorts_the_table_and_shows_text_as_text(self):
        self.call(NEAP, "sweep", "s.lua", "x=10,2,9", "word=" + ",".join(WORDS[:3]), "--out", "sweep")
        page = self.folder / "sweep/report.html"
        click = '<script>const x = document.querySelectorAll("#trials th")[1]; x.click(); x.click()</script>'
        page.write_text(page.read_text() + click)
        tree = self.call("chromium", "--headless", "--no-sandbox", "--disable-gpu", "--disable-background-networking",
                         "--user-data-dir=chromium", "--dump-dom", page.as_uri())
        rows = [re.findall("<td[^>]*>(.*?)</td>", row) for row in re.findall("<tr>(<td.*?)</tr>", tree)]
        self.assertEqual([row[1] for row in rows], ["10"] * 3 + ["9"] * 3 + ["2"] * 3)
        self.assertEqual({html.unescape(row[0]) for row in rows}, set(WORDS[:3]))
        self.assertIn("x=9</b> has the lowest error, 0.", tree)
