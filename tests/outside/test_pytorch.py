"""Neap's layers, losses, optimizers and schedules against PyTorch's, which computes in double."""
import itertools
import math
import os
import subprocess
import tempfile
import unittest

import h5py
import numpy as np
import torch
from torch import nn
from torch.nn import functional
from torch.optim import lr_scheduler

torch.set_default_dtype(torch.float64)
torch.set_num_threads(1)

TOLERANCE = 2e-5  # of an array's largest element

PRELUDE = """
local nn, optim = neap.nn, neap.optim
local given, out = neap.load "given.h5", {}
local function with_parameters(net)
  for i, parameter in ipairs(net:parameters()) do
    parameter:copy(given["parameter" .. i])
  end
  return net
end
local function report(name, tensors)
  for i, tensor in ipairs(tensors) do
    out[name .. i] = tensor
  end
end
"""

DIFFERENTIATE = """
local _, dx, gradients = neap.grad(function(x)
  out.y = net(x)
  return (out.y * given.seed):sum()
end, given.x, { unused = neap.zeros { 1 }, unpack(net:parameters()) })
out.dx = dx
report("gradient", gradients)
"""


def randn(*shape):
    """Numbers that float32 holds exactly, so that both sides start alike."""
    return torch.randn(shape, dtype=torch.float32).double()


def channels_last(x):
    return x.movedim(1, -1) if x.dim() > 2 else x


def numbered(name, tensors):
    """Parameters, or their gradients, with [out, in, taps...] turned into Neap's [taps..., in, out]."""
    return {f"{name}{i}": t.permute(*range(2, t.dim()), 1, 0) if t.dim() > 1 else t for i, t in enumerate(tensors, 1)}


def randomised(module):
    with torch.no_grad():
        for parameter in module.parameters():
            parameter.copy_((randn(*parameter.shape) / math.sqrt(parameter[0].numel())).float())
    return module


def run_neap(code, given):
    with tempfile.TemporaryDirectory() as folder:
        with h5py.File(os.path.join(folder, "given.h5"), "w") as file:
            for name, tensor in given.items():
                file[name] = tensor.detach().float().numpy()
        command = [os.path.abspath(os.environ["NEAP"]), "-e", f"{PRELUDE}\n{code}\nneap.save('out.h5', out)"]
        run = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=60)
        if run.returncode != 0:
            raise AssertionError(run.stderr)
        with h5py.File(os.path.join(folder, "out.h5")) as file:
            return {name: file[name][()] for name in file}


class Function(nn.Module):
    def __init__(self, function, *layers):
        super().__init__()
        self.function, self.layers = function, nn.ModuleList(layers)

    def forward(self, x):
        return self.function(x, *self.layers)


class Parity(unittest.TestCase):
    def setUp(self):
        torch.manual_seed(1)

    def assert_agrees(self, code, given, expected):
        actual = run_neap(code, given)
        self.assertEqual(sorted(actual), sorted(expected))
        for name, tensor in expected.items():
            truth = tensor.detach().numpy()
            self.assertEqual(actual[name].shape, truth.shape, name)
            np.testing.assert_allclose(actual[name], truth, 0, TOLERANCE * np.abs(truth).max(), False, name)


class Layers(Parity):
    def differentiate(self, module, x):
        """What Neap is given, and what it should find."""
        y = module(x.requires_grad_())
        seed = randn(*y.shape)
        dx, *gradients = torch.autograd.grad(y, [x, *module.parameters()], seed)
        given = {"x": channels_last(x), "seed": channels_last(seed), **numbered("parameter", module.parameters())}
        return given, {"y": channels_last(y), "dx": channels_last(dx), **numbered("gradient", gradients)}

    def check(self, layer, module, x):
        with self.subTest(layer, shape=tuple(x.shape)):
            given, expected = self.differentiate(randomised(module), x)
            self.assert_agrees(f"local net = with_parameters({layer})\n{DIFFERENTIATE}", given, expected)

    def test_linear(self):
        self.check("nn.linear(17, 50)", nn.Linear(17, 50), randn(9, 17))
        self.check("nn.linear(5, 1, { bias = false })", nn.Linear(5, 1, bias=False), randn(1, 5))

    def test_convolutions(self):
        grids = {2: (13, 10), 3: (5, 6, 7)}
        channels = (2, 16), (16, 2), (32, 16), (5, 7)
        for dimensions, (inputs, outputs), (kernel, stride) in itertools.product(
                grids, channels, [(3, 1), (3, 2), (1, 1), (5, 3)]):
            module = {2: nn.Conv2d, 3: nn.Conv3d}[dimensions](inputs, outputs, kernel, stride, kernel // 2)
            layer = f"nn.conv{dimensions}d({inputs}, {outputs}, {{ kernel = {kernel}, stride = {stride} }})"
            self.check(layer, module, randn(2, inputs, *grids[dimensions]))

    def test_even_kernel(self):
        module = nn.Sequential(nn.ZeroPad2d((1, 2, 1, 2)), nn.Conv2d(3, 4, 4, bias=False))
        self.check("nn.conv2d(3, 4, { kernel = 4, bias = false })", module, randn(2, 3, 6, 5))

    def test_activations(self):
        modules = {"relu()": nn.ReLU(), "leaky_relu()": nn.LeakyReLU(), "leaky_relu(0.2)": nn.LeakyReLU(0.2),
                   "elu()": nn.ELU(), "gelu()": nn.GELU(), "silu()": nn.SiLU(), "sigmoid()": nn.Sigmoid(),
                   "softplus()": nn.Softplus(), "tanh()": nn.Tanh()}
        for name, module in modules.items():
            self.check(f"nn.{name}", module, torch.linspace(-5, 5, 161).reshape(7, 23))
            self.check(f"nn.{name}", module, torch.tensor([[-1e4, -100, -30, -2**-20, 0, 2**-20, 30, 100, 1e4]]))

    def test_upsampling(self):
        for factor, (grid, linear) in itertools.product((2, 3), [((5, 4), "bilinear"), ((3, 1, 4), "trilinear")]):
            self.check(f"nn.upsample({factor})", nn.Upsample(scale_factor=factor), randn(2, 3, *grid))
            self.check(f"nn.upsample({factor}, {{ mode = 'linear' }})", nn.Upsample(scale_factor=factor, mode=linear),
                       randn(2, 3, *grid))

    def test_fused_layers(self):
        for dimensions, conv in (2, nn.Conv2d), (3, nn.Conv3d):
            module = nn.Sequential(conv(2, 16, 3, 1, 1), nn.LeakyReLU(0.2), conv(16, 16, 3, 2, 1), nn.ReLU(),
                                   nn.Upsample(scale_factor=2), conv(16, 16, 3, 1, 1), nn.LeakyReLU(0.2),
                                   conv(16, 2, 3, 1, 1))
            layer = """nn.sequential { conv(2, 16), nn.leaky_relu(0.2), conv(16, 16, { stride = 2 }), nn.relu(),
                nn.upsample(2), conv(16, 16), nn.leaky_relu(0.2), conv(16, 2) }"""
            self.check(layer.replace("conv", f"nn.conv{dimensions}d"), module, randn(2, 2, *(7, 6, 5)[:dimensions]))

    def test_bfloat16_errs_less_than_autocast(self):
        layers, entries = [nn.Conv2d(2, 32, 3, 1, 1)], ["nn.conv2d(2, 32)"]
        for stride, upsample in (1, 0), (2, 0), (1, 0), (2, 0), (1, 1), (1, 0), (1, 1), (1, 0):
            layers += [nn.LeakyReLU(0.2), *[nn.Upsample(scale_factor=2)] * upsample, nn.Conv2d(32, 32, 3, stride, 1)]
            entries += ["nn.leaky_relu(0.2)", *["nn.upsample(2)"] * upsample,
                        f"nn.conv2d(32, 32, {{ stride = {stride} }})"]
        module, x = randomised(nn.Sequential(*layers)), randn(2, 2, 24, 16)
        for bias in list(module.parameters())[1::2]:
            nn.init.zeros_(bias)  # It would smooth the activations, which flatters Winograd's method.
        given, exact = self.differentiate(module, x)
        net = f"local net = with_parameters(nn.sequential {{ {', '.join(entries)} }}):precision 'bfloat16'"
        ours = run_neap(f"{net}\n{DIFFERENTIATE}", given)
        with torch.autocast("cpu", torch.bfloat16):
            y = module.float()(x.float())
        theirs = numbered("gradient", torch.autograd.grad(y, list(module.parameters()), given["seed"].movedim(-1, 1)))

        def error(gradients):
            found, truth = (torch.cat([torch.as_tensor(of[name]).flatten() for name in theirs])
                            for of in (gradients, exact))
            return ((found - truth).norm() / truth.norm()).item()

        np.testing.assert_allclose(ours["y"], exact["y"].detach(), 0, TOLERANCE * exact["y"].abs().max().item())
        self.assertLess(error(ours), error(theirs))

    def test_blocks(self):
        for name, join in ("residual", torch.add), ("concatenate", lambda x, y: torch.cat([x, y], 1)):
            module = Function(lambda x, conv: join(x, conv(x).tanh()), nn.Conv2d(6, 6, 3, 1, 1))
            self.check(f"nn.{name} {{ nn.conv2d(6, 6), nn.tanh() }}", module, randn(2, 6, 5, 4))

    def test_reshaping(self):
        self.check("nn.flatten()", Function(lambda x: channels_last(x).flatten(1)), randn(2, 3, 4, 5))
        self.check("nn.reshape { 4, 5, 3 }", Function(lambda x: x.unflatten(1, (4, 5, 3)).movedim(-1, 1)), randn(2, 60))

    def test_batch_norm(self):
        self.check("nn.batch_norm(19)", nn.BatchNorm1d(19), 3 + randn(8, 19))
        self.check("nn.batch_norm(5, { epsilon = 0.5 })", nn.BatchNorm2d(5, eps=0.5), randn(2, 5, 6, 7))

    def test_batch_norm_evaluates_with_its_running_statistics(self):
        for settings, module, shape in [("", nn.BatchNorm1d(7), (4, 7)),
                                        ("momentum = 0.3", nn.BatchNorm2d(7, momentum=0.3), (2, 7, 3, 2))]:
            batches = [2 * randn(*shape) + i for i in range(4)]
            randomised(module)
            for batch in batches:
                module(batch)
            given, expected = self.differentiate(module.eval(), randn(*shape))
            given["batches"] = torch.stack([channels_last(batch) for batch in batches])
            self.assert_agrees(f"""
                local net = with_parameters(nn.batch_norm(7, {{ {settings} }}))
                for i = 1, #given.batches do net(given.batches[i]) end
                out.mean, out.variance = net:eval().mean, net.variance
                {DIFFERENTIATE}""", given, {**expected, "mean": module.running_mean, "variance": module.running_var})

    def test_dropout(self):
        """The two draw different masks, so their values and rates are compared."""
        self.check("nn.dropout(0.3):eval()", nn.Dropout(0.3).eval(), randn(4, 9))
        ones = torch.ones(200, 200)
        ours = run_neap(f"local net = nn.dropout(0.3)\n{DIFFERENTIATE}", {"x": ones, "seed": ones})
        theirs = functional.dropout(ones, 0.3).numpy()
        np.testing.assert_allclose(np.unique(ours["y"]), np.unique(theirs), 1e-6)
        np.testing.assert_array_equal(ours["dx"], ours["y"])
        self.assertAlmostEqual((ours["y"] == 0).mean(), (theirs == 0).mean(), delta=0.015)


class Losses(Parity):
    def test_losses(self):
        def slopes(x):
            return torch.cat([x.diff(dim=axis).flatten() for axis in range(1, x.dim() - 1)])

        losses = {"mse": functional.mse_loss, "l1": functional.l1_loss,
                  "gradient_loss": lambda a, b: functional.l1_loss(slopes(a), slopes(b))}
        for (name, loss), shape in itertools.product(losses.items(), [(3, 6, 5, 2), (2, 3, 4, 5, 3)]):
            with self.subTest(name, shape=shape):
                a, b = randn(*shape), randn(*shape)
                b[0] = a[0]  # where the absolute value has its kink
                value = loss(a.requires_grad_(), b.requires_grad_())
                value.backward()
                self.assert_agrees(f"out.value, out.da, out.db = neap.grad(nn.{name}, given.a, given.b)",
                                   {"a": a, "b": b}, {"value": value, "da": a.grad, "db": b.grad})


class Optimizers(Parity):
    STEPS = 20

    def check(self, ours, make, clip=None, schedule=None):
        with self.subTest(ours):
            net = randomised(nn.Sequential(nn.Linear(6, 19), nn.Tanh(), nn.Linear(19, 3)))
            x, y = randn(self.STEPS, 8, 6), randn(self.STEPS, 8, 3)
            given = {"x": x, "y": y, **numbered("parameter", [p.clone() for p in net.parameters()])}
            optimizer, losses, norms = make(net.parameters()), [], []
            scheduler = schedule and schedule(optimizer)
            for step in range(self.STEPS):
                optimizer.zero_grad()
                losses.append(functional.mse_loss(net(x[step]), y[step]))
                losses[-1].backward()
                if clip:
                    norms.append(nn.utils.clip_grad_norm_(net.parameters(), clip))
                optimizer.step()
                if scheduler:
                    scheduler.step()
            if clip:
                self.assertTrue(min(norms) < clip < max(norms), "some steps must be clipped, and some not")
            self.assert_agrees(f"""
                local net = with_parameters(nn.sequential {{ nn.linear(6, 19), nn.tanh(), nn.linear(19, 3) }})
                local parameters, losses = net:parameters(), {{}}
                local optimizer = {ours}
                for step = 1, #given.x do
                  losses[step] = optimizer:step(function() return nn.mse(net(given.x[step]), given.y[step]) end)
                end
                out.losses = neap.tensor(losses)
                report("parameter", parameters)""",
                               given, {"losses": torch.stack(losses), **numbered("parameter", net.parameters())})

    def test_sgd(self):
        self.check("optim.sgd(parameters)", torch.optim.SGD)
        self.check("optim.sgd(parameters, { lr = 0.05, momentum = 0.9, weight_decay = 0.1 })",
                   lambda p: torch.optim.SGD(p, 0.05, momentum=0.9, weight_decay=0.1))

    def test_adam_and_adamw(self):
        for name, make in ("adam", torch.optim.Adam), ("adamw", torch.optim.AdamW):
            self.check(f"optim.{name}(parameters)", make)
            self.check(f"optim.{name}(parameters, {{ lr = 0.02, betas = {{ 0.5, 0.9 }}, epsilon = 0.01, "
                       "weight_decay = 0.3 })", lambda p: make(p, 0.02, (0.5, 0.9), 0.01, 0.3))

    def test_clipping(self):
        self.check("optim.sgd(parameters, { lr = 0.05, clip = 1.8, weight_decay = 0.1 })",
                   lambda p: torch.optim.SGD(p, 0.05, weight_decay=0.1), clip=1.8)
        self.check("optim.adam(parameters, { lr = 0.02, clip = 1.8 })", lambda p: torch.optim.Adam(p, 0.02), clip=1.8)

    def test_schedules(self):
        def one_cycle(**settings):
            return lambda o: lr_scheduler.OneCycleLR(o, 0.02, self.STEPS, cycle_momentum=False, **settings)

        schedules = {
            f"cosine {{ lr = 0.02, steps = {self.STEPS}, final = 0.001 }}":
                lambda o: lr_scheduler.CosineAnnealingLR(o, self.STEPS, 0.001),
            f"one_cycle {{ lr = 0.02, steps = {self.STEPS} }}": one_cycle(),
            f"one_cycle {{ lr = 0.02, steps = {self.STEPS}, warmup = 0.17 }}": one_cycle(pct_start=0.17),
            "step_decay { lr = 0.02, every = 6, factor = 0.5 }": lambda o: lr_scheduler.StepLR(o, 6, 0.5),
            "step_decay { lr = 0.02, factor = 0.9 }": lambda o: lr_scheduler.ExponentialLR(o, 0.9)}
        for ours, schedule in schedules.items():
            self.check(f"optim.adam(parameters, {{ lr = optim.{ours} }})", lambda p: torch.optim.Adam(p, 0.02),
                       schedule=schedule)


if __name__ == "__main__":
    unittest.main()
