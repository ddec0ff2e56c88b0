-- The layer: a userdata that is called like a function, and holds tensors and other layers.

local errors = require "neap.errors"
local object = require "neap.native.object"
local options = require "neap.options"
local probe = require "neap.debug.probe"
local text = require "neap.text"
local tree = require "neap.tree"

local layer = {}

layer.PRECISIONS = { "float32", "bfloat16" }

---A network, or a part of one. It is called like a function, on a batch.
---@class neap.Layer
---@field weight neap.Tensor?
---@field bias neap.Tensor?
---@field [integer] neap.Layer the layers inside a block
---@overload fun(input: neap.Tensor): neap.Tensor
local Layer = {}

---@alias neap.Precision "float32"|"bfloat16"

---@class neap.LayerDefinition
---@field name string
---@field details string? what printing shows in brackets
---@field arguments any[]? the numbers, words and booleans that define it, for exporting
---@field label string? the name with those details
---@field forward fun(input: neap.Tensor, self: neap.LayerDefinition): neap.Tensor
---@field tensors table<string, neap.Tensor>? `weight` and `bias` are trained; any others are only saved
---@field children (neap.Layer|function)[]?
---@field training boolean?
---@field precision neap.Precision?
---@field fused (fun(input: neap.Tensor, upsample: boolean?, slope: number?): neap.Tensor)? a convolution's pass
---@field doubles boolean? true of a layer that a following convolution can stand in for
---@field slope number? that of a rectifier, which a preceding convolution can apply

local meta = { __name = "layer", __metatable = "layer" }

---@param definition neap.LayerDefinition
---@return neap.Layer
function layer.new(definition)
  definition.tensors, definition.children = definition.tensors or {}, definition.children or {}
  definition.training = true
  definition.label = definition.name .. (definition.details and ("(%s)"):format(definition.details) or "")
  return object.new(meta, definition)
end

---@param value any
---@return neap.LayerDefinition?
function layer.definition(value)
  return object.fields(meta, value)
end

---Raises unless an input's last axis has the size that a layer takes.
---@param name string
---@param input neap.Tensor
---@param channels integer
function layer.expect_channels(name, input, channels)
  local has = input:rank() > 0 and input:size(-1) or 0
  if has ~= channels then
    local shape = table.concat(input:shape(), "x")
    errors.raise("%s: the input has %d channels (shape %s), but the layer takes %d", name, has, shape, channels)
  end
end

---@param self any
---@return neap.LayerDefinition
local function own_definition(self)
  return errors.check(layer.definition(self), "a layer's method needs a colon, as in net:parameters()")
end

---Calls `visit` on a layer's definition, and then on those inside it.
---@param self neap.Layer
---@param visit fun(definition: neap.LayerDefinition)
local function walk(self, visit)
  local definition = own_definition(self)
  visit(definition)
  for _, child in ipairs(definition.children) do
    if layer.definition(child) then
      walk(child --[[@as neap.Layer]], visit)
    end
  end
end

---The tensors that training changes: layer by layer, each weight before its bias, and each once.
---@return neap.Tensor[]
function Layer:parameters()
  local list, seen = {}, {}
  walk(self, function(definition)
    if not seen[definition] then
      seen[definition] = true
      list[#list + 1] = definition.tensors.weight
      list[#list + 1] = definition.tensors.bias
    end
  end)
  return list
end

---Takes the tensors that `neap.save` stored for a layer like this one. If one is missing, left over, of another shape
---or not finite, it raises and changes nothing.
---@param saved table
---@return neap.Layer self
function Layer:load(saved)
  own_definition(self)
  tree.assign(self, options.expect("layer:load", "the saved tensors", saved, "table"), "layer:load")
  return self
end

local function set_throughout(self, key, value)
  walk(self, function(definition)
    definition[key] = value
  end)
  return self
end

---Makes dropout drop, and batch norm use and track each batch's statistics. New layers start so.
---@return neap.Layer self
function Layer:train()
  return set_throughout(self, "training", true)
end

---Turns dropout off, and makes batch norm use the statistics that it tracked.
---@return neap.Layer self
function Layer:eval()
  return set_throughout(self, "training", false)
end

---With "bfloat16", the convolutions find their gradients faster and less exactly, if the processor has that type.
---Outputs and tensors stay in float32. New layers start with "float32".
---@param precision neap.Precision
---@return neap.Layer self
function Layer:precision(precision)
  own_definition(self)
  options.choose("layer:precision", "the precision", precision, layer.PRECISIONS)
  return set_throughout(self, "precision", precision)
end

function meta:__call(input)
  local definition = own_definition(self)
  options.expect(definition.name, "the input", input, "tensor")
  return probe.call(definition.label, definition.forward, input, definition)
end

function meta:__index(key)
  local definition = own_definition(self)
  return Layer[key] or definition.tensors[key] or definition.children[key]
end

function meta.__newindex(_, key)
  errors.raise("a layer's '%s' cannot be replaced; layer.weight:copy(values) changes its numbers", tostring(key))
end

function meta:__tree()
  local definition = own_definition(self)
  return tree.merge(definition.tensors, definition.children)
end

function meta:__tostring()
  local rows = {}
  local function add(child, depth)
    local definition, count = layer.definition(child), 0
    for _, parameter in ipairs(definition and child:parameters() or {}) do
      count = count + parameter:size()
    end
    local label = definition and definition.label or "function"
    rows[#rows + 1] = { ("  "):rep(depth) .. label, count > 0 and text.count(count, "parameter") or "" }
    for _, inner in ipairs(definition and definition.children or {}) do
      add(inner, depth + 1)
    end
  end
  add(self, 0)
  return text.columns(rows)
end

return layer
