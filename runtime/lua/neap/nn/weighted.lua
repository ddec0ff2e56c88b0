-- The layers that have weights.

local errors = require "neap.errors"
local layer = require "neap.nn.layer"
local native = require "neap.native.nn"
local options = require "neap.options"
local random = require "neap.native.random"
local tensor = require "neap.native.tensor"
local tree = require "neap.tree"

local nn = {}

local LINEAR = { bias = { "boolean", default = true }, gain = { "nonnegative", default = 1 } }
local CONVOLUTION = tree.merge(LINEAR, { kernel = { "count", default = 3 }, stride = { "count", default = 1 } })
local BATCH_NORM = { momentum = { "fraction", default = 0.1 }, epsilon = { "positive", default = 1e-5 } }

---Uniform weights of variance gain² / fan-in, which carry a signal's size through the layer, and a zero bias.
---@param who string
---@param taps integer[] the kernel's sizes
---@param inputs integer
---@param outputs integer
---@param o { bias: boolean, gain: number }
---@return table<string, neap.Tensor>
local function initial_tensors(who, taps, inputs, outputs, o)
  local shape = { unpack(taps) }
  shape[#shape + 1] = options.expect(who, "the number of inputs", inputs, "count")
  shape[#shape + 1] = options.expect(who, "the number of outputs", outputs, "count")
  local uniform = random.rand(shape) * 2 - 1
  local weight = uniform * (o.gain * math.sqrt(3 * outputs / uniform:size()))
  return { weight = weight, bias = o.bias and tensor.zeros { outputs } or nil }
end

---x·weight + bias over the last axis. The weight is [inputs, outputs].
---@param inputs integer
---@param outputs integer
---@param settings { bias: boolean?, gain: number? }?
---@return neap.Layer
function nn.linear(inputs, outputs, settings)
  local who = "neap.nn.linear"
  local tensors = initial_tensors(who, {}, inputs, outputs, options.read(who, settings, LINEAR))
  return layer.new {
    name = "linear",
    details = ("%d, %d"):format(inputs, outputs),
    arguments = { inputs, outputs, tensors.bias ~= nil },
    tensors = tensors,
    forward = function(x)
      layer.expect_channels("linear", x, inputs)
      local product = x:matmul(tensors.weight)
      return tensors.bias and product + tensors.bias or product
    end,
  }
end

---A gated recurrent unit. It takes [batch, inputs + memory], the input followed by the memory, and gives the next
---memory.
---@param inputs integer
---@param memory integer
---@return neap.Layer
function nn.gru(inputs, memory)
  options.expect("neap.nn.gru", "the number of inputs", inputs, "count")
  options.expect("neap.nn.gru", "the size of the memory", memory, "count")
  local gates, fresh, recalled =
    nn.linear(inputs + memory, 2 * memory), nn.linear(inputs, memory), nn.linear(memory, memory)
  return layer.new {
    name = "gru",
    details = ("%d, %d"):format(inputs, memory),
    children = { gates, fresh, recalled },
    forward = function(joined)
      layer.expect_channels("gru", joined, inputs + memory)
      local x, held = joined:slice(-1, 1, inputs), joined:slice(-1, inputs + 1, inputs + memory)
      local open = gates(joined):sigmoid()
      local candidate = (fresh(x) + open:slice(-1, 1, memory) * recalled(held)):tanh()
      return candidate + open:slice(-1, memory + 1, 2 * memory) * (held - candidate)
    end,
  }
end

---@alias neap.ConvolutionOptions { kernel: integer?, stride: integer?, bias: boolean?, gain: number? }

local function convolution(dimensions, inputs, outputs, settings)
  local name = ("conv%dd"):format(dimensions)
  local o = options.read("neap.nn." .. name, settings, CONVOLUTION)
  local taps = { o.kernel, o.kernel, dimensions == 3 and o.kernel or nil }
  local tensors = initial_tensors("neap.nn." .. name, taps, inputs, outputs, o)
  local definition = {
    name = name,
    details = ("%d, %d, kernel %d, stride %d"):format(inputs, outputs, o.kernel, o.stride),
    arguments = { inputs, outputs, o.kernel, o.stride, o.bias },
    tensors = tensors,
    forward = function(x, self)
      return self.fused(x)
    end,
  }
  function definition.fused(x, upsample, slope)
    local in_bfloat16 = definition.precision == "bfloat16"
    return native.convolve(x, tensors.weight, tensors.bias, o.stride, upsample, slope, in_bfloat16)
  end
  return layer.new(definition)
end

---A convolution of [batch, y, x, inputs] with same padding. The weight is [ky, kx, inputs, outputs].
---@param inputs integer
---@param outputs integer
---@param settings neap.ConvolutionOptions?
---@return neap.Layer
function nn.conv2d(inputs, outputs, settings)
  return convolution(2, inputs, outputs, settings)
end

---A convolution of [batch, z, y, x, inputs] with same padding. The weight is [kz, ky, kx, inputs, outputs].
---@param inputs integer
---@param outputs integer
---@param settings neap.ConvolutionOptions?
---@return neap.Layer
function nn.conv3d(inputs, outputs, settings)
  return convolution(3, inputs, outputs, settings)
end

---Normalises each channel, the last axis, over all the other axes.
---@param channels integer
---@param settings { momentum: number?, epsilon: number? }?
---@return neap.Layer
function nn.batch_norm(channels, settings)
  local o = options.read("neap.nn.batch_norm", settings, BATCH_NORM)
  local shape = { options.expect("neap.nn.batch_norm", "the number of channels", channels, "count") }
  local t = { weight = tensor.ones(shape), bias = tensor.zeros(shape) }
  t.mean, t.variance = tensor.zeros(shape), tensor.ones(shape)
  return layer.new {
    name = "batch_norm",
    details = tostring(channels),
    arguments = { channels, o.epsilon, o.momentum },
    tensors = t,
    forward = function(x, self)
      layer.expect_channels("batch_norm", x, channels)
      if not self.training then
        return (native.batch_norm(x, t.weight, t.bias, o.epsilon, t.mean, t.variance))
      end
      local y, mean, variance = native.batch_norm(x, t.weight, t.bias, o.epsilon)
      errors.check(variance:is_finite(), "batch_norm: the input holds NaN or infinity")
      t.mean = (t.mean + (mean - t.mean) * o.momentum):detach()
      t.variance = (t.variance + (variance - t.variance) * o.momentum):detach()
      return y
    end,
  }
end

return nn
