-- Initial fields, from whatever a script gives for them.

local errors = require "neap.errors"
local field = require "neap.field"
local tensor = require "neap.native.tensor"
local world = require "neap.world"

local initial = {}

---A frame of a function's values at each component's own place. Values that are tensors stay on the tape.
---@param on neap.Domain
---@param vector boolean whether it gives the components of a vector on faces
---@param fn fun(x: number, y: number, z: number?): any, any, any
---@param what string
---@return neap.Tensor
local function sample(on, vector, fn, what)
  local cells, dx = on.cells, on.dx
  local components, planes = vector and #cells or 1, {}
  for z = 1, cells[3] or 1 do
    local values = {}
    for y = 1, cells[2] do
      for x = 1, cells[1] do
        for c = 1, components do
          local normal = vector and c or 0
          local px, py = (x - (normal == 1 and 1 or 0.5)) * dx, (y - (normal == 2 and 1 or 0.5)) * dx
          local value = select(c, errors.call(fn, px, py, cells[3] and (z - (normal == 3 and 1 or 0.5)) * dx))
          if type(value) ~= "number" and not (tensor.is_tensor(value) and value:rank() == 0) then
            local needs = components == 1 and "a number" or components .. " numbers"
            errors.raise(
              "%s must return %s, but at (%g, %g) value %d is %s",
              what,
              needs,
              px,
              py,
              c,
              errors.describe(value)
            )
          end
          values[#values + 1] = value
        end
      end
    end
    planes[z] = tensor.tensor(values, "float32"):reshape { cells[2], cells[1], vector and components or nil }
  end
  return cells[3] and tensor.stack(planes) or planes[1]
end

---@param on neap.Domain
---@param value neap.Tensor a scalar, or a vector's components
---@return neap.Tensor
local function uniform(on, value)
  local shape = value:shape()
  for _, count in ipairs(on.cells) do
    table.insert(shape, 1, count)
  end
  return value:expand(shape)
end

---A scalar at cell centres or a vector on faces.
---@param who string
---@param name string
---@param on neap.Domain
---@param vector boolean
---@param given any a function of position, one value for everywhere, a frame or a field; zero, if absent
---@return neap.Field
function initial.field(who, name, on, vector, given)
  local what = ("'%s'"):format(name)
  local rank = tensor.is_tensor(given) and given:rank() or 0
  if given == nil then
    given = uniform(on, tensor.zeros { vector and #on.cells or nil })
  elseif type(given) == "function" then
    given = sample(on, vector, given, who .. ": " .. what)
  elseif rank < 2 and not field.is_field(given) then
    given = uniform(on, vector and world.vector(who, what, given, #on.cells) or world.scalar(who, what, given))
  end
  return field.on(on, vector and "face vector" or "scalar", given, who .. ": " .. what)
end

return initial
