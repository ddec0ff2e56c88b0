-- Packs a mechanism's declaration into the tensors that modules/bodies/mechanism.h describes.

local bulk = require "neap.bodies.bulk"
local declaration = require "neap.bodies.declaration"
local errors = require "neap.errors"
local shape = require "neap.shape"
local tensor = require "neap.native.tensor"

local model = {}

local numbers = declaration.numbers

local JOINTS = { free = 0, fixed = 1, hinge = 2, slider = 3, ball = 4 }
local SIDES = { open = 0, inflow = 0, periodic = -1 }
local IDENTITY = tensor.tensor { { 1, 0, 0 }, { 0, 1, 0 }, { 0, 0, 1 } }
local NO_ACTION = tensor.zeros { 0 }

---@param vector neap.Tensor
---@return neap.Tensor
local function in_space(vector)
  return #vector == 3 and vector or tensor.concatenate { vector, tensor.zeros { 1 } }
end

---@param who string
---@param name string
---@param given any
---@param may_be_zero boolean?
---@return neap.Tensor
local function amount(who, name, given, may_be_zero)
  local read = numbers(who, name, given, 1)
  local value = read:detach():item()
  errors.check(
    value > 0 or may_be_zero and value == 0,
    "%s: %s must be %s 0, but is %g",
    who,
    name,
    may_be_zero and "at least" or "above",
    value
  )
  return read
end

---@param link neap.Link
---@return neap.Tensor
local function limits_of(link)
  local given = link.joint.limits
  if link.kind == "ball" and given then
    return tensor.concatenate { tensor.zeros { 1 }, amount(link.where, "'limits'", given) }
  end
  local limits = numbers(link.where, "'limits'", given, 2)
  errors.check(
    limits:detach()[1] <= limits:detach()[2],
    "%s: 'limits' must be the least and then the largest",
    link.where
  )
  return limits
end

---A link's row. It also sets the link's volume, centre, mass and bulk.
---@param link neap.Link
---@param measured neap.Bulk
---@param fluid_density neap.Tensor
---@param is_wet boolean
---@return neap.Tensor
local function row_of(link, measured, fluid_density, is_wet)
  local where, joint, dim = link.where, link.joint, #measured.centre
  local density = amount(where, link.is_relative and "'relative_density'" or "'density'", link.density)
  density = link.is_relative and density * fluid_density or density
  local axis = joint.axis and in_space(numbers(where, "'axis'", joint.axis, dim)) or tensor.tensor { 0, 0, 1 }
  errors.check(axis:detach():any(), "%s: 'axis' has no length", where)
  link.volume, link.centre, link.mass = measured.volume, measured.centre, (measured.volume * density):reshape {}
  link.bulk = tensor.concatenate {
    measured.spheres:select(2, 4):max():reshape { 1 },
    density / fluid_density,
    (measured.volume * fluid_density):reshape { 1 },
    (measured.inertia * IDENTITY):sum() * fluid_density / 2,
  }
  return tensor.concatenate {
    measured.volume * density,
    measured.volume * fluid_density * (is_wet and 1 or 0),
    in_space(measured.centre),
    measured.inertia:reshape { 9 } * density,
    in_space(joint.at and numbers(where, "'at'", joint.at, dim) or measured.centre),
    axis / (axis ^ 2):sum():sqrt(),
    amount(where, "'stiffness'", joint.stiffness, true),
    amount(where, "'damping'", joint.damping, true),
    limits_of(link),
  }
end

---Whether two links overlap at the start, or nearly do.
---@param a neap.Bulk
---@param b neap.Bulk
---@return boolean
local function are_adjacent(a, b)
  local first, second = a.spheres:detach():unsqueeze(2), b.spheres:detach()
  local apart = first:slice(3, 1, 3) - second:slice(2, 1, 3) + in_space((a.centre - b.centre):detach())
  return (apart ^ 2):sum(3):sqrt():less((first:select(3, 4) + second:select(2, 4)) * 1.05):any()
end

---@param links neap.Link[]
---@param bulks neap.Bulk[]
---@return neap.Tensor
local function pairs_of(links, bulks)
  local found = {}
  for i, link in ipairs(links) do
    for j = 1, i - 1 do
      if links[j].body ~= link.body or link.parent ~= j and not are_adjacent(bulks[i], bulks[j]) then
        found[#found + 1], found[#found + 2] = i - 1, j - 1
      end
    end
  end
  return tensor.tensor(found, "int64")
end

---@param who string
---@param setting neap.MechanismSetting
---@return neap.Tensor
local function setting_of(who, setting)
  local sides, contact = {}, setting.contact or {}
  for i = 1, 6 do
    local kind = setting.size and i <= 2 * setting.dim and (setting.sides and setting.sides[i] or "wall") or "open"
    sides[i] = SIDES[kind] or 1
  end
  return tensor.concatenate {
    in_space(numbers(who, "'gravity'", setting.gravity, setting.dim)),
    in_space(numbers(who, "'size'", setting.size, setting.dim)),
    tensor.tensor(sides),
    amount(who, "the contact's 'time'", contact.time or setting.dt / 2),
    amount(who, "the contact's 'damping'", contact.damping or 1, true),
    amount(who, "the contact's 'friction'", contact.friction or 0.5, true),
  }
end

---@class neap.Drive
---@field where string
---@field name string
---@field given any
---@field count integer

---The torques, targets and forces that the links have, in the order of the tensor `drive`.
---@param links neap.Link[]
---@param dim integer
---@return neap.Drive[] drives
---@return integer[][] starts of each link's three
function model.drives(links, dim)
  local drives, starts, used = {}, {}, 0
  for i, link in ipairs(links) do
    starts[i] = {}
    for j, name in ipairs { "torque", "target", "force" } do
      local given, count = link.joint[name], link.dofs
      if name == "force" then
        given, count = link.force, dim
      end
      starts[i][j] = given and used or -1
      if given then
        drives[#drives + 1], used =
          { where = link.where, name = "'" .. name .. "'", given = given, count = count }, used + count
      end
    end
  end
  return drives, starts
end

---@param who string
---@param links neap.Link[]
---@param setting neap.MechanismSetting
---@return neap.NativeMechanism
function model.pack(who, links, setting)
  local dim, touches = setting.dim, setting.contact ~= false
  local fluid_density = amount(who, "'fluid_density'", setting.fluid_density or 1)
  local _, starts = model.drives(links, dim)
  local bulks, rows, topology, spheres = {}, {}, {}, { tensor.zeros { 0, 4 } }
  for i, link in ipairs(links) do
    bulks[i] = bulk.of(link.where, shape.place(link.shape, 0, NO_ACTION, dim))
    rows[i] = row_of(link, bulks[i], fluid_density, setting.fluid_density ~= nil and not setting.is_borne)
    spheres[i + 1] = touches and bulks[i].spheres or nil
    local count = touches and #bulks[i].spheres or 0
    topology[i] = { (link.parent or 0) - 1, JOINTS[link.kind], link.joint.limits and 1 or 0, count, unpack(starts[i]) }
  end
  return {
    dim = dim,
    topology = tensor.tensor(topology, "int64"),
    pairs = pairs_of(touches and links or {}, bulks),
    links = tensor.stack(rows),
    spheres = tensor.concatenate(spheres),
    setting = setting_of(who, setting),
  }
end

return model
