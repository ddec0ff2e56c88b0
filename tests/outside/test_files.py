"""h5py and Pillow read what Neap writes, and Neap reads what h5py writes."""
import base64
import csv
import json
import re
import subprocess
import unittest

import h5py
import numpy as np
from PIL import Image
from workspace import NEAP, Workspace

# Two sequences of three frames on a 5x4 grid, in which no two numbers are equal, and float16 holds them all.
VELOCITY = np.arange(2 * 3 * 4 * 5 * 2, dtype="f4").reshape(2, 3, 4, 5, 2)


class FilesTest(Workspace):
    def script(self, text, *words):
        (self.folder / "script.lua").write_text('local neap = require "neap"\n' + text)
        self.neap("script.lua", "--out", "run", *words)

    def refusal(self, code="neap.dataset('a.h5'):read('velocity', 1)"):
        message = self.neap("-e", code, status=1)
        self.assertRegex(message, r"\A[^\n]*a\.h5[^\n]*\n\Z")
        return message

    def test_h5py_reads_a_saved_table(self):
        self.neap("-e", """neap.save('a.h5', { net = { neap.tensor { { 1, 2, 3 }, { 4, 5, 6 } } },
            wide = neap.ones { 40, 30 }, id = neap.tensor(7, 'int64') }, { text = 'é', on = true, rate = 0.1 })""")
        with h5py.File(self.folder / "a.h5") as file:
            np.testing.assert_array_equal(file["net/1"], [[1, 2, 3], [4, 5, 6]])
            self.assertEqual((file["wide"][:].sum(), file["wide"].fletcher32), (1200, True))
            self.assertEqual((file["id"][()], file["id"].dtype), (7, np.int64))
            self.assertEqual(dict(file.attrs), {"text": "é", "on": True, "rate": 0.1, "format_version": 1})
            self.assertIsInstance(file.attrs["on"], np.bool_)

    def test_neap_loads_what_h5py_wrote(self):
        with h5py.File(self.folder / "a.h5", "w") as file:
            file["group/x"], file["flags"], file["text"] = VELOCITY[0, 0], [True, False], "passed over"
            file["alias"] = h5py.SoftLink("/flags")
            file.attrs.update(text="é", fixed=np.bytes_("abc"), on=False, half=np.float16(0.5), list=[1, 2])
        tensors, attributes = self.value("return { neap.load 'a.h5' }")
        self.assertEqual(tensors, {"group": {"x": VELOCITY[0, 0].tolist()}, "flags": [1, 0], "alias": [1, 0]})
        self.assertEqual(attributes, {"text": "é", "fixed": "abc", "on": False, "half": 0.5})

    def test_datasets_of_any_type_and_storage_read_the_same(self):
        storages = [{}, {"chunks": (2, 2, 3, 2, 1)}, {"compression": "gzip", "shuffle": True}, {"compression": "lzf"}]
        for dtype in "f2", "f4", ">f4", "f8", "u1", "i8":
            for storage in storages:
                with h5py.File(self.folder / "a.h5", "w", userblock_size=512) as file:
                    file.create_dataset("velocity", data=VELOCITY.astype(dtype), **storage)
                read = self.value("""local data = neap.dataset 'a.h5'
                    return { data:read('velocity', 2), data:cache 'velocity', data:gather('velocity', { 1 }, { 3 }) }
                """)
                self.assertEqual(read, [VELOCITY[1].tolist(), True, VELOCITY[0, 2:].tolist()], (dtype, storage))

    def test_other_files_are_never_read(self):
        with h5py.File(self.folder / "other.h5", "w") as file:
            file["velocity"] = VELOCITY
        VELOCITY.tofile(self.folder / "raw")
        with h5py.File(self.folder / "a.h5", "w") as file:
            file["velocity"] = h5py.ExternalLink("other.h5", "velocity")
        self.assertIn("a link to another file", self.refusal())
        with h5py.File(self.folder / "a.h5", "w") as file:
            file.create_dataset("velocity", VELOCITY.shape, "f4", external=[("raw", 0, VELOCITY.nbytes)])
        self.assertIn("stored in other files", self.refusal())
        with h5py.File(self.folder / "a.h5", "w") as file:
            layout = h5py.VirtualLayout(VELOCITY.shape, "f4")
            layout[...] = h5py.VirtualSource("other.h5", "velocity", VELOCITY.shape)
            file.create_virtual_dataset("velocity", layout)
        self.assertIn("stored in other files", self.refusal())

    def test_whole_numbers_are_never_clamped(self):
        with h5py.File(self.folder / "a.h5", "w") as file:
            file["id"] = np.array([2**53, 3], ">u8")
        self.assertEqual(self.value("return neap.load('a.h5').id"), [2**53, 3])
        with h5py.File(self.folder / "a.h5", "w") as file:
            file["id"] = np.array([2**63, 3], "u8")
        self.assertIn("too large for int64", self.refusal("neap.load 'a.h5'"))

    def test_a_sound_file_that_the_library_refuses_is_explained(self):
        with h5py.File(self.folder / "a.h5", "w", libver=("v110", "v110")) as file:
            file["velocity"] = VELOCITY
            file.flush()
            self.assertIn("another program is writing it", self.refusal())
        with h5py.File(self.folder / "a.h5", "w", libver="latest") as file:
            file["velocity"], file.attrs["on"] = VELOCITY, True
        self.assertIn("in a format later than HDF5 1.10's", self.refusal())

    def test_nesting_has_an_end(self):
        with h5py.File(self.folder / "a.h5", "w") as file:
            file.create_group("a/" * 200)
        self.assertIn("nests more than 128 groups", self.refusal())

    def test_unreadable_arrays_are_named(self):
        with h5py.File(self.folder / "a.h5", "w") as file:
            file.create_dataset("velocity", VELOCITY.shape, "f4", compression=32001, allow_unknown_filter=True)
        self.assertIn("compressed by the plug-in", self.refusal())
        with h5py.File(self.folder / "a.h5", "w") as file:
            file.create_dataset("velocity", (1, 1, 2**22, 2**22, 2), "f4", chunks=(1, 1, 8, 8, 2))
        self.assertIn("claims the shape", self.refusal())
        self.assertIn("claims the shape", self.refusal("neap.load 'a.h5'"))

    def test_h5py_reads_a_dataset_with_y_up_and_x_last(self):
        (self.folder / "ramp.lua").write_text("""local neap = require "neap"
            return neap.scene { params = { frames = 3, lift = 0 }, world = function(p)
              return neap.fluid { size = { 3, 2 }, cells = { 6, 4 }, dt = 0.25,
                                  density = function(x, y) return x + 10 * y + p.lift end }
            end }""")
        self.neap("dataset", "ramp.lua", "lift=0,100", "--sequences", "2", "--out", "a.h5")
        with h5py.File(self.folder / "a.h5") as file:
            y, x = (np.mgrid[:4, :6] + 0.5) * 0.5
            np.testing.assert_allclose(file["density"][1, 2], x + 10 * y + 100, rtol=1e-6)
            velocity = file["velocity"]
            self.assertEqual((velocity.shape, velocity.dtype), ((2, 3, 4, 6, 2), np.float32))
            self.assertEqual((velocity.attrs["location"], file.attrs["dx"], file.attrs["scene"]), ("face", 0.5, "ramp"))
            self.assertEqual((list(file["time"]), list(file["params/lift"])), ([0, 0.25, 0.5], [0, 100]))
            self.assertEqual((json.loads(file.attrs["params"])["lift"], file.attrs["frames_done"]), ([0, 100], 6))

    def test_h5py_reads_float16_and_compressed_datasets(self):
        call = ["dataset", "moving_source", "cells=150x250", "frames=6", "--sequences", "2", "--out"]
        self.neap(*call, "plain.h5")
        for flags in (["--float16"], ["--compress"], ["--float16", "--compress"]):
            self.neap(*call, "other.h5", *flags)
            with h5py.File(self.folder / "plain.h5") as plain, h5py.File(self.folder / "other.h5") as other:
                kind = np.float16 if "--float16" in flags else np.float32
                for name in ("velocity", "density"):
                    self.assertEqual(other[name].dtype, kind)
                    self.assertEqual(other[name].compression, "gzip" if "--compress" in flags else None)
                    np.testing.assert_array_equal(other[name], plain[name][:].astype(kind))
                np.testing.assert_array_equal(other["actions"], plain["actions"])

    def test_h5py_reads_a_live_run_and_a_killed_one(self):
        (self.folder / "slow.lua").write_text("""local neap = require "neap"
            return neap.scene { world = function() return { dt = 1,
              initial = function() return { x = 0 } end,
              step = function(_, state)
                if state.x == 4 then print "waiting" io.stdout:flush() io.read() end
                os.execute "sleep 0.06"
                return { x = state.x + 1 }
              end } end }""")
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        with subprocess.Popen([NEAP, "slow.lua", "--out", "run"], cwd=self.folder, **pipes) as process:
            process.stdout.readline()
            for _ in "live", "killed":
                with h5py.File(self.folder / "run/frames.h5") as file:
                    self.assertEqual(list(file["x"][0, :file.attrs["frames_done"]]), [0, 1, 2, 3, 4])
                process.kill()
                process.wait()

    def test_pillow_reads_every_pixel_of_a_rendered_movie(self):
        self.neap("-e", """local frames = { neap.rand { 30, 20 }, neap.rand { 30, 20 } }
            neap.save('last.h5', { picture = neap.render(frames, { out = 'a.png', size = 300, fps = 10 }) })
            neap.render(frames, { out = 'b.#.png', size = 300 })""")
        with h5py.File(self.folder / "last.h5") as file:
            expected = file["picture"][:] * 255
        for name, count in (("a.png", 2), ("b.2.png", 1)):
            with Image.open(self.folder / name) as image:
                self.assertEqual((image.n_frames, image.mode), (count, "RGB"))
                image.seek(count - 1)
                np.testing.assert_allclose(np.array(image), expected, atol=0.501)

    def test_pillow_reads_the_movie_and_python_the_rest(self):
        note = '<script>, "=1+1"\n'
        self.script("""return neap.experiment { params = { note = "" }, run = function(p, run)
              local frames = neap.tensor { { { 0, 0, 0 }, { 0, 0, 0 } }, { { 4, 0, 0 }, { 0, 0, 0 } } } * 1e-12
              run.report:movie { panels = {
                { frames = frames, scale = "a" }, { frames = frames / 2, scale = "a" }, { frames = frames / 2 } } }
              run:log { step = 1, note = p.note }
            end }""", "note=" + note)
        with Image.open(self.folder / "run/movie.png") as movie:
            self.assertEqual(movie.n_frames, 2)
            before = np.array(movie.convert("L"))
            movie.seek(1)
            after = np.array(movie.convert("L"))
        # In the first frame the panels are the dark runs of a row. In the second, their low left cells light up.
        row = before.shape[0] // 3
        lefts, rights = np.flatnonzero(np.diff(before[row] < 30)).reshape(3, 2).T + 1
        bottom = row + np.argmax(before[row:, lefts[0]] > 30) - 1
        full, shared, own = after[bottom, lefts].astype(int)
        self.assertTrue(full == own > 240 and 100 < shared < 140, (full, shared, own))
        self.assertLess(max(after[bottom, rights - 1].max(), after[row, lefts].max()), 30)

        embedded = re.search(r"base64,([^\"]*)", (self.folder / "run/report.html").read_text())[1]
        self.assertEqual(base64.b64decode(embedded, validate=True), (self.folder / "run/movie.png").read_bytes())
        with open(self.folder / "run/metrics.csv", newline="") as file:
            self.assertEqual(list(csv.DictReader(file)), [{"step": "1", "note": note}])
        self.assertEqual(json.loads((self.folder / "run/params.json").read_text())["note"], note)


if __name__ == "__main__":
    unittest.main()
