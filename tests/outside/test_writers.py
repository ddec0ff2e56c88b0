"""NumPy, safetensors, PyTorch, The Well, VTK and ffmpeg read what Neap writes, on grids whose sides all differ."""
import json
import runpy
import subprocess

import h5py
import numpy as np
import safetensors
import safetensors.numpy
import safetensors.torch
import torch
import yaml
from numpy.testing import assert_allclose, assert_array_equal
from the_well.data import WellDataset
from the_well.data.normalization import ZScoreNormalization
from torch import nn
from vtkmodules.util.numpy_support import vtk_to_numpy
from vtkmodules.vtkIOHDF import vtkHDFReader
from workspace import Workspace

DX, TIME = 0.5, [0, 0.25, 0.5]


def flow(sequence, t, x, y, z=0):
    """Linear in space, so that it is exact at cell centres wherever it was stored."""
    return [1 + sequence + t + 2 * x + 3 * y + z, 5 * x - y + 2 * t + 4 * z, 7 * z - x + y]


def smoke(sequence, t, x, y, z=0):
    return x + 10 * y + 100 * z + t * x + 3 * sequence


class Writer(Workspace):
    def write_flow(self, cells, sequences=2):
        """A dataset with its velocity on low faces."""
        s, t, *places = np.meshgrid(range(sequences), TIME, *[(np.arange(n) + 0.5) * DX for n in cells[::-1]],
                                    indexing="ij")
        places.reverse()
        faces = [[place - DX / 2 * (axis == c) for axis, place in enumerate(places)] for c in range(len(cells))]
        arrays = {"velocity": np.stack([flow(s, t, *face)[c] for c, face in enumerate(faces)], -1).astype("f4"),
                  "density": smoke(s, t, *places).astype("f4"), "time": TIME, "params/re": 100 + np.arange(sequences),
                  "actions": np.arange(sequences * 6, dtype="f4").reshape(sequences, 3, 2)}
        with h5py.File(self.folder / "a.h5", "w") as file:
            file.update(arrays)
            file.attrs["dx"], file["velocity"].attrs["location"] = DX, "face"
        return arrays


class ArraysTest(Writer):
    def test_saved_tables(self):
        expected = {"net/1": np.float32([[1, 2, 3], [4, 5, 6]]), "id": np.int64(7), "é": np.zeros((2, 0), "f4"),
                    "time": np.float64([0.1]), "wide": np.ones((3, 700000), "f4")}
        self.neap("-e", """for _, name in ipairs { 'a.npz', 'a.safetensors' } do
            neap.save(name, { net = { neap.tensor { { 1, 2, 3 }, { 4, 5, 6 } } }, id = neap.tensor(7, 'int64'),
              ['é'] = neap.zeros { 2, 0 }, time = neap.tensor({ 0.1 }, 'float64'), wide = neap.ones { 3, 700000 } },
              { rate = 0.5, note = 'é' })
          end
          neap.save('a.npy', neap.tensor { 1, 2 })
          neap.save('empty.npz', {})
          neap.save('empty.safetensors', {})""")
        with np.load(self.folder / "a.npz") as archive:
            self.assertIsNone(archive.zip.testzip())
            self.assertEqual(json.loads(archive.zip.comment), {"rate": 0.5, "note": "é", "format_version": 1})
            tensors = safetensors.numpy.load_file(self.folder / "a.safetensors")
            for found in archive, {name.replace(".", "/"): values for name, values in tensors.items()}:
                self.assertEqual(sorted(found), sorted(expected))
                for name, values in expected.items():
                    assert_array_equal(found[name], values, strict=True)
        with safetensors.safe_open(self.folder / "a.safetensors", "np") as file:
            self.assertEqual((file.metadata()["note"], file.metadata()["rate"]), ("é", "0.5"))
        assert_array_equal(np.load(self.folder / "a.npy"), np.float32([1, 2]), strict=True)
        with np.load(self.folder / "empty.npz") as archive:
            self.assertEqual((archive.files, safetensors.numpy.load_file(self.folder / "empty.safetensors")), ([], {}))

    def test_a_dataset(self):
        arrays = self.write_flow((6, 4))
        for name in "a.npz", "a.safetensors", "a.npy":
            self.neap("convert", "a.h5", name)
        tensors = safetensors.numpy.load_file(self.folder / "a.safetensors")
        with np.load(self.folder / "a.npz") as archive:
            for name, values in arrays.items():
                assert_array_equal(archive[name], values, strict=True)
                assert_array_equal(tensors[name.replace("/", ".")], values, strict=True)
        assert_array_equal(np.load(self.folder / "a.npy"), arrays["velocity"], strict=True)


class WellTest(Writer):
    def test_its_loader_finds_each_sample_at_its_place(self):
        for cells in (6, 4), (6, 4, 5):
            arrays, dimensions = self.write_flow(cells, 10), len(cells)
            self.neap("convert", "a.h5", "set", "--boundary", ",".join(["periodic", "wall", "open"][:dimensions]))
            for split, sequence, count in ("train", 0, 8), ("valid", 8, 1), ("test", 9, 1):
                data = WellDataset(path=str(self.folder / "set"), well_split_name=split)
                self.assertEqual((data.metadata.spatial_resolution, len(data)), (cells, 2 * count))
                sample = data[1]
                places = sample["space_grid"].movedim(-1, 0).numpy()
                for key, t in ("input_fields", TIME[1]), ("output_fields", TIME[2]):
                    expected = [smoke(sequence, t, *places), *flow(sequence, t, *places)[:dimensions]]
                    assert_allclose(sample[key][0], np.stack(expected, -1), atol=1e-5)
                assert_array_equal(sample["constant_scalars"], [100 + sequence])
                assert_array_equal(sample["input_scalars"][0], arrays["actions"][sequence, 1])
                assert_array_equal(sample["boundary_conditions"], [[2, 2], [0, 0], [1, 1]][:dimensions])
                assert_array_equal(sample["output_time_grid"], [0.25])

    def test_its_statistics_normalise_the_training_set(self):
        self.write_flow((6, 4), 10)
        self.neap("convert", "a.h5", "set")
        stats = yaml.safe_load((self.folder / "set/stats.yaml").read_text())
        with h5py.File(self.folder / "set/data/train/set.hdf5") as file:
            for name, field in ("density", file["t0_fields/density"]), ("velocity", file["t1_fields/velocity"]):
                self.assertEqual(field.attrs["dim_varying"].dtype, bool)
                for suffix, values in ("", field[:].astype("f8")), ("_delta", np.diff(field, axis=1)):
                    axes = 0, 1, 2, 3
                    expected = {"mean": values.mean(axes), "std": values.std(axes), "rms": (values**2).mean(axes)**0.5}
                    for key, truth in expected.items():
                        assert_allclose(stats[key + suffix][name], truth, 1e-5, 1e-6)
        data = WellDataset(path=str(self.folder / "set"), well_split_name="train", use_normalization=True,
                           normalization_type=ZScoreNormalization, n_steps_output=2)
        fields = torch.stack([torch.cat([sample["input_fields"], sample["output_fields"]])
                              for sample in map(data.__getitem__, range(8))])
        assert_allclose(fields.flatten(0, -2).std(0, correction=0), 1, 1e-5)


class VtkTest(Writer):
    def test_its_reader_finds_each_sample_at_its_place(self):
        for cells in (6, 4), (6, 4, 5):
            self.write_flow(cells)
            self.neap("convert", "a.h5", "a.#.vtkhdf")
            reader = vtkHDFReader()
            reader.SetFileName(str(self.folder / "a.2.vtkhdf"))
            reader.Update()
            self.assertEqual(reader.GetNumberOfSteps(), len(TIME))
            for step, t in enumerate(TIME):
                reader.SetStep(step)
                reader.Update()
                image, bounds = reader.GetOutput(), np.zeros((np.prod(cells), 6))
                self.assertEqual((reader.GetTimeValue(), image.GetNumberOfCells()), (t, len(bounds)))
                for cell, row in enumerate(bounds):
                    image.GetCellBounds(cell, row)
                places = bounds.reshape(-1, 3, 2).mean(2).T[:len(cells)]
                velocity = np.stack(flow(1, t, *places), -1) * (np.arange(3) < len(cells))
                for name, expected in ("density", smoke(1, t, *places)), ("velocity", velocity):
                    assert_allclose(vtk_to_numpy(image.GetCellData().GetArray(name)), expected, atol=1e-5)

    def test_its_reader_finds_particles_whose_number_changes(self):
        self.neap("stairs", "resolution=24", "frames=4", "--out", "run")
        self.neap("convert", "run", "a.vtkhdf", "--particles")
        reader = vtkHDFReader()
        reader.SetFileName(str(self.folder / "a.vtkhdf"))
        with h5py.File(self.folder / "run/frames.h5") as file:
            offsets = file["particles/offsets"][:]
            for step in range(4):
                reader.SetStep(step)
                reader.Update()
                points, rows = reader.GetOutput(), slice(*offsets[step:step + 2])
                self.assertEqual(points.GetNumberOfVerts(), rows.stop - rows.start)
                self.assertEqual(points.GetCell(5).GetPointId(0), 5)
                assert_allclose(vtk_to_numpy(points.GetPoints().GetData()), file["particles/position"][rows])
                for name in "id", "velocity":
                    assert_allclose(vtk_to_numpy(points.GetPointData().GetArray(name)), file["particles"][name][rows])


class MovieTest(Writer):
    def test_ffmpeg_decodes_the_pictures(self):
        self.write_flow((60, 40))
        name = "a:b $(c) 'd'.mp4"
        self.neap("render", "a.h5", name, "--size", "201", "--fps", "10", "--no-legend")
        self.neap("-e", "neap.save('last.npy', (neap.render('a.h5', { size = 201, legend = false })))")
        last, path = np.load(self.folder / "last.npy") * 255, self.folder / name
        probe = subprocess.check_output(["ffprobe", "-v", "error", "-show_streams", "-of", "json", path])
        stream, = json.loads(probe)["streams"]
        self.assertEqual([stream[key] for key in ("codec_name", "pix_fmt", "nb_frames", "r_frame_rate", "width")],
                         ["h264", "yuv420p", "3", "10/1", 202])
        pixels = subprocess.check_output(["ffmpeg", "-i", path, *"-v error -f rawvideo -pix_fmt rgb24 -".split()])
        decoded = np.frombuffer(pixels, "u1").reshape(3, stream["height"], 202, 3)[2, :len(last), :201]
        self.assertLess(np.abs(decoded - last).mean(), 3)


NETWORKS = {
    """nn.conv2d(2, 16), nn.batch_norm(16, { epsilon = 0.01 }), nn.leaky_relu(0.2), nn.conv2d(16, 8, { stride = 2 }),
    nn.residual { nn.conv2d(8, 8, { kernel = 4, bias = false }), nn.gelu() }, nn.dropout(0.5),
    nn.concatenate { nn.linear(8, 3), nn.silu() }, nn.flatten(), nn.linear(5 * 3 * 11, 24), nn.elu(),
    nn.reshape { 3, 2, 4 }, nn.upsample(2), nn.softplus(), nn.upsample(3, { mode = "linear" }), nn.conv2d(4, 1),
    nn.curl()""": (3, 9, 6, 2),
    """nn.conv3d(3, 5, { stride = 2 }), nn.relu(), nn.upsample(2, { mode = "linear" }), nn.conv3d(5, 3), nn.tanh(),
    nn.curl { location = "cell" }, nn.curl(), nn.sigmoid()""": (2, 5, 6, 7, 3),
}


class PytorchTest(Workspace):
    def assert_same_output(self, module):
        with np.load(self.folder / "io.npz") as found, torch.no_grad():
            self.assertGreater(found["y"].std(), 0.01)
            assert_allclose(module.float()(torch.from_numpy(found["x"])), found["y"], 0, 1e-5)

    def test_an_exported_network_gives_the_same_output(self):
        for layers, shape in NETWORKS.items():
            self.neap("-e", f"""local nn = neap.nn
                local net, x = nn.sequential {{ {layers} }}, neap.randn {{ {str(shape)[1:-1]} }}
                local optimizer = neap.optim.adam(net:parameters(), {{ lr = 0.01 }})
                for _ = 1, 3 do optimizer:step(function() return (net(x) ^ 2):mean() end) end
                neap.pytorch.export(net, 'net.py')
                neap.save('io.npz', {{ x = x, y = net:eval()(x) }})""")
            self.assert_same_output(runpy.run_path(str(self.folder / "net.py"))["load"]())

    def test_weights_pass_both_ways_between_stock_layers(self):
        torch.manual_seed(1)
        module = nn.Sequential(nn.Conv2d(2, 4, 3, padding=1), nn.BatchNorm2d(4), nn.Tanh(), nn.Conv2d(4, 3, 1)).float()
        module(torch.randn(5, 2, 7, 4, dtype=torch.float32))
        safetensors.torch.save_file(module.state_dict(), self.folder / "theirs.safetensors")
        module.register_forward_pre_hook(lambda _, inputs: inputs[0].movedim(-1, 1))
        module.register_forward_hook(lambda _, __, output: output.movedim(1, -1))
        for change in "neap.pytorch.import(net, 'theirs.safetensors')", "neap.save('ours.safetensors', net)":
            self.neap("-e", f"""local nn, x = neap.nn, neap.randn {{ 3, 7, 4, 2 }}
                local net = nn.sequential {{ nn.conv2d(2, 4), nn.batch_norm(4), nn.tanh(),
                  nn.conv2d(4, 3, {{ kernel = 1 }}) }}
                {change}
                neap.save('io.npz', {{ x = x, y = net:eval()(x) }})""")
            if "ours" in change:
                module.load_state_dict(safetensors.torch.load_file(self.folder / "ours.safetensors"))
            self.assert_same_output(module.eval())
