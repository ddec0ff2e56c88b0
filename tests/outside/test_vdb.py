"""Blender bakes caches that Neap retimes, and pyopenvdb and Blender read the result."""
import json
import os
import pathlib
import subprocess
import tempfile
import unittest

NEAP = os.path.abspath(os.environ.get("NEAP", "build/neap"))
ROOT = pathlib.Path(__file__).resolve().parents[2]
SHARED = next((p / "shared/files/vdb" for p in ROOT.parents[:2] if (p / "shared/files/vdb").is_dir()), None)

# Debian's pyopenvdb belongs to Debian's Python. Grids are read by name, since it refuses those of integers.
PRELUDE = """
import json, numpy as np, pyopenvdb as vdb
def dense(grid, side=64):
    values = np.zeros((side,) * 3 + ((3,) if grid.valueTypeName == "vec3s" else ()), "f4")
    grid.copyToArray(values)
    return values
def described(grid):
    stable = {key: value for key, value in grid.metadata.items() if key.startswith("file_base") or key[:5] != "file_"}
    return stable, grid.transform, grid.background, grid.saveFloatAsHalf, grid.gridClass
"""


class VdbTest(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        folder = tempfile.TemporaryDirectory()
        cls.addClassCleanup(folder.cleanup)
        cls.folder = pathlib.Path(folder.name)
        cls.call(ROOT / "scripts/bench/peers/mantaflow.py", "bake", "bake", "--res", "32", "--frames", "12",
                 "--adaptive", "--noise")
        cls.call(NEAP, "retime", "bake", "slow", "--speed", "0.5")

    @classmethod
    def call(cls, *words):
        done = subprocess.run(words, cwd=cls.folder, capture_output=True, text=True, timeout=300)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout + done.stderr

    def python(self, code):
        return self.call("/usr/bin/python3", "-c", PRELUDE + code)

    def test_a_liquids_level_set_and_meshes_hold_its_volume(self):
        self.call(NEAP, "dam", "cells=40x30x12", "frames=3", "--out", "dam")
        for extension in "vdb", "ply", "obj":
            self.call(NEAP, "convert", "dam", "dam.#." + extension)
        volume = 0.24 * 0.3 * 0.24
        self.python(f"""
grid = vdb.read("dam.2.vdb", "surface")
assert grid.gridClass == "level set" and grid.getConstAccessor().probeValue((5, 6, 5))[0] == -grid.background
points, quads = grid.convertToQuads(0)
a, b, c, d = points[quads].transpose(1, 0, 2)
assert abs(abs((a * np.cross(c - a, d - b)).sum()) / 6 / {volume} - 1) < 0.04
""")
        self.call("blender", "-b", "--factory-startup", "--python-exit-code", "1", "--python-expr", f"""
import bmesh, bpy
for load, path in (bpy.ops.import_mesh.ply, "dam.2.ply"), (bpy.ops.wm.obj_import, "dam.2.obj"):
    load(filepath=path)
    mesh = bmesh.new()
    mesh.from_mesh(bpy.context.selected_objects[0].data)
    assert all(edge.is_manifold for edge in mesh.edges) and abs(mesh.calc_volume(signed=True) / {volume} - 1) < 0.04
""")

    def test_keys_keep_their_values_and_every_frame_its_description(self):
        self.python("""
for name in "density", "flame", "temperature", "shadow", "velocity":
    key = vdb.read("bake/data/fluid_data_0006.vdb", name)
    same, between = (vdb.read(f"slow/data/fluid_data_{frame:04}.vdb", name) for frame in (11, 12))
    assert described(key) == described(same) == described(between), name
    assert key.activeVoxelCount() == same.activeVoxelCount() and between.activeVoxelCount() > 0, name
    scale = 0.5 if name == "velocity" else 1
    assert np.array_equal((dense(key) * scale).astype("f2"), dense(same)), name
""")

    def test_an_adaptive_domain_is_lined_up_with_or_without_its_config_files(self):
        self.call("cp", "-r", "bake/data", "bare")
        (self.folder / "deep").mkdir()
        (self.folder / "bare").rename(self.folder / "deep/bare")
        for cache, most in ("bake/data", 0.05), ("bake/noise", 0.2), ("deep/bare", 0.05):
            with self.subTest(cache):
                row = self.call(NEAP, "retime", cache, "check", "--check", "--keep", "2").split("1 in 2")[1].split()
                self.assertLess(float(row[2]), most)
                self.assertLess(float(row[5]), float(row[2]))

    def test_true_transforms_hold_the_emitter_still(self):
        self.call(NEAP, "retime", "bake", "true/s.####.vdb", "--speed", "0.5", "--true-transforms")
        self.python("""
for frame in range(1, 24):
    grid = vdb.read(f"true/s.{frame:04}.vdb", "density")
    assert np.allclose(grid.transform.voxelSize(), 4 / 32)
    centre = np.argwhere(dense(grid) > 0.5).mean(axis=0)
    assert np.allclose(grid.transform.indexToWorld(tuple(centre))[:2], 2 - 2 / 32, atol=0.03), frame
""")

    def test_blender_opens_the_output(self):
        code = """
import bpy, json, os
volume = bpy.data.volumes.new("slow")
volume.filepath = os.path.abspath("slow/data/fluid_data_0012.vdb")
assert volume.grids.load(), volume.grids.error_message
print("GRIDS", json.dumps({grid.name: grid.load() for grid in volume.grids}))
"""
        log = self.call("blender", "-b", "--factory-startup", "--python-expr", code)
        grids = json.loads(log.split("GRIDS ")[1].splitlines()[0])
        self.assertEqual(grids, dict.fromkeys(["density", "flame", "shadow", "temperature", "velocity"], True))

    def test_blenders_domain_plays_the_output_with_its_noise(self):
        code = """
import bpy, os
bpy.ops.object.quick_smoke()
box = bpy.context.object
domain = box.modifiers["Fluid"].domain_settings
domain.resolution_max, domain.cache_type, domain.use_noise, domain.use_adaptive_domain = 32, "ALL", True, True
bpy.context.view_layer.update()
for folder, frames in ("bake", (6, 7)), ("slow", (11, 12, 13)):
    domain.cache_directory = os.path.abspath(folder)
    for frame in frames:
        bpy.context.scene.frame_set(frame)
        played = box.evaluated_get(bpy.context.evaluated_depsgraph_get()).modifiers["Fluid"].domain_settings
        print("MASS", sum(played.density_grid), flush=True)
os._exit(0)
"""
        log = self.call("blender", "-b", "--factory-startup", "--python-expr", code)
        first, last, *slow = (float(part.split()[0]) for part in log.split("MASS ")[1:])
        self.assertEqual((first, last), (slow[0], slow[2]))
        self.assertAlmostEqual((slow[1] - first) / (last - first), 0.5, delta=0.1)

    def test_a_level_set_keeps_its_inside(self):
        self.python("""
for frame in 0, 1:
    grid = vdb.createLevelSetSphere(20, center=(30 + 2 * frame, 30, 30))
    grid.name = "surface"
    vdb.write(f"ball.{frame}.vdb", [grid])
""")
        self.call(NEAP, "retime", "ball.#.vdb", "rolled.#.vdb", "--speed", "0.5")
        self.python("""
found, truth = vdb.read("rolled.1.vdb", "surface"), vdb.createLevelSetSphere(20, center=(31, 30, 30))
assert np.abs(dense(found) - dense(truth)).max() < 0.5
assert found.activeVoxelCount() < 1.4 * truth.activeVoxelCount()
""")

    def test_a_scene_is_exported_with_its_axes_and_units(self):
        self.call(NEAP, "plume3d", "cells=16x24x12", "frames=3", "--out", "plume", "--vdb")
        self.python("""
import h5py
with h5py.File("plume/frames.h5") as frames:
    for name in "density", "velocity":
        grid = vdb.read("plume/vdb/frame.0002.vdb", name)
        assert np.array_equal(dense(grid)[:16, :24, :12].swapaxes(0, 2), frames[name][0, 2])
        assert np.allclose(grid.transform.indexToWorld((0, 0, 0)), frames.attrs["dx"] / 2)
""")

    @unittest.skipUnless(SHARED, "needs the files in ../shared")
    def test_files_of_other_programs_pass_through(self):
        for path in sorted([*SHARED.glob("*.vdb"), *SHARED.glob("usd/*.vdb")]):
            with self.subTest(path.name):
                for frame in 0, 1:
                    (self.folder / f"{path.stem}.{frame}.vdb").symlink_to(path)
                notes = self.call(NEAP, "retime", f"{path.stem}.#.vdb", f"out/{path.stem}.#.vdb", "--speed", "0.5")
                self.assertEqual("nearest key" in notes, path.stem in ("houdini_points", "smoke_000001"))
                before, after = (self.call(NEAP, "info", p).split("\n", 1)[1] for p in (path, f"out/{path.stem}.1.vdb"))
                self.assertEqual(before.split("metadata:")[0].strip(), after.split("metadata:")[0].strip())
