-- Fields from whatever a script gives for them.

local errors = require "neap.errors"
local field = require "neap.field"
local tensor = require "neap.native.tensor"
local world = require "neap.world"

local initial = {}

---Where each component's first sample lies, in cells from the box's low corner.
---@param kind neap.FieldKind
---@param dim integer
---@return number[][]
function initial.origins(kind, dim)
  if kind == "scalar" or kind == "vorticity" and dim == 2 then
    return { kind == "scalar" and { 0.5, 0.5, 0.5 } or { 0, 0, 0 } }
  end
  local origins, across = {}, kind == "vorticity" and 0 or 0.5
  for component = 1, dim do
    origins[component] = { across, across, across }
    origins[component][component] = 0.5 - across
  end
  return origins
end

---A function's values on a lattice, each component at its own place. Values that are tensors stay on the tape.
---@param fn fun(x: number, y: number, z: number?): any, any, any it returns the components, or a list of them
---@param counts integer[] along x, y and in 3D z
---@param origins number[][]
---@param dx number
---@param what string
---@return neap.Tensor values [(z,) y, x, component]
function initial.sample(fn, counts, origins, dx, what)
  local planes, components = {}, #origins
  for z = 0, (counts[3] or 1) - 1 do
    local values, count = {}, 0
    for y = 0, counts[2] - 1 do
      for c, origin in ipairs(origins) do
        local py, pz = (y + origin[2]) * dx, counts[3] and (z + origin[3]) * dx
        for x = 0, counts[1] - 1 do
          local px = (x + origin[1]) * dx
          local first, second, third = errors.call(fn, px, py, pz)
          if type(first) == "table" then
            first, second, third = first[1], first[2], first[3]
          end
          local value = c == 1 and first or c == 2 and second or c == 3 and third or nil
          if type(value) ~= "number" and not (tensor.is_tensor(value) and value:rank() == 0) then
            local needs = components == 1 and "a number" or components .. " numbers"
            local place = table.concat({ px, py, pz }, ", ")
            errors.raise("%s must return %s, but at (%s) value %d is %s", what, needs, place, c, errors.describe(value))
          end
          count = count + 1
          values[count] = value
        end
      end
    end
    planes[z + 1] = tensor.tensor(values, "float32"):reshape({ counts[2], components, counts[1] }):transpose(2, 3)
  end
  return counts[3] and tensor.stack(planes) or planes[1]
end

---@param who string
---@param name string
---@param on neap.Domain
---@param kind neap.FieldKind
---@param given any a function of position, one value for everywhere, a frame or a field; zero, if absent
---@param like neap.Field? as for field.on
---@return neap.Field
function initial.field(who, name, on, kind, given, like)
  if given == nil then
    return like or field.of(on, kind)
  end
  local what, origins, shape = ("'%s'"):format(name), initial.origins(kind, #on.cells), {}
  for axis, count in ipairs(on.cells) do
    shape[#on.cells + 1 - axis] = count
  end
  shape[#shape + 1] = #origins > 1 and #origins or nil
  if type(given) == "function" then
    given = initial.sample(given, on.cells, origins, on.dx, who .. ": " .. what):reshape(shape)
  elseif not (field.is_field(given) or tensor.is_tensor(given) and given:rank() >= 2) then
    given = (#origins > 1 and world.vector(who, what, given, #origins) or world.scalar(who, what, given)):expand(shape)
  end
  return field.on(on, kind, given, who .. ": " .. what, like)
end

return initial
