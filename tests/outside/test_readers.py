"""Neap reads what NumPy, safetensors, h5py, The Well and mantaflow wrote, on grids whose sides all differ."""
import io
import pathlib
import subprocess
import unittest
import zipfile
from unittest import mock

import h5py
import numpy as np
import safetensors.torch
import torch
from numpy.testing import assert_array_equal
from PIL import Image
from the_well.utils.dummy_data import write_dummy_data
from workspace import Workspace

SHARED = [path for root in pathlib.Path(__file__).resolve().parents[3:5] for path in root.glob("shared/files/numpy")]
RANDOM = np.random.default_rng(1)


def noise(*shape):
    return RANDOM.standard_normal(shape).astype("f4")


class PictureTest(Workspace):
    def test_every_kind_of_png_reads_as_pillow_sees_it(self):
        pixels = Image.fromarray(RANDOM.integers(0, 256, (5, 9, 4), "u1"))
        kinds = {mode: pixels.convert(mode) for mode in ("1", "L", "LA", "P", "RGB", "RGBA")}
        deep = Image.fromarray(np.asarray(kinds["L"]).astype("u2") * 257)
        for mode, picture in {**kinds, "16 bits": deep}.items():
            picture.save(self.folder / "in.png")
            self.neap("-e", "neap.save('out.h5', { picture = neap.read_image 'in.png' })")
            expected = np.asarray(kinds.get(mode, kinds["L"]).convert("RGBA"))
            with h5py.File(self.folder / "out.h5") as file:
                assert_array_equal(np.rint(file["picture"][()] * 255), expected, mode)


class Reader(Workspace):
    def converted(self, *words):
        """The arrays and attributes of the HDF5 file that `neap convert` makes."""
        self.neap("convert", words[0], "out.h5", *words[1:])
        return self.contents("out.h5")

    def loaded(self, path):
        self.neap("-e", f"neap.save('out.h5', neap.load '{path}')")
        return self.contents("out.h5")

    def contents(self, name):
        with h5py.File(self.folder / name) as file:
            found = dict(file.attrs, **(file["velocity"].attrs if "velocity" in file else {}))
            file.visititems(lambda path, item: found.update({path: item[()]} if hasattr(item, "shape") else {}))
        return found

    def assert_holds(self, found, **expected):
        for name, values in expected.items():
            self.assertEqual(np.shape(found[name]), np.shape(values), name)
            assert_array_equal(found[name], values, name)


class NumpyTest(Reader):
    def test_every_type_order_and_packing(self):
        values = RANDOM.permutation(120).reshape(2, 3, 4, 5)
        members = {f"{end}{code}{order}": (values - 60 * (code[0] != "u")).astype(end + code, order=order)
                   for code in "f2 f4 f8 i1 i2 i4 i8 u1 u2 u4 u8".split() for end in "<>" for order in "CF"}
        members.update(flags=values > 7, scalar=np.float32(2.5), empty=np.zeros((3, 0)), gaps=[np.nan, -np.inf])
        others = {"pickled": np.array([{}, 1], object), "complex": np.ones(2, complex), "word": "né€😀",
                  "records": np.zeros(2, "f4,i2"), "dates": np.zeros(2, "M8[s]")}
        for save in np.savez, np.savez_compressed:
            for limit in zipfile.ZIP64_LIMIT, 50:
                with mock.patch("zipfile.ZIP64_LIMIT", limit):
                    save(self.folder / "a.npz", **members, **others)
                for found in self.loaded("a.npz"), self.converted("a.npz"):
                    self.assert_holds(found, **members)
                    self.assertEqual((set(others) & set(found), found["word"]), ({"word"}, "né€😀"))
        self.assertRegex(self.neap("info", "a.npz"), r"pickled +skipped[^$]*'gaps' holds NaN")

    def test_every_version_of_npy(self):
        values = noise(3, 4)
        for version in (1, 0), (2, 0), (3, 0):
            with open(self.folder / "a.npy", "wb") as file:
                np.lib.format.write_array(file, values, version)
            self.assert_holds(self.loaded("a.npy"), data=values)
        np.save(self.folder / "a.npy", np.array([{}], object))
        self.assertIn("a.npy: the array is pickled", self.neap("info", "a.npy", status=1))

    def test_frames_come_in_any_order(self):
        velocity = noise(3, 20, 48, 40, 2).astype("f2")
        sequences, frames = RANDOM.integers(3, size=40), RANDOM.integers(20, size=40)
        np.savez_compressed(self.folder / "a.npz", velocity=velocity.astype("f8"))
        np.save(self.folder / "a.npy", np.asfortranarray(velocity.astype(">f2")))
        lists = ", ".join("{" + ", ".join(map(str, indices + 1)) + "}" for indices in (sequences, frames))
        for name in "a.npz", "a.npy":
            self.neap("-e", f"neap.save('out.h5', {{ batch = neap.dataset('{name}'):gather('velocity', {lists}) }})")
            self.assert_holds(self.contents("out.h5"), batch=velocity[sequences, frames])

    def test_axes_are_guessed_or_given(self):
        values = noise(5, 2, 4, 6)
        np.save(self.folder / "a.npy", values)
        found = self.converted("a.npy", "--axes", "t,c,x,y", "--dx", "0.5", "--location", "cell")
        self.assert_holds(found, velocity=values.transpose(0, 3, 2, 1)[None], dx=0.5, location="cell")
        velocity, density = noise(5, 4, 6, 2), noise(5, 4, 6)
        np.savez(self.folder / "a.npz", velocity=velocity, density=density, dt=0.25)
        self.assert_holds(self.converted("a.npz"), velocity=velocity[None], density=density[None], dt=0.25)

    def test_a_file_larger_than_memory(self):
        whole = np.lib.format.open_memmap(self.folder / "a.npy", "w+", "f4", (4096, 8192, 48, 64, 2))
        whole[4000, 8000] = frame = noise(48, 64, 2)
        whole.flush()
        found = self.converted("a.npy", "--sequences", "4001", "--frames", "8001")
        self.assert_holds(found, velocity=frame[None, None])
        self.assertRegex(self.neap("-e", "neap.load 'a.npy'", status=1), "a.npy: .*memory")

    @unittest.skipUnless(SHARED, "the shared files are missing")
    def test_other_peoples_files(self):
        for path in SHARED[0].iterdir():
            stored = {"data": np.load(path)} if path.suffix == ".npy" else np.load(path)
            name = "data" if "data" in stored else "arr_0"
            self.assert_holds(self.loaded(path), **{name: stored[name]})
            self.neap("render", path, "a.png", "--size", "64")
        path = SHARED[0] / "phiflow_velo_001000.npz"
        velocity = np.load(path)["data"][None, None, :-1, :-1, ::-1]
        self.assert_holds(self.converted(path), velocity=velocity, location="face", dx=100 / 128)


class SafetensorsTest(Reader):
    def test_every_type(self):
        values = torch.randperm(24, generator=torch.Generator().manual_seed(1)).reshape(2, 3, 4)
        names = "float16 bfloat16 float32 float64 int8 int16 int32 int64 uint8 bool".split()
        tensors = {f"layer.{name}": (values - 9).to(getattr(torch, name)) for name in names}
        tensors.update(scalar=torch.tensor(1.5), empty=torch.zeros(0, 3))
        exotic = {"exotic": torch.zeros(2, dtype=torch.float8_e5m2)}
        safetensors.torch.save_file(tensors | exotic, self.folder / "a.safetensors", {"note": "é"})
        self.assert_holds(self.loaded("a.safetensors"), note="é", **{k: v.double().numpy() for k, v in tensors.items()})


class DeepFluidsTest(Reader):
    def write(self, arguments, frames):
        (self.folder / "set/v").mkdir(parents=True)
        (self.folder / "set/args.txt").write_text("".join(f"{key}: {value}\n" for key, value in arguments.items()))
        for name, (x, y) in frames.items():
            np.savez_compressed(self.folder / f"set/v/{name}.npz", x=x, y=y)

    def test_a_grid_of_parameters(self):
        velocity = noise(11, 2, 12, 8, 6, 2)
        self.write({"p0": "src_x_pos", "p1": "src_radius", "p2": "frames", "time_step": 0.5},
                   {f"{i}_{j}_{t}": (velocity[i, j, t], [i / 8, j + 2, t]) for i, j, t in np.ndindex(11, 2, 12)})
        found = self.converted("set")
        self.assert_holds(found, velocity=velocity.reshape(22, 12, 8, 6, 2), dt=0.5, location="face")
        assert_array_equal(found["params/src_x_pos"], np.arange(22) // 2 / 8)
        assert_array_equal(found["params/src_radius"], [2, 3] * 11)
        (self.folder / "set/v/3_1_5.npz").unlink()
        self.assertIn("set/v/3_1_5.npz: no such file", self.neap("info", "set", status=1))

    def test_a_moving_source_is_the_action(self):
        velocity, path = noise(2, 3, 4, 6, 5, 3), noise(2, 3, 2)
        history = np.concatenate([-np.ones((2, 2, 2)), path], 1)
        self.write({}, {f"{s}_{t}": (velocity[s, t], history[s, t:t + 3].T) for s, t in np.ndindex(2, 3)})
        self.assert_holds(self.converted("set"), velocity=velocity, actions=path)
        np.savez_compressed(self.folder / "set/n.npz", nx=2 * path[..., 0], nz=2 * path[..., 1])
        self.assert_holds(self.converted("set"), actions=2 * path)


class PdebenchTest(Reader):
    def write(self, arrays, **storage):
        with h5py.File(self.folder / "a.hdf5", "w") as file:
            for name, values in arrays.items():
                file.create_dataset(name, data=values, **storage)

    def test_incompressible_flow_in_shuffled_lzf(self):
        # Rounded numbers compress, zeros make long repeats, and noise is stored as it is.
        velocity = np.stack([noise(3, 40, 24, 2).round(1), np.zeros((3, 40, 24, 2), "f4"), noise(3, 40, 24, 2)])
        tracer, force = noise(3, 3, 40, 24, 1).round(), noise(3, 40, 24, 2)
        self.write({"particles": tracer, "force": force, "t": [[0, 0.5, 1]] * 3}, compression="lzf")
        with h5py.File(self.folder / "a.hdf5", "a") as file:
            stored = file.create_dataset("velocity", data=velocity, chunks=(1, 1, 40, 24, 2), shuffle=True,
                                         compression="lzf").id
            self.assertLess(stored.get_storage_size(), 0.7 * velocity.nbytes)
            chunk = stored.get_chunk_info(0)
        self.assert_holds(self.converted("a.hdf5"), velocity=velocity.swapaxes(2, 3), time=[0, 0.5, 1], location="cell",
                          density=tracer[..., 0].swapaxes(2, 3), **{"params/force": force.swapaxes(1, 2)})
        self.assertIn("'velocity' is constant in space in 3 frames: sequence 2", self.neap("info", "a.hdf5"))
        with open(self.folder / "a.hdf5", "r+b") as file:
            file.seek(chunk.byte_offset)
            file.write(b"\xff" * 8)
        self.assertIn("a.hdf5: the file is corrupt at 'velocity'", self.neap("convert", "a.hdf5", "b.h5", status=1))

    def test_compressible_flow(self):
        for sides in (7,), (7, 5), (7, 5, 4):
            axes = "xyz"[:len(sides)]
            fields = {name: noise(2, 3, *sides) for name in ["density", "pressure"] + ["V" + axis for axis in axes]}
            grid = {f"{axis}-coordinate": np.arange(n) / 4 for axis, n in zip(axes + "t", sides + (4,))}
            self.write(fields | grid)
            turned = {name: values.transpose(0, 1, *range(len(sides) + 1, 1, -1)) for name, values in fields.items()}
            self.assert_holds(self.converted("a.hdf5"), density=turned["density"], pressure=turned["pressure"], dx=0.25,
                              velocity=np.stack([turned["V" + axis] for axis in axes], -1), time=[0, 0.25, 0.5])

    def test_darcy_flow(self):
        nu, solution = noise(3, 7, 5), noise(3, 1, 7, 5)
        self.write({"nu": nu, "tensor": solution, "x-coordinate": np.arange(7), "y-coordinate": np.arange(5) * 2})
        self.assert_holds(self.converted("a.hdf5"), nu=nu[:, None].swapaxes(2, 3), tensor=solution.swapaxes(2, 3),
                          spacing="[1, 2]")
        self.neap("render", "a.hdf5", "a.png", "--field", "nu")

    def test_a_group_for_each_sample(self):
        data, grid = noise(12, 3, 7, 5, 2), {"grid/x": np.arange(7), "grid/y": np.arange(5), "grid/t": [0, 2, 4]}
        self.write({f"{i:04d}/{name}": values for i in range(12) for name, values in dict(grid, data=data[i]).items()},
                   compression="lzf")
        turned = data.swapaxes(2, 3)
        self.assert_holds(self.converted("a.hdf5"), data_1=turned[..., 0], data_2=turned[..., 1], dt=2)


class WellTest(Reader):
    def write(self, name):
        """The project's own example, which is square, cut to 32x20 and given more kinds of field."""
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        write_dummy_data(path)
        with h5py.File(path, "a") as file:
            for old, new, cut in [("dimensions/y", "dimensions/y", np.s_[:20]),
                                  ("t0_fields/constant_field", "t0_fields/constant_field", np.s_[..., :20]),
                                  ("t1_fields/field", "t1_fields/velocity", np.s_[..., :20, :])]:
                values, attributes = file[old][cut], dict(file.pop(old).attrs)
                file.create_dataset(new, data=values).attrs.update(attributes)
            for field, shape in ("t0_fields/short", (10, 20)), ("t0_fields/padded", (10, 1, 20)):
                file.create_dataset(field, data=noise(*shape)).attrs.update(
                    sample_varying=False, time_varying=True, dim_varying=[False, True])
            file["t2_fields/stress"] = noise(2, 10, 32, 20, 2, 2)
        return self.contents(name)

    def test_a_file(self):
        own, found = self.write("a.hdf5"), self.converted("a.hdf5")
        full = (2, 10, 20, 32)
        self.assert_holds(found, velocity=own["t1_fields/velocity"].swapaxes(2, 3), time=own["dimensions/time"],
                          stress=own["t2_fields/stress"].swapaxes(2, 3), location="cell",
                          constant_field=np.broadcast_to(own["t0_fields/constant_field"].swapaxes(1, 2)[:, None], full),
                          short=np.broadcast_to(own["t0_fields/short"][..., None], full),
                          padded=np.broadcast_to(own["t0_fields/padded"].swapaxes(1, 2), full),
                          time_varying_scalar=[own["scalars/time_varying_scalar"]] * 2, **{"params/b": [0.75, 0.75]})
        self.assertAlmostEqual(found["dx"], 1 / 31)

    def test_a_folder_of_more_files_than_stay_open(self):
        names = [f"set/data/train/{i}.hdf5" for i in range(9)] + ["set/data/valid/a.h5", "set/data/test/a.hdf5"]
        velocity = np.concatenate([self.write(name)["t1_fields/velocity"] for name in names]).swapaxes(2, 3)
        self.assert_holds(self.converted("set"), velocity=velocity, **{"params/a": [0.25] * 22})
        self.assert_holds(self.loaded("set/data/valid"), velocity=velocity[18:20])


class MantaflowTest(Reader):
    def test_grids_and_particles(self):
        script = pathlib.Path(__file__).with_name("manta_writer.py").resolve()
        subprocess.run(["blender", "-b", "--factory-startup", "-t", "1", "--python-exit-code", "1", "--python", script],
                       cwd=self.folder, check=True, capture_output=True, env={"PATH": "/usr/bin:/bin"})
        for folder, cells in ("plane", (6, 8)), ("space", (5, 6, 8)):
            velocity = np.stack([np.arange(np.prod(cells) * 3).reshape(*cells, 3) + 1000 * t for t in range(3)])
            density = np.zeros((3, *cells))
            density.reshape(3, -1, 6, 8)[:, 0, 2, 5] = 1, 2, 3
            found = self.converted(folder)
            self.assert_holds(found, velocity=velocity[None, ..., :len(cells)], density=density[None], location="face")
            self.assertEqual((found["flags"].dtype, set(found["flags"].flat)), (np.int64, {1, 2}))
            self.assert_holds(self.converted(f"{folder}/density_%04d.uni"), density=density[None])
            self.assert_holds(self.loaded(f"{folder}/vel_0001.uni"), data=velocity[1].reshape(-1, 6, 8, 3))
        self.assert_holds(self.loaded("space.uni"), position=[[1.5, 3.5, 0.5], [2.5, 3.5, 0.5]])
        whole = (self.folder / "space/vel_0002.uni").read_bytes()
        for length in 0, 1, 5, 100, len(whole) // 2, len(whole) - 1:
            (self.folder / "space/vel_0002.uni").write_bytes(whole[:length])
            self.assertRegex(self.neap("info", "space", status=1), r"space/vel_0002.uni: the file is truncated")


class ClaimsTest(Reader):
    def test_headers_that_claim_a_terabyte(self):
        shape, header = (1000, 1000, 500, 250, 2), io.BytesIO()
        np.lib.format.write_array_header_1_0(header, {"descr": "<f4", "fortran_order": False, "shape": shape})
        (self.folder / "a.npy").write_bytes(header.getvalue() + bytes(64))
        with zipfile.ZipFile(self.folder / "a.npz", "w", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr("velocity.npy", header.getvalue() + bytes(64))
            archive.filelist[0].file_size = 10**12 + 128
        with h5py.File(self.folder / "a.h5", "w") as file:
            file.create_dataset("velocity", shape, "f4", chunks=(1, 1, 500, 250, 2), compression="lzf")
        for name in "a.npy", "a.npz", "a.h5":
            for words in ["info", name], ["convert", name, "b.npz"], ["-e", f"neap.load '{name}'"]:
                self.assertRegex(self.neap(*words, status=1), rf"\A[^\n]*{name}: [^\n]*claim[^\n]*\n\Z")
