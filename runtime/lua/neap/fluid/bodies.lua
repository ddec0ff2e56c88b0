-- A fluid's solids: where they are at a moment, and the force of the fluid on them. The links of those that the fluid
-- moves come first, and then those that go where their shapes say.
--
-- The stages treat a solid's inside as fluid that is made to move with it, and report the impulse J that this took.
-- What the fluid outside exerts on a body of volume V follows from that:
--
--   force = ρ (V Δvelocity - J) / dt - ρ V gravity

local errors = require "neap.errors"
local geometry = require "neap.native.geometry"
local mechanism = require "neap.bodies.mechanism"
local native = require "neap.native.solids"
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
---@field motions table<string, neap.Tensor>[] of those that go where their shapes say
---@field speeds neap.Tensor? that those give the faces
---@field centres neap.Tensor of all
---@field volumes neap.Tensor? of all, once they were asked for
---@field jacobian neap.Tensor? of the links

---@class neap.Bodies
---@field names string[] of those that go where their shapes say
---@field shapes neap.Varying[]
---@field moves boolean whether any of those does
---@field mechanics neap.Mechanics? of the others
---@field links integer
---@field domain neap.Domain
---@field masses table? the virtual ones, as coupling.lua last found them
---@field latest neap.Placement?

local SOLID = { shape = { required = true }, relative_density = {}, density = {}, links = {} }

---@param who string
---@param o table a fluid's options
---@param on neap.Domain
---@param dt number
---@return neap.Bodies? bodies absent if there is no solid
function bodies.read(who, o, on, dt)
  local self, free, dim = { names = {}, shapes = {}, moves = false, domain = on, links = 0 }, {}, #on.cells
  for _, name in ipairs(tree.keys(o.solids)) do
    local is_name = type(name) == "string" and name ~= "shape" and name ~= "with" and name:find "^%a[%w_]*$"
    errors.check(is_name, "%s: 'solids' must name each solid, as in { disc = { shape = ... } }", who)
    local where, given = ("%s: solid '%s'"):format(who, name), o.solids[name]
    errors.check(not shape.is_shape(given), "%s must be { shape = ... }, but is a bare shape", where)
    if mechanism.is_body(given) then
      free[name] = given
    else
      local wants = type(given) == "table" and (given.joint or given.velocity or given.angular_velocity or given.force)
      errors.check(not wants, "%s needs a 'relative_density', for the fluid to move it", where)
      local form = options.read(where, given, SOLID).shape
      self.names[#self.names + 1], self.shapes[#self.names + 1] = name, shape.varying(where, form, dim)
      self.moves = self.moves or type(form) == "function" or form.moves
    end
  end
  if next(o.solids) == nil then
    return nil
  end
  errors.check(on.solver ~= "direct", '%s: the direct solver takes no solids, but "multigrid" does', who)
  if next(free) then
    self.mechanics = mechanism.new(who, free, {
      dim = dim,
      dt = dt,
      fluid_density = o.fluid_density,
      gravity = o.gravity,
      size = o.size,
      sides = on.sides,
      obstacles = self.shapes,
      contact = o.contact,
    })
    self.links = #self.mechanics.links
  end
  return self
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

---@param a neap.PlacedShape
---@param b neap.PlacedShape
---@return boolean
local function can_stand_for(a, b)
  return a == b or not (shape.is_tracked(a) or shape.is_tracked(b)) and shape.equal(a, b)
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
    if not can_stand_for(placed, known.shapes[i]) then
      return false
    end
    is_still = is_still and placed == shapes[i - (i - 1) % 3]
  end
  return is_still or interval == known.interval
end

---@param self neap.Bodies
---@param shapes neap.PlacedShape[]
---@param interval number
---@param poses neap.Tensor?
---@return neap.Placement
local function survey(self, shapes, interval, poses)
  local solids = native.new("neap.fluid", self.domain, self.domain.solver, shapes, interval)
  local motions, centres = {}, { poses and poses:slice(2, 1, #self.domain.cells) }
  for i = 1, #self.names do
    local before, now, after = unpack(shapes, 3 * (self.links + i) - 2, 3 * (self.links + i))
    motions[i] = shape.motion(before, now, after, interval)
    centres[#centres + 1] = motions[i].position:unsqueeze(1)
  end
  return {
    shapes = shapes,
    interval = interval,
    solids = solids,
    motions = motions,
    speeds = self.moves and native.shape_speeds(solids) or nil,
    centres = #centres > 1 and tensor.concatenate(centres) or centres[1],
  }
end

---@param self neap.Bodies
---@param moment neap.Moment
---@param q neap.Tensor? the links' coordinates
---@return neap.Placement
function bodies.place(self, moment, q)
  local shapes, interval, mechanics = {}, moment.interval, self.mechanics
  local poses = mechanics and mechanics:poses(assert(q))
  for link = 1, self.links do
    local now = assert(mechanics):place(link, assert(poses))
    shapes[3 * link - 2], shapes[3 * link - 1], shapes[3 * link] = now, now, now
  end
  -- No function is asked about a time before 0.
  local looks_back = moment.time >= interval
  for body = 1, #self.names do
    local now = place(self, body, moment, 0)
    local before = self.moves and looks_back and place(self, body, moment, -interval) or now
    local after = self.moves and place(self, body, moment, interval) or now
    if can_stand_for(before, now) and can_stand_for(after, now) then
      before, after = now, now
    end
    shapes[#shapes + 1], shapes[#shapes + 2], shapes[#shapes + 3] = before, now, after
  end
  interval = looks_back and 2 * interval or interval
  if not is_same(self.latest, shapes, interval) then
    self.latest = survey(self, shapes, interval, poses)
    self.latest.jacobian = mechanics and mechanics:jacobian(assert(q))
  end
  return self.latest
end

---Adds up values by face for each solid, with their moment.
---@param placement neap.Placement
---@param values neap.Tensor?
---@param measure neap.FaceMeasure
---@return neap.Tensor
function bodies.sum(placement, values, measure)
  return native.sum(placement.solids, placement.centres, values, measure)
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

---The force and the torque in a wrench.
---@param wrench neap.Tensor
---@return neap.Tensor
---@return neap.Tensor
function bodies.split(wrench)
  if #wrench == 3 then
    return wrench:slice(1, 1, 2), wrench:select(1, 3)
  end
  return wrench:slice(1, 1, 3), wrench:slice(1, 4, 6)
end

---The entries of a state's `bodies` for the solids that go where their shapes say.
---@param self neap.Bodies
---@param from neap.Placement at the step's start
---@param flow neap.Flow at its end
---@return table<string, table<string, neap.Tensor>>
function bodies.report(self, from, flow)
  local to, dim, entries = assert(flow.placement), #self.domain.cells, {}
  if #self.names == 0 then
    return entries
  end
  to.volumes = to.volumes or bodies.sum(to, nil, "solid"):slice(2, 1, dim):mean(2)
  local given = flow.total or tensor.zeros { #to.centres, 3 * dim - 3 }
  local spins = to.speeds and bodies.sum(to, to.speeds, "solid") or given * 0
  spins = from.speeds and spins - bodies.sum(from, from.speeds, "solid") or spins
  local dt, gravity = flow.world.dt, flow.world.gravity(0, flow.action)
  for i, name in ipairs(self.names) do
    local entry, row = tree.merge(to.motions[i]), self.links + i
    local momentum, moment = bodies.split(given:select(1, row))
    local _, spin = bodies.split(spins:select(1, row))
    local acceleration = (entry.velocity - from.motions[i].velocity) / dt - gravity
    entry.force = (acceleration * to.volumes:select(1, row) - momentum / dt) * flow.density
    entry.torque = (spin - moment) * (flow.density / dt)
    entries[name] = entry
  end
  return entries
end

---Raises if solids that stay in the box slip between the faces.
---@param self neap.Bodies
---@param placement neap.Placement
function bodies.check_resolved(self, placement)
  if self.moves or native.are_resolved(placement.solids) then
    return
  end
  local low, high = geometry.bounds(placement.shapes[2])
  local dx, spans, sides = self.domain.dx, {}, {}
  for axis, cells in ipairs(self.domain.cells) do
    spans[axis], sides[axis] = ("%.4g to %.4g"):format(low[axis], high[axis]), ("%.4g"):format(cells * dx)
  end
  errors.raise(
    "neap.fluid: the solids cover no cell: '%s' spans %s, in a box of %s m with cells of %.4g m; "
      .. "it must reach into the box, and be thicker than a cell",
    self.links > 0 and self.mechanics.links[1].name or self.names[1],
    table.concat(spans, " by "),
    table.concat(sides, " by "),
    dx
  )
end

return bodies
