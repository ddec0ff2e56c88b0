-- Bodies that a fluid moves. In a substep they first go on at the velocity u that they had. The substep's last
-- projection then finds the pressure and their new velocity u' together:
--
--   A u' = b + ρ Jᵀ (drag + the pressure's push)
--
-- with A, b and J as in bodies/mechanism.lua. So the added mass is implicit, and a body may be as light as a bubble.
-- The drag is what the other stages took from the fluid, and what the links have swallowed of it since the start.

local bodies = require "neap.fluid.bodies"
local mechanism = require "neap.bodies.mechanism"
local native = require "neap.native.solids"
local tape = require "neap.native.tape"
local tensor = require "neap.native.tensor"

local coupling = {}

---@class neap.Coupling
---@field bodies neap.Bodies
---@field mechanics neap.Mechanics
---@field q neap.Tensor
---@field u neap.Tensor
---@field start table<"q"|"twists"|"drift"|"slack", neap.Tensor> of the substep
---@field response neap.Tensor the change of u by the links' wrenches
---@field masses neap.Tensor? that this substep adds to the links'
---@field total neap.Tensor? the fluid's impulse on the links since the step's start, over its density
local Coupling = {}
Coupling.__index = Coupling

-- The layer of fluid that advection alone drags along, in cells.
local SKIN = 0.2

-- The added mass that any shape can count on, over what it displaces; and the least part of a debt that a substep pays.
local LEAST_ADDED, LEAST_REPAID = 0.1, 0.05

-- The most ν dt / r² in a substep, for a link of half-width r. Viscosity and pressure act in turn, which lets a body
-- slip by about this part of its speed.
local THICKEST = 0.02

-- Which numbers of a twist are a velocity, by the number of axes.
local LINEAR = { [2] = tensor.tensor { 1, 1, 0 }, [3] = tensor.tensor { 1, 1, 1, 0, 0, 0 } }

-- Where the mass or the moment for each of those is in a link's bulk.
local INERTIAS = { [2] = tensor.tensor({ 3, 3, 4 }, "int64"), [3] = tensor.tensor({ 3, 3, 3, 4, 4, 4 }, "int64") }

-- Where a moment's components are in the flattened matrix arm ⊗ force - force ⊗ arm.
local MOMENT = { [2] = tensor.tensor({ 2 }, "int64"), [3] = tensor.tensor({ 6, 7, 2 }, "int64") }

---@param solids neap.Bodies
---@param q neap.Tensor
---@param u neap.Tensor
---@return neap.Coupling
function coupling.new(solids, q, u)
  return setmetatable({ bodies = solids, mechanics = solids.mechanics, q = q, u = u }, Coupling)
end

---A wrench of nothing for each link.
---@return neap.Tensor
function Coupling:zeros()
  return tensor.zeros { self.bodies.links * (3 * #self.bodies.domain.cells - 3) }
end

---Whether someone has moved the bodies of a state, or watches them, so that its fluid has yet to follow.
---@param kept neap.Tensor? the coordinates that the state was made with
---@return boolean
function Coupling:differs_from(kept)
  local motion = tensor.concatenate { self.q, self.u }
  return not (kept and motion:equals(kept) and tape.is_tracked(motion) == tape.is_tracked(kept))
end

---@param self neap.Coupling
---@param placement neap.Placement
---@return neap.Tensor twists of all solids, with zeros for those that are not links
local function twists_of(self, placement)
  local twists, others = placement.jacobian:matmul(self.u):reshape { self.bodies.links, -1 }, #self.bodies.names
  return others > 0 and tensor.concatenate { twists, tensor.zeros { others, twists:size(2) } } or twists
end

---The speeds of all solids.
---@param placement neap.Placement
---@return neap.Tensor
function Coupling:speeds(placement)
  local speeds = native.twist_speeds(placement.solids, placement.centres, twists_of(self, placement))
  return placement.speeds and speeds + placement.speeds or speeds
end

---The momentum inside the solids, less that of going along with the links. So a grid that counts a link's volume a
---little differently from one place to the next gives it no kick.
---@param placement neap.Placement
---@param inside neap.Tensor by face
---@param drift neap.Tensor
---@return neap.Tensor
local function slack_of(placement, inside, drift)
  return bodies.sum(placement, inside - native.twist_speeds(placement.solids, placement.centres, drift), "covered")
end

---Starts a substep.
---@param flow neap.Flow
function Coupling:begin(flow)
  local placement = assert(flow.placement)
  local twists = twists_of(self, placement)
  local drift = twists * LINEAR[#self.bodies.domain.cells]
  self.start = { q = self.q, twists = twists, drift = drift, slack = slack_of(placement, assert(flow:speeds()), drift) }
end

---@param seconds number since the substep's start
function Coupling:reach(seconds)
  self.q = self.mechanics:advance(self.start.q, self.u, seconds)
end

---@return neap.Tensor bulks a row for each link
function Coupling:bulks()
  local rows = {}
  for i, link in ipairs(self.mechanics.links) do
    rows[i] = link.bulk
  end
  return tensor.stack(rows)
end

---The substeps that a second needs, for the links' drag to be right in a fluid this thick.
---@param viscosity number
---@return number
function Coupling:pace(viscosity)
  local thinnest = math.max(self:bulks():detach():select(2, 1):min():item(), 2 * self.bodies.domain.dx)
  return viscosity / (THICKEST * thinnest ^ 2)
end

---Drag lags by a substep, which would make a link shake that is lighter than the layer of fluid that sticks to it. Such
---a link gets about that layer's mass added, as implicit drag would give it. The momentum that this takes is paid back
---bit by bit, since at once it would make the link ring.
---@param self neap.Coupling
---@param viscous neap.Parameter the viscosity times the substep
---@return neap.Tensor? masses for each number of the links' twists
---@return neap.Tensor repaid and the part of its debt that is due
local function virtual_masses(self, viscous)
  local mechanics, on, known = self.mechanics, self.bodies.domain, self.bodies.masses
  if known and known.model == mechanics.model and known.viscous == viscous then
    return known.masses, known.repaid
  end
  local dim, bulks = #on.cells, self:bulks()
  local widths, linear = bulks:slice(2, 1, 1), LINEAR[dim]
  local layer = (viscous + (SKIN * on.dx) ^ 2) ^ 0.5 / widths * (dim + 2 - linear * dim) + 15 * viscous / widths ^ 2
  local excess = (layer * 0.6 - bulks:slice(2, 2, 2) * 0.8 - linear * LEAST_ADDED):relu()
  local masses = excess:detach():any() and (bulks:take(2, INERTIAS[dim]) * excess):reshape { -1 } or nil
  -- No added mass steadies a spin.
  local repaid = ((1 - 2 * excess) * linear):maximum(LEAST_REPAID):reshape { -1 }
  if not tape.is_tracked(excess) then
    self.bodies.masses = { model = mechanics.model, viscous = viscous, masses = masses, repaid = repaid }
  end
  return masses, repaid
end

---@param self neap.Coupling
---@param wrenches neap.Tensor of all solids
---@return neap.Tensor of the links, in one row
local function of_links(self, wrenches)
  return (#self.bodies.names > 0 and wrenches:slice(1, 1, self.bodies.links) or wrenches):reshape { -1 }
end

---Gives the bodies the velocity that they would have with no pressure.
---@param flow neap.Flow at the substep's end
---@param velocity neap.Field the fluid's own
---@return neap.Tensor mobility
function Coupling:predict(flow, velocity)
  local placement, dt = assert(flow.placement), flow.time - flow.now.time
  local jacobian = assert(placement.jacobian)
  local slack = slack_of(placement, native.by_face(placement.solids, velocity), self.start.drift)
  local drag, transposed = of_links(self, slack - self.start.slack - flow.impulse), jacobian:transpose()
  local A, b = self.mechanics:system(self.q, self.u, flow.time, flow.action, dt)
  local masses, repaid = virtual_masses(self, flow.viscosity * dt)
  local due = flow.now._lent * repaid
  self.masses, flow.now._lent, b = masses, flow.now._lent - due, b + transposed:matmul(due)
  if masses then
    A = A + (transposed * masses):matmul(jacobian)
    b = b + transposed:matmul(masses * of_links(self, self.start.twists))
  end
  self.response = mechanism.solve(A, transposed * flow.density)
  self.u = mechanism.solve(A, b) + self.response:matmul(drag)
  self.total = self.total and self.total + drag or drag
  return jacobian:matmul(self.response)
end

---Adds the push of the pressure.
---@param flow neap.Flow
---@param wrenches neap.Tensor
function Coupling:correct(flow, wrenches)
  local push = of_links(self, wrenches)
  self.u, self.total = self.u + self.response:matmul(push), self.total + push
  if self.masses then
    local change = flow.placement.jacobian:matmul(self.u) - of_links(self, self.start.twists)
    flow.now._lent = flow.now._lent + self.masses * change
  end
end

---Adds the bodies' entries to those of a state's `bodies`.
---@param flow neap.Flow at the step's end
---@param entries table<string, table>
function Coupling:report(flow, entries)
  local mechanics, dim = self.mechanics, #self.bodies.domain.cells
  local described, gravity =
    mechanics:describe(self.q, self.u, flow.time, flow.action), flow.world.gravity(0, flow.action)
  local total = self.total or self:zeros()
  local wrenches = (total * (flow.density / flow.world.dt)):reshape { self.bodies.links, -1 }
  if mechanics.setting.gravity then
    local volumes = {}
    for i, link in ipairs(mechanics.links) do
      volumes[i] = link.volume
    end
    local weight = tensor.concatenate { gravity * flow.density, tensor.zeros { 2 * dim - 3 } }
    wrenches = wrenches - tensor.stack(volumes):reshape { -1, 1 } * weight
  end
  for _, body in ipairs(mechanics.bodies) do
    local entry, own = described[body.name], wrenches:slice(1, body.first, body.last)
    entry.force, entry.torque = bodies.split(own:sum(1))
    if body.last > body.first then
      local arms = flow.placement.centres:slice(1, body.first, body.last) - entry.position
      local moments = arms:transpose():matmul(own:slice(2, 1, dim))
      entry.torque = entry.torque
        + (moments - moments:transpose()):reshape({ -1 }):take(1, MOMENT[dim]):reshape(entry.torque:shape())
    end
    entries[body.name] = entry
  end
end

return coupling
