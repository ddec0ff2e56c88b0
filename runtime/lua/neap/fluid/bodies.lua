-- A fluid's solids: where they are at a moment, and the force of the fluid on them.
--
-- The stages treat a solid's inside as fluid that is made to move with it, and report the impulse J that this took.
-- What the fluid outside exerts on a body of volume V follows from that:
--
--   force = ρ (V Δvelocity - J) / dt - ρ V gravity

local errors = require "neap.errors"
local native = require "neap.native.field"
local options = require "neap.options"
local shape = require "neap.shape"
local tensor = require "neap.native.tensor"
local tree = require "neap.tree"

local bodies = {}

---A moment, as shapes see it. An action that moves a solid is ramped across its step, so that the solid does not jump.
---@class neap.Moment
---@field time number
---@field interval number the seconds to either side over which a shape's velocity is measured
---@field action neap.Tensor
---@field rate neap.Tensor of the action, per second

---The solids at one moment.
---@class neap.Placement
---@field shapes neap.PlacedShape[] for each body: before, now and after
---@field interval number
---@field solids neap.NativeSolids

---@class neap.Bodies
---@field names string[]
---@field shapes neap.Varying[]
---@field moves boolean
---@field domain neap.Domain
---@field latest neap.Placement?

local SOLID = { shape = { required = true } }

---@param who string
---@param given table
---@param on neap.Domain
---@return neap.Bodies? bodies absent if there is no solid
function bodies.read(who, given, on)
  local self = { names = tree.keys(given), shapes = {}, moves = false, domain = on }
  for i, name in ipairs(self.names) do
    local is_name = type(name) == "string" and name ~= "shape" and name:find "^%a[%w_]*$"
    errors.check(is_name, "%s: 'solids' must name each solid, as in { disc = { shape = ... } }", who)
    local where = ("%s: solid '%s'"):format(who, name)
    errors.check(not shape.is_shape(given[name]), "%s must be { shape = ... }, but is a bare shape", where)
    local form = options.read(where, given[name], SOLID).shape
    self.shapes[i], self.moves =
      shape.varying(where, form, #on.cells), self.moves or type(form) == "function" or form.moves
  end
  errors.check(
    #self.names == 0 or on.solver ~= "direct",
    '%s: the direct solver takes no solids, but "multigrid" does',
    who
  )
  return #self.names > 0 and self or nil
end

---@param self neap.Bodies
---@param body integer
---@param moment neap.Moment
---@param offset number seconds from the moment
---@return neap.PlacedShape
local function place(self, body, moment, offset)
  local action = offset ~= 0 and #moment.action > 0 and moment.action + moment.rate * offset or moment.action
  return self.shapes[body](moment.time + offset, action)
end

---@param known neap.Placement?
---@param shapes neap.PlacedShape[]
---@param interval number
---@return boolean
local function is_same(known, shapes, interval)
  if not known then
    return false
  end
  local is_still = true
  for i, placed in ipairs(shapes) do
    if placed ~= known.shapes[i] and (shape.is_tracked(placed) or not shape.equal(placed, known.shapes[i])) then
      return false
    end
    is_still = is_still and placed == shapes[i - (i - 1) % 3]
  end
  return is_still or interval == known.interval
end

---@param self neap.Bodies
---@param moment neap.Moment
---@return neap.Placement
function bodies.place(self, moment)
  local shapes, interval = {}, moment.interval
  -- No function is asked about a time before 0.
  local looks_back = moment.time >= interval
  for body = 1, #self.names do
    local now = place(self, body, moment, 0)
    local before = self.moves and looks_back and place(self, body, moment, -interval) or now
    local after = self.moves and place(self, body, moment, interval) or now
    if before ~= after and shape.equal(before, now) and shape.equal(after, now) then
      before, after = now, now
    end
    shapes[3 * body - 2], shapes[3 * body - 1], shapes[3 * body] = before, now, after
  end
  interval = looks_back and 2 * interval or interval
  if not is_same(self.latest, shapes, interval) then
    local solids = native.new_solids("neap.fluid", self.domain, self.domain.solver, shapes, interval)
    self.latest = { shapes = shapes, interval = interval, solids = solids }
  end
  return self.latest
end

---About the most speed that any solid's surface has, on average over the coming seconds.
---@param self neap.Bodies
---@param moment neap.Moment
---@param seconds number
---@return number
function bodies.speed(self, moment, seconds)
  local fastest, cells = 0, self.domain.cells
  for body = 1, self.moves and #self.names or 0 do
    local now = place(self, body, moment, 0)
    local motion = shape.motion(now, now, place(self, body, moment, seconds), seconds)
    local low, high = shape.bounds(now)
    local radius = ((high - low):max() / 2):relu():minimum(math.max(unpack(cells)) * self.domain.dx)
    local speed = motion.velocity:abs():max() + motion.angular_velocity:abs():max() * radius
    fastest = math.max(fastest, speed:detach():item())
  end
  return fastest
end

---@param placement neap.Placement
---@param body integer
---@return table<string, neap.Tensor>
local function motion_of(placement, body)
  local before, now, after = unpack(placement.shapes, 3 * body - 2, 3 * body)
  return shape.motion(before, now, after, placement.interval)
end

---The entry `bodies` of a state.
---@param self neap.Bodies
---@param from neap.Placement at the step's start
---@param to neap.Placement at its end
---@param impulse neap.Tensor? the solids' over the step; absent for an initial state
---@param fluid neap.Fluid
---@return table<string, table<string, neap.Tensor>>
function bodies.report(self, from, to, impulse, fluid)
  local dim, entries = #self.domain.cells, {}
  for body, name in ipairs(self.names) do
    local entry, given = motion_of(to, body), impulse and impulse:select(1, body) or tensor.zeros { 6 }
    local volume, x, y, z = native.bulk(to.solids, body)
    local momentum, spin = -given:slice(1, 1, dim), -given:slice(1, 4, 6)
    if from ~= to then
      local _, x0, y0, z0 = native.bulk(from.solids, body)
      momentum = momentum + (entry.velocity - motion_of(from, body).velocity) * volume
      spin = spin + tensor.tensor { x - x0, y - y0, z - z0 }
    end
    entry.force = (momentum / fluid.dt - fluid.gravity * volume) * fluid.fluid_density
    entry.torque = (dim == 2 and spin:select(1, 3) or spin) * (fluid.fluid_density / fluid.dt)
    entries[name] = entry
  end
  return entries
end

---Raises if a solid that stays in the box slips between the nodes.
---@param self neap.Bodies
---@param placement neap.Placement
function bodies.check_resolved(self, placement)
  local volume = 0
  for body = 1, #self.names do
    volume = volume + native.bulk(placement.solids, body)
  end
  errors.check(
    self.moves or volume > 0,
    "neap.fluid: the solids cover no cell: '%s' lies outside the box, or is thinner than a cell of %g m",
    self.names[1],
    self.domain.dx
  )
end

return bodies
