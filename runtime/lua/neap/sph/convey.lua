-- Under IISPH, the pressure would stop a slow inflow under the surface within a substep. So the particles in an inflow
-- are put on its course again whenever it acts. Under WCSPH, such a move would be a blow.

local geometry = require "neap.native.geometry"
local native = require "neap.native.particles"
local particles = require "neap.particles"
local supply = require "neap.supply"
local tensor = require "neap.native.tensor"

local convey = {}

---@class neap.Conveyed
---@field inflow neap.SupplyPart
---@field id neap.Tensor
---@field position neap.Tensor

---The particles that are in each inflow now.
---@param world neap.Sph
---@param now table
---@param action neap.Tensor
---@return neap.Conveyed[]
function convey.mark(world, now, action)
  local marked, set = {}, now.particles
  for _, inflow in supply.running(world.method == "iisph" and world.inflows or {}, now.time) do
    local rows = native.inside(set.position, inflow.place(now.time, action))
    if #rows > 0 then
      marked[#marked + 1] = { inflow = inflow, id = set.id:take(1, rows), position = set.position:take(1, rows) }
    end
  end
  return marked
end

---Puts them where their inflow has taken them since, unless that is too near a solid or the box's sides. An inflow
---that is blocked gives way: it bears no more pressure than a full box and its own speed can cause.
---@param world neap.Sph
---@param now table
---@param marked neap.Conveyed[]
---@param solids neap.PlacedShape?
---@param action neap.Tensor
---@param seconds number since they were marked
function convey.move(world, now, marked, solids, action, seconds)
  local set, clearance = now.particles, world.seeding.clearance
  local fall = (tensor.tensor(world.gravity):abs() * tensor.tensor(world.size)):sum():item()
  for _, batch in ipairs(marked) do
    local velocity, rows = batch.inflow.velocity(now.time, action), native.match(batch.id, set.id)
    local position = batch.position + velocity * seconds
    local most = world.density * (fall + (velocity ^ 2):sum():item() / 2)
    local room = position:minimum(tensor.tensor(world.size) - position):min(2)
    room = solids and room:minimum(geometry.distances(solids, position)) or room
    local clear = particles.rows(room:greater(clearance) * set.pressure:take(1, rows):less(most))
    native.put(set.position, rows:take(1, clear), position:take(1, clear))
  end
end

return convey
