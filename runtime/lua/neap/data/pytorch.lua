-- `neap.pytorch`: networks to and from PyTorch.

local arrays = require "neap.data.arrays"
local disk = require "neap.disk"
local errors = require "neap.errors"
local layers = require "neap.nn.layer"
local options = require "neap.options"
local text = require "neap.text"
local tree = require "neap.tree"

local pytorch = {}

local STATISTICS = { mean = "running_mean", variance = "running_var" }

-- The classes that an exported network may need. Their tensors have channels last, as Neap's do.
local CLASSES = {
  Conv = [[
class Conv(nn.Module):
    """A convolution with same padding, over any number of axes."""

    def __init__(self, dimensions, inputs, outputs, kernel, stride, bias):
        super().__init__()
        self.weight = nn.Parameter(torch.zeros(outputs, inputs, *[kernel] * dimensions))
        self.bias = nn.Parameter(torch.zeros(outputs)) if bias else None
        self.convolve = getattr(F, f"conv{dimensions}d")
        self.stride, self.padding = stride, [(kernel - 1) // 2, kernel // 2] * dimensions

    def forward(self, x):
        return self.convolve(F.pad(x.movedim(-1, 1), self.padding), self.weight, self.bias, self.stride).movedim(1, -1)
]],
  BatchNorm = [[
class BatchNorm(nn.BatchNorm1d):
    def forward(self, x):
        return super().forward(x.reshape(-1, x.shape[-1])).reshape(x.shape)
]],
  Upsample = [[
class Upsample(nn.Upsample):
    def forward(self, x):
        mode = {4: "bilinear", 5: "trilinear"}[x.dim()] if self.mode == "linear" else self.mode
        return F.interpolate(x.movedim(-1, 1), scale_factor=self.scale_factor, mode=mode).movedim(1, -1)
]],
  Reshape = [[
class Reshape(nn.Module):
    def __init__(self, *shape):
        super().__init__()
        self.shape = shape

    def forward(self, x):
        return x.reshape(len(x), *self.shape)
]],
  Curl = [[
class Curl(nn.Module):
    """The curl of a stream function, by forward differences on faces or central ones in cells."""

    def __init__(self, location):
        super().__init__()
        self.location = location

    def derivative(self, x, channel, direction):
        axis = x.dim() - 2 - direction
        if self.location == "cell":
            return torch.gradient(x[..., channel], dim=axis)[0]
        steps = x[..., channel].diff(dim=axis)
        return torch.cat([steps, steps.narrow(axis, -1, 1)], axis)

    def forward(self, x):
        if x.dim() == 4:
            return torch.stack([self.derivative(x, 0, 1), -self.derivative(x, 0, 0)], -1)
        pairs = (2, 1), (0, 2), (1, 0)
        return torch.stack([self.derivative(x, a, b) - self.derivative(x, b, a) for a, b in pairs], -1)
]],
  Residual = [[
class Residual(nn.Sequential):
    def forward(self, x):
        return x + super().forward(x)
]],
  Concatenate = [[
class Concatenate(nn.Sequential):
    def forward(self, x):
        return torch.cat([x, super().forward(x)], -1)
]],
}

-- The start of the call that makes each layer, whose arguments follow.
local CALLS = {
  batch_norm = "BatchNorm(",
  concatenate = "Concatenate(",
  conv2d = "Conv(2, ",
  conv3d = "Conv(3, ",
  curl = "Curl(",
  dropout = "nn.Dropout(",
  elu = "nn.ELU(",
  flatten = "Reshape(",
  gelu = "nn.GELU(",
  leaky_relu = "nn.LeakyReLU(",
  linear = "nn.Linear(",
  relu = "nn.ReLU(",
  reshape = "Reshape(",
  residual = "Residual(",
  sequential = "nn.Sequential(",
  sigmoid = "nn.Sigmoid(",
  silu = "nn.SiLU(",
  softplus = "nn.Softplus(",
  tanh = "nn.Tanh(",
  upsample = "Upsample(None, ",
}

local SCRIPT = [[
"""A network exported from Neap. Its tensors are [batch, (z,) y, x, channel], as there."""
import pathlib

import torch
from safetensors.torch import load_file
from torch import nn
from torch.nn import functional as F


%sdef load():
    """The network with its weights, which lie beside this file, in evaluation mode."""
    net = %s
    net.load_state_dict(load_file(pathlib.Path(__file__).with_suffix(".safetensors")))
    return net.eval()
]]

---For each of a layer's tensors, by its path: PyTorch's name for it, and the order of its axes there.
---@param net neap.Layer
---@return table<string, { key: string, order: integer[]? }>
function pytorch.state(net)
  local state = {}
  for path, values in pairs((tree.flatten(net))) do
    local rank, order = values:rank(), nil
    for axis = 1, rank > 1 and rank or 0 do
      order = order or {}
      order[axis] = axis <= 2 and rank + 1 - axis or axis - 2
    end
    local key = path:gsub("(%d+)/", function(place)
      return place - 1 .. "."
    end)
    state[path] = { key = key:gsub("%a+$", STATISTICS), order = order }
  end
  return state
end

local function literal(value)
  return type(value) == "number" and text.exact(value)
    or type(value) == "string" and ('"%s"'):format(value)
    or value and "True"
    or "False"
end

local function call_of(net, place, indent, needed)
  local definition = layers.definition(net)
  if not (definition and CALLS[definition.name]) then
    local what = definition and "a layer named " .. definition.name or "a Lua function"
    errors.raise("neap.pytorch.export: %s is %s, which PyTorch cannot run", place, what)
  end
  ---@cast definition -nil
  local start, parts = CALLS[definition.name], {}
  needed[start:match "^%a+"] = CLASSES[start:match "^%a+"]
  for i, child in ipairs(definition.children) do
    parts[i] = ("\n%s    %s,"):format(indent, call_of(child, ("%s[%d]"):format(place, i), indent .. "    ", needed))
  end
  if #parts > 0 then
    return start .. table.concat(parts) .. "\n" .. indent .. ")"
  end
  for i, value in ipairs(definition.arguments or {}) do
    parts[i] = literal(value)
  end
  return start .. table.concat(parts, ", ") .. ")"
end

local function check_layer(who, net)
  errors.check(layers.definition(net), "%s: needs a layer, not %s", who, errors.describe(net))
end

---Writes a network as a Python module, and its weights beside it as .safetensors. The module's `load()` returns a
---`torch.nn.Module` that takes and gives the same tensors as the network does after `net:eval()`.
---@param net neap.Layer with no Lua function among its layers
---@param path string ends in .py
function pytorch.export(net, path)
  local who, needed, classes = "neap.pytorch.export", {}, {}
  check_layer(who, net)
  errors.check(
    disk.extension(options.expect(who, "the path", path, "string")) == ".py",
    "%s: %s must end in .py",
    who,
    path
  )
  local call = call_of(net, "net", "    ", needed)
  for i, name in ipairs(tree.keys(needed)) do
    classes[i] = needed[name] .. "\n\n"
  end
  require("neap.files").save(path:sub(1, -4) .. ".safetensors", net)
  disk.write(path, SCRIPT:format(table.concat(classes), call))
end

---Gives a network the weights of a PyTorch `state_dict` of the same layers. If one is missing, left over, of another
---shape or not finite, it raises and changes nothing.
---@param net neap.Layer
---@param path string a .safetensors or .npz file, with names such as "0.weight"
---@return neap.Layer net
function pytorch.import(net, path)
  check_layer("neap.pytorch.import", net)
  local found, values = tree.flatten((require("neap.files").load(path))), {}
  for own, entry in pairs(pytorch.state(net)) do
    local stored = found[entry.key]
    if stored then
      local is_turned = entry.order and #entry.order == stored:rank()
      values[own], found[entry.key] = is_turned and arrays.permute(stored, arrays.inverse(entry.order)) or stored, nil
    end
  end
  for name, stored in pairs(found) do
    values[name] = not name:find "num_batches_tracked$" and stored or nil
  end
  for name, stored in pairs(values) do
    values[name] = stored:to "float32"
  end
  tree.assign(net, values, path)
  return net
end

pytorch.public = { export = pytorch.export, import = pytorch.import }

return pytorch
