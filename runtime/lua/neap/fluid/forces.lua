-- What accelerates a fluid, besides its pressure and viscosity.

local errors = require "neap.errors"
local field = require "neap.field"
local grid = require "neap.grid"
local initial = require "neap.initial"
local native = require "neap.native.grid"
local states = require "neap.state"
local world = require "neap.world"

local forces = {}

---@class neap.Forces
---@field domain neap.Domain
---@field buoyancies { scalar: string, acceleration: neap.Varying }[]
---@field force any the user's
---@field confinement neap.LiveNumber

---The forces at one moment. A buoyancy goes with its scalar as that is when it acts.
---@class neap.Drive
---@field buoyancies neap.Tensor[]
---@field accelerations neap.Field[]

---@param who string
---@param o table a fluid's options
---@param on neap.Domain
---@return neap.Forces
function forces.read(who, o, on)
  local self = { domain = on, buoyancies = {}, force = o.force }
  for _, pair in ipairs { { "buoyancy", "density" }, { "thermal_buoyancy", "temperature" } } do
    local what = ("'%s'"):format(pair[1])
    local acceleration = o[pair[1]] ~= nil
      and world.varying(o[pair[1]], function(value)
        return world.vector(who, what, value, #on.cells)
      end)
    self.buoyancies[#self.buoyancies + 1] = acceleration and { scalar = pair[2], acceleration = acceleration } or nil
  end
  if type(o.force) ~= "function" then
    initial.field(who, "force", on, "face vector", o.force or nil)
  end
  self.confinement = world.parameter(who, "confinement", o.confinement, "nonnegative")
  return self
end

---The state that a user's force sees, which it may keep.
---@param now table
---@param velocity neap.Field
---@param time number
---@return neap.State
local function snapshot(now, velocity, time)
  local entries = { time = time, velocity = field.borrow(velocity) }
  for name, value in pairs(now) do
    entries[name] = entries[name] or field.is_field(value) and not name:find "^_" and field.borrow(value) or nil
  end
  return states.new(entries)
end

---@param self neap.Forces
---@param now table the state in the making
---@param velocity neap.Field
---@param time number
---@param action neap.Tensor
---@return neap.Drive
function forces.evaluate(self, now, velocity, time, action)
  local buoyancies, accelerations, force = {}, {}, self.force
  for i, buoyancy in ipairs(self.buoyancies) do
    buoyancies[i] = buoyancy.acceleration(time, action)
  end
  if type(force) == "function" then
    force = errors.call(force, time, action, snapshot(now, velocity, time))
  end
  if force ~= nil then
    accelerations[1] = initial.field("neap.fluid", "force", self.domain, "face vector", force)
  end
  local confinement = self.confinement()
  if confinement ~= 0 then
    accelerations[#accelerations + 1] = grid.confinement(velocity, confinement)
  end
  return { buoyancies = buoyancies, accelerations = accelerations }
end

---A bound on each component of the acceleration.
---@param self neap.Forces
---@param drive neap.Drive
---@param now table
---@return number
function forces.largest(self, drive, now)
  local total = 0
  for i, buoyancy in ipairs(self.buoyancies) do
    total = total + drive.buoyancies[i]:detach():abs():max():item() * field.largest(now[buoyancy.scalar])
  end
  for _, acceleration in ipairs(drive.accelerations) do
    total = total + field.largest(acceleration)
  end
  return total
end

---@param self neap.Forces
---@param drive neap.Drive
---@param now table
---@param velocity neap.Field
---@param dt number
---@return neap.Field
function forces.apply(self, drive, now, velocity, dt)
  for i, buoyancy in ipairs(self.buoyancies) do
    velocity = field.successor(velocity, native.add_buoyancy(velocity, now[buoyancy.scalar], drive.buoyancies[i], dt))
  end
  for _, acceleration in ipairs(drive.accelerations) do
    velocity = field.combine(1, velocity, dt, acceleration)
  end
  return velocity
end

return forces
