"""The main job on a small dataset that mantaflow made: NumPy scores its predictions, and Chromium shows its report."""
import json
import os
import pathlib
import re
import shutil
import subprocess
import tempfile
import unittest

import h5py
import numpy as np
from PIL import Image, ImageColor, ImageSequence

ROOT = pathlib.Path(__file__).resolve().parents[2]
NEAP = os.path.abspath(os.environ.get("NEAP", "build/neap"))

SEQUENCES, TRAINING, FRAMES = 20, 18, 51


def frames_of(path):
    with Image.open(path) as image:
        return [np.asarray(frame.convert("RGB")) for frame in ImageSequence.Iterator(image)]


class WorldModelTest(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        folder = tempfile.TemporaryDirectory()
        cls.addClassCleanup(folder.cleanup)
        cls.folder = pathlib.Path(folder.name)
        cls.call(ROOT / "scripts/bench/peers/mantaflow.py", "dataset", "manta.h5",
                 f"--sequences={SEQUENCES}", f"--frames={FRAMES}")
        cls.call(ROOT / "scripts/start", "data=manta.h5", "autoencoder_steps=800", "integrator_steps=300",
                 "--out", "run")

    @classmethod
    def call(cls, *words):
        done = subprocess.run(words, cwd=cls.folder, capture_output=True, text=True, timeout=900)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def test_the_model_beats_both_baselines(self):
        self.call(NEAP, "predict", "run/model.h5", "manta.h5", "--out", "predicted.h5")
        with h5py.File(self.folder / "manta.h5") as data, h5py.File(self.folder / "predicted.h5") as predicted:
            velocity, prediction = data["velocity"][:].astype("f8"), predicted["velocity"][TRAINING:, 1:]
        truth = velocity[TRAINING:, 1:]
        guesses = {"error_50": prediction, "mean_error_50": velocity[:TRAINING, 1:].mean(0),
                   "persistence_error_50": velocity[TRAINING:, :1]}
        errors = {name: np.linalg.norm(guess - truth) / np.linalg.norm(truth) for name, guess in guesses.items()}
        reported = json.loads((self.folder / "run/result.json").read_text())
        for name, error in errors.items():
            self.assertAlmostEqual(reported[name], error, 5)
        self.assertLess(errors["error_50"], 0.7 * min(errors["mean_error_50"], errors["persistence_error_50"]))

    def test_numpy_agrees_with_every_measure(self):
        self.call(NEAP, "predict", "run/model.h5", "manta.h5", "--out", "from3.h5", "--context", "3")
        self.call(NEAP, "evaluate", "run/model.h5", "manta.h5", "--out", "scores.json", "--context", "3")
        with h5py.File(self.folder / "manta.h5") as data, h5py.File(self.folder / "from3.h5") as predicted:
            truth, guess = (file["velocity"][TRAINING:, 3:].astype("f8") for file in (data, predicted))
        found, space = json.loads((self.folder / "scores.json").read_text())["fields"]["velocity"]["model"], (2, 3)
        vrmse = np.sqrt(((guess - truth)**2).mean(space) / (truth.var(space) + 1e-7)).mean()
        self.assertAlmostEqual(found["vrmse"], vrmse, 4)
        self.assertAlmostEqual(found["energy"], (guess**2).sum() / (truth**2).sum(), 5)
        centred = [(v - v.mean(space, keepdims=True)).reshape(*v.shape[:2], -1) for v in (guess, truth)]
        correlation = np.mean([[np.corrcoef(*pair)[0, 1] for pair in zip(*pairs)] for pairs in zip(*centred)], 0)
        np.testing.assert_allclose([row["correlation"] for row in found["by_frame"]], correlation, atol=1e-5)
        holds, energy = correlation >= 0.8, (truth**2).mean((0, 2, 3, 4))
        lasts = np.cumprod(holds | (energy < 0.01 * energy.mean()))
        self.assertEqual(found["correlated_frames"], (lasts * holds).sum())
        # The shells leave out only the corners of the transform, which hold next to nothing.
        self.assertAlmostEqual(sum(found["spectrum"]) / (guess[:, ::-3]**2).mean(), 1, 2)

    def test_chromium_shows_the_report_away_from_its_folder(self):
        page = pathlib.Path(shutil.copy(self.folder / "run/report.html", self.folder))
        tree = self.call("chromium", "--headless", "--no-sandbox", "--disable-gpu", "--disable-background-networking",
                         "--user-data-dir=chromium", "--force-color-profile=srgb", "--window-size=1100,4000",
                         "--screenshot=page.png", "--dump-dom", page.as_uri())
        headings = ["Smoke", "Speed", "Error of the held-out sequences", "Energy spectrum", "Data", "Curves", "Results",
                    "Parameters"]
        self.assertEqual(re.findall("<h2>(.*?)</h2>", tree), headings)
        shown = frames_of(self.folder / "page.png")[0]

        # The browser may be at any frame, but the row through a movie's colour bars is the same in all.
        for name in "movie.png", "speed.png":
            frames = frames_of(self.folder / "run" / name)
            self.assertEqual(len(frames), FRAMES)
            bars = max(frames[0], key=lambda row: len(np.unique(row, axis=0)))
            self.assertGreater(len(np.unique(bars, axis=0)), 100)
            self.assertTrue(bars.tobytes() in shown.tobytes(), f"{name} is not shown")

        # A legend's sample alone has under 60 pixels.
        colours = set(re.findall('<polyline stroke="(#[0-9a-f]+)"', tree))
        self.assertEqual(len(colours), 5)
        for colour in colours:
            near = np.abs(shown.astype(int) - ImageColor.getrgb(colour)).max(-1) < 40
            self.assertGreater(near.sum(), 200, f"the curve in {colour} is not drawn")


class MemoryTest(unittest.TestCase):
    def test_every_kind_trains_on_four_times_the_memory_that_it_uses(self):
        with tempfile.TemporaryDirectory() as folder:
            subprocess.run([NEAP, "dataset", "moving_source", "frames=50", "--sequences=500", "--out=big.h5"],
                           cwd=folder, check=True, capture_output=True)
            cap = 500 * 50 * 64 * 48 * 3 * 4 // 4
            for kind in "latent", "recurrent", "generator", "grid", "linear":
                words = [NEAP, "world_model", "data=big.h5", "fields=all", f"model={kind}", "held_out=2", "steps=20",
                         "autoencoder_steps=20", "integrator_steps=20", "--out", kind]
                # A child's peak starts from that of the process that forked it, so a small one must do the forking.
                done = subprocess.run(["/usr/bin/time", "-f%M", *words], cwd=folder, capture_output=True, text=True)
                self.assertEqual(done.returncode, 0, done.stderr)
                self.assertLess(int(done.stderr.split()[-1]) * 1024, cap, kind)
