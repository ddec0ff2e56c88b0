-- Layers made of other layers, and of plain functions from a tensor to a tensor.

local errors = require "neap.errors"
local layer = require "neap.nn.layer"
local options = require "neap.options"
local probe = require "neap.debug.probe"
local tensor = require "neap.native.tensor"
local tree = require "neap.tree"

local nn = {}

---The passes that apply a list in order. A convolution takes over a doubling before it and a rectifier after it,
---which saves writing and reading their results.
---@param children (neap.Layer|function)[]
---@return (fun(x: neap.Tensor): neap.Tensor)[]
local function fuse(children)
  local function at(i)
    return layer.definition(children[i]) or {}
  end
  local passes, i = {}, 1
  while i <= #children do
    local upsample = at(i).doubles and at(i + 1).fused ~= nil
    i = upsample and i + 1 or i
    local child, definition = children[i], at(i)
    local slope = definition.fused and at(i + 1).slope
    local name = ("[%d] %s%s"):format(i, upsample and "upsample + " or "", definition.label or "function")
    name = slope and name .. " + " .. at(i + 1).name or name
    passes[#passes + 1] = function(x)
      if definition.fused then
        return probe.call(name, definition.fused, x, upsample, slope)
      elseif definition.forward then
        return probe.call(name, definition.forward, x, definition)
      end
      return probe.call(name, errors.call, child, x)
    end
    i = i + (slope and 2 or 1)
  end
  return passes
end

---@param name string
---@param list (neap.Layer|function)[]
---@param join fun(input: neap.Tensor, output: neap.Tensor): neap.Tensor
---@return neap.Layer
local function block(name, list, join)
  local who, children = "neap.nn." .. name, {}
  for i, key in ipairs(tree.keys(options.expect(who, "the list of layers", list, "table"))) do
    local child = list[i]
    if key ~= i or not (layer.definition(child) or type(child) == "function") then
      errors.raise("%s: entry %d must be a layer or a function, but is %s", who, i, errors.describe(child))
    end
    children[i] = child
  end
  local passes = fuse(children)
  return layer.new {
    name = name,
    children = children,
    forward = function(input)
      local x = input
      for _, pass in ipairs(passes) do
        x = options.expect(name, "what a function among its layers returns", pass(x), "tensor")
      end
      return join(input, x)
    end,
  }
end

---The layers, one after another.
---@param layers (neap.Layer|function)[]
---@return neap.Layer
function nn.sequential(layers)
  return block("sequential", layers, function(_, output)
    return output
  end)
end

---The input plus what the layers make of it.
---@param layers (neap.Layer|function)[]
---@return neap.Layer
function nn.residual(layers)
  return block("residual", layers, function(input, output)
    if not input:same_shape(output) then
      errors.raise("residual: the layers turn %s into %s", errors.describe(input), errors.describe(output))
    end
    return input + output
  end)
end

---The input's channels, followed by those that the layers make of it.
---@param layers (neap.Layer|function)[]
---@return neap.Layer
function nn.concatenate(layers)
  return block("concatenate", layers, function(input, output)
    return tensor.concatenate({ input, output }, -1)
  end)
end

return nn
