-- A small network that is applied to its own output many times, in one fused operation.

local errors = require "neap.errors"
local fused = require "neap.native.fused"
local layer = require "neap.nn.layer"
local options = require "neap.options"
local tensor = require "neap.native.tensor"
local tree = require "neap.tree"

local unrolled = {}

local WHO = "neap.nn.unrolled"

---@param count integer
---@return neap.Tensor
local function indices(count)
  local list = {}
  for i = 1, count do
    list[i] = i - 1
  end
  return tensor.tensor(list, "int64")
end

---The fused rollout of `state = state + change × network([state, input] × scale + shift)`.
---@param weights neap.Tensor[] each layer's weight, and then its bias
---@param activation "tanh"|"silu"
---@param scale neap.Tensor
---@param shift neap.Tensor
---@param change neap.Tensor
---@return neap.FusedPlan
function unrolled.plan(weights, activation, scale, shift, change)
  local unlimited, none = tensor.ones { #scale } * 3e38, tensor.zeros { #change }
  return {
    sources = indices(#scale),
    targets = indices(#change),
    reading = tensor.stack { scale, shift, -unlimited, unlimited },
    writing = tensor.stack { change, none, none },
    weights = tree.merge(weights, { [#weights + 1] = false }),
    depth = #weights / 2,
    activation = activation,
  }
end

---The linear layers, and the name of the activation between them.
---@param network neap.Layer
---@return neap.Layer[]
---@return "tanh"|"silu"
local function read_layers(network)
  local definition, linears, activation = layer.definition(network), {}, nil
  local children = definition and definition.name == "sequential" and definition.children or {}
  local fits = #children % 2 == 1
  for i, child in ipairs(children) do
    local name = (layer.definition(child) or {}).name
    if i % 2 == 1 then
      fits, linears[#linears + 1] = fits and name == "linear", child
    else
      fits, activation = fits and name == (activation or name) and (name == "tanh" or name == "silu"), name
    end
  end
  errors.check(fits, "%s: needs a sequential of linear layers, with tanh between them all, or silu", WHO)
  return linears, activation or "tanh"
end

---A function `(start, inputs)` that repeats `state = state + scale × network([state, input])` with no Lua call in a
---step, and gives each state. It takes [batch, n] and [steps, batch, k], and gives [steps, batch, n]. Gradients reach
---both, and the weights.
---@param network neap.Layer a sequential of linear layers, with tanh between them all, or silu
---@param settings { scale: number? }? 1, if absent
---@return fun(start: neap.Tensor, inputs: neap.Tensor): neap.Tensor
function unrolled.new(network, settings)
  local o = options.read(WHO, settings, { scale = { "number", default = 1 } })
  local linears, activation = read_layers(network)
  local features, size, weights = #linears[1].weight, linears[#linears].weight:size(2), {}
  for i, linear in ipairs(linears) do
    weights[2 * i - 1], weights[2 * i] = linear.weight, linear.bias or tensor.zeros { linear.weight:size(2) }
  end
  local plan = unrolled.plan(
    weights,
    activation,
    tensor.ones { features },
    tensor.zeros { features },
    tensor.ones { size } * o.scale
  )
  return function(start, inputs)
    options.expect(WHO, "the start", start, "tensor")
    options.expect(WHO, "the inputs", inputs, "tensor")
    if start:rank() ~= 2 or inputs:rank() ~= 3 or start:size(2) ~= size or inputs:size(3) ~= features - size then
      local message = "%s: needs states [batch, %d] and inputs [steps, batch, %d], not %s and %s"
      errors.raise(message, WHO, size, features - size, errors.describe(start), errors.describe(inputs))
    end
    return (fused.rollout(plan, start, inputs))
  end
end

return unrolled
