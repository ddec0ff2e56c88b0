-- The layers that have no weights.

local errors = require "neap.errors"
local layer = require "neap.nn.layer"
local native = require "neap.native.nn"
local options = require "neap.options"

local nn = {}

---A constructor for the layer that calls the tensor method of this name.
---@param name string
---@param slope number?
---@return fun(...): neap.Layer
local function activation(name, slope)
  return function(...)
    errors.check(select("#", ...) == 0, "neap.nn.%s makes a layer and takes nothing; x:%s() applies it", name, name)
    return layer.new {
      name = name,
      slope = slope,
      forward = function(x)
        return x[name](x)
      end,
    }
  end
end

---A layer that gives max(x, 0).
---@type fun(): neap.Layer
nn.relu = activation("relu", 0)

---A layer that gives x above zero, and exp(x) - 1 below.
---@type fun(): neap.Layer
nn.elu = activation "elu"

---A layer that gives x Φ(x).
---@type fun(): neap.Layer
nn.gelu = activation "gelu"

---A layer that gives x sigmoid(x).
---@type fun(): neap.Layer
nn.silu = activation "silu"

---A layer that gives 1 / (1 + exp(-x)).
---@type fun(): neap.Layer
nn.sigmoid = activation "sigmoid"

---A layer that gives log(1 + exp(x)).
---@type fun(): neap.Layer
nn.softplus = activation "softplus"

---A layer that gives tanh(x).
---@type fun(): neap.Layer
nn.tanh = activation "tanh"

---A layer that gives x above zero, and slope × x below.
---@param slope number? below zero; 0.01 if absent
---@return neap.Layer
function nn.leaky_relu(slope)
  slope = options.expect("neap.nn.leaky_relu", "the slope", slope or 0.01, "nonnegative")
  return layer.new {
    name = "leaky_relu",
    details = tostring(slope),
    arguments = { slope },
    slope = slope,
    forward = function(x)
      return x:leaky_relu(slope)
    end,
  }
end

---In training, zeroes each element with this probability and scales the rest to keep the mean.
---@param rate number
---@return neap.Layer
function nn.dropout(rate)
  options.expect("neap.nn.dropout", "the rate", rate, "fraction")
  return layer.new {
    name = "dropout",
    details = tostring(rate),
    arguments = { rate },
    forward = function(x, self)
      return self.training and rate > 0 and native.dropout(x, rate) or x:clone()
    end,
  }
end

local UPSAMPLE = { mode = { choices = { "nearest", "linear" }, default = "nearest" } }

---Enlarges [batch, (z,) y, x, channel] along each grid axis.
---@param factor integer
---@param settings { mode: "nearest"|"linear"? }?
---@return neap.Layer
function nn.upsample(factor, settings)
  options.expect("neap.nn.upsample", "the factor", factor, "count")
  local mode = options.read("neap.nn.upsample", settings, UPSAMPLE).mode
  return layer.new {
    name = "upsample",
    details = ("%d, %s"):format(factor, mode),
    arguments = { factor, mode },
    doubles = factor == 2 and mode == "nearest",
    forward = function(x)
      return native.upsample(x, factor, mode == "linear")
    end,
  }
end

local CURL = { location = { choices = { "face", "cell" }, default = "face" } }

---Turns a stream function, of one channel in 2D and three in 3D, into a divergence-free velocity.
---@param settings { location: "face"|"cell"? }?
---@return neap.Layer
function nn.curl(settings)
  local location = options.read("neap.nn.curl", settings, CURL).location
  return layer.new {
    name = "curl",
    details = location,
    arguments = { location },
    forward = function(x)
      return native.curl(x, location == "face")
    end,
  }
end

---Moves the values of [batch, (z,) y, x, channel] by a displacement in cells, [batch, (z,) y, x, dim]: each cell takes
---what lay that far behind it, by cubic interpolation. Gradients reach both.
---@param x neap.Tensor
---@param displacement neap.Tensor
---@return neap.Tensor
function nn.warp(x, displacement)
  return native.warp(x, displacement)
end

local function reshaping(name, shape, details)
  return layer.new {
    name = name,
    details = details,
    arguments = shape,
    forward = function(x)
      errors.check(x:rank() > 0, "%s: the input needs a batch axis", name)
      return x:reshape { x:size(1), unpack(shape) }
    end,
  }
end

---Gives each sample of a batch this shape.
---@param shape integer[]
---@return neap.Layer
function nn.reshape(shape)
  options.expect_list("neap.nn.reshape", "the shape", shape, "integer")
  return reshaping("reshape", { unpack(shape) }, table.concat(shape, "x"))
end

---Makes each sample of a batch a vector.
---@return neap.Layer
function nn.flatten()
  return reshaping("flatten", { -1 })
end

return nn
