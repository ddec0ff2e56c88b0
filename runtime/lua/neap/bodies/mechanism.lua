-- Rigid bodies and jointed characters in generalised coordinates: what a fluid, or neap.mechanism, steps.
--
--   m = mechanism.new(who, bodies, setting)   the entries of `solids` for which mechanism.is_body holds
--   q, u = m:initial(overrides)               by body: position, velocity, orientation, angular_velocity, angles, rates
--   m:current().links                         in order, each with name, body, part, shape, volume, centre and mass
--   poses = m:poses(q)                        [links, 3] x, y, angle, or [links, 7] xyz, wxyz; turned from the start
--   placed = m:place(link, poses)             that link's shape where it is now
--   J = m:jacobian(q)                         [links × 3 or 6, m.dofs]; J u is each link's velocity, then its spin
--   A, b = m:system(q, u, t, action, dt)      A u' = b is a step from t with no fluid; A is positive definite
--   u = mechanism.solve(A, b)
--   q = m:advance(q, u, dt)
--   bodies = m:describe(q, u, t, action)      plain tables, for a state
--   q, u = m:coordinates(state.bodies)        the inverse, so a state need not hold q and u
--
-- A and b are in kilograms and impulses: a wrench w on the links, about their centres, adds dt Jᵀ w to b. Weight less
-- buoyancy is in b already. A free body's coordinates start with the centre of mass of all its links. Everything has
-- an adjoint, to the tensors of the declaration too, though not to dt.

local declaration = require "neap.bodies.declaration"
local errors = require "neap.errors"
local geometry = require "neap.native.geometry"
local model = require "neap.bodies.model"
local native = require "neap.native.bodies"
local options = require "neap.options"
local shape = require "neap.shape"
local states = require "neap.state"
local tape = require "neap.native.tape"
local tensor = require "neap.native.tensor"
local tree = require "neap.tree"

local mechanism = { is_body = declaration.is_body, solve = native.solve }

local numbers = declaration.numbers

---@class neap.ContactOptions
---@field time (number|neap.Tensor)? a contact's period over 2π; half a step, if absent
---@field damping (number|neap.Tensor)? as a fraction of the critical; 1, if absent
---@field friction (number|neap.Tensor)? Coulomb's coefficient; 0.5, if absent

---@class neap.MechanismSetting
---@field dim integer
---@field dt number the usual step, from which contacts take their stiffness
---@field fluid_density (number|neap.Tensor)? absent where there is no fluid
---@field is_borne boolean? whether the fluid's pressure gives the buoyancy, so that b has the whole weight
---@field gravity neap.Vector?
---@field size neap.Vector? of the box; absent where there is none
---@field sides string[]? left, right, bottom, ...: bodies pass "open", "inflow" and "periodic", and hit the others
---@field obstacles neap.Varying[]? the fixed shapes, as shape.varying gives them
---@field contact (neap.ContactOptions|false)? as the user gave it; with false, nothing touches

---@class neap.Mechanics
---@field who string
---@field setting neap.MechanismSetting
---@field links neap.Link[]
---@field bodies neap.Body[]
---@field dofs integer
---@field drives neap.Drive[]
---@field varies boolean whether a drive is a function
---@field tensors neap.Tensor[] the user's, which may change in place or come to be watched by a gradient
---@field values neap.Tensor[] of those, when the model was packed
---@field watched boolean[] and whether a gradient was watching them
---@field periods { size: neap.Tensor, lengths: neap.Tensor }?
---@field model neap.NativeMechanism
local Mechanics = {}

local meta = { __name = "mechanics", __index = Mechanics }

local CONTACT = { time = {}, damping = {}, friction = {} }
local MAX_DOFS = 1024

---@param links neap.Link[]
---@param setting neap.MechanismSetting
---@return neap.Tensor[]
local function find_tensors(links, setting)
  local given = { setting.fluid_density, setting.gravity, setting.size, setting.contact }
  for i, link in ipairs(links) do
    local joint = link.joint
    given[4 + i] =
      { link.shape.tensors, link.density, joint.at, joint.axis, joint.limits, joint.stiffness, joint.damping }
  end
  return (select(2, tree.flatten(given)))
end

---@param self neap.Mechanics
local function pack(self)
  self.model = model.pack(self.who, self.links, self.setting)
  for i, given in ipairs(self.tensors) do
    self.values[i], self.watched[i] = given:detach(), tape.is_tracked(given)
  end
end

---The mechanism, brought up to date with the tensors of its declaration.
---@return neap.Mechanics self
function Mechanics:current()
  for i, given in ipairs(self.tensors) do
    local is_watched = tape.is_tracked(given)
    local is_recorded = is_watched
      and self.watched[i]
      and (tape.is_tracked(self.model.links) or tape.is_tracked(self.model.setting))
    if is_watched ~= is_recorded or not given:equals(self.values[i]) then
      pack(self)
      break
    end
  end
  return self
end

---@param who string
---@param setting neap.MechanismSetting
---@return { size: neap.Tensor, lengths: neap.Tensor }? periods the box, and the same with 0 where it is not periodic
local function periods_of(who, setting)
  local flags = {}
  for axis = 1, setting.dim do
    flags[axis] = setting.size and setting.sides and setting.sides[2 * axis] == "periodic" and 1 or 0
  end
  local size = math.max(unpack(flags)) > 0 and numbers(who, "'size'", setting.size, setting.dim):detach()
  return size and { size = size, lengths = size * tensor.tensor(flags) } or nil
end

---@param who string
---@param bodies table<string, neap.BodyOptions>
---@param setting neap.MechanismSetting
---@return neap.Mechanics
function mechanism.new(who, bodies, setting)
  local self = setmetatable({ who = who, setting = tree.merge(setting), values = {}, watched = {} }, meta)
  self.setting.contact = setting.contact ~= false and options.read(who .. ": 'contact'", setting.contact, CONTACT)
  self.links, self.bodies, self.dofs = declaration.read(who, bodies, setting.dim)
  errors.check(self.dofs > 0, "%s: nothing can move: no body is free or has a joint", who)
  errors.check(
    self.dofs <= MAX_DOFS,
    "%s: the bodies have %d degrees of freedom, and the most is %d",
    who,
    self.dofs,
    MAX_DOFS
  )
  self.drives, self.tensors, self.varies =
    model.drives(self.links, setting.dim), find_tensors(self.links, self.setting), false
  for _, drive in ipairs(self.drives) do
    self.varies = self.varies or type(drive.given) == "function"
    if type(drive.given) ~= "function" then
      numbers(drive.where, drive.name, drive.given, drive.count)
    end
  end
  pack(self)
  self.periods = periods_of(who, setting)
  self:initial()
  return self
end

local JOINTED = { angles = {}, rates = {} }
local FREE = tree.merge(JOINTED, { position = {}, velocity = {}, orientation = {}, angular_velocity = {} })

---@param self neap.Mechanics
---@param body neap.Body
---@return neap.Tensor
local function centre_of(self, body)
  local moment, mass = tensor.tensor(0), tensor.tensor(0)
  for i = body.first, body.last do
    moment, mass = self.links[i].centre * self.links[i].mass + moment, self.links[i].mass + mass
  end
  return body.first == body.last and self.links[body.first].centre or moment / mass
end

---@param who string
---@param given any
---@param dim integer
---@return neap.Tensor
local function orientation_of(who, given, dim)
  if dim == 2 then
    return numbers(who, "'orientation'", given, 1)
  end
  local quaternion = numbers(who, "'orientation'", given or { 1, 0, 0, 0 }, 4)
  errors.check(quaternion:detach():any(), "%s: 'orientation' is no rotation: all its numbers are 0", who)
  return quaternion / (quaternion ^ 2):sum():sqrt()
end

-- What a state says of a body, beside the motion that a step reads.
local RESULTS = { force = true, torque = true, torques = true, links = true }

---The bodies of a state or a frame, less what follows from their motion. Anything else is left as it is.
---@param self neap.Mechanics
---@param given any
---@return any
local function without_results(self, given)
  if type(given) ~= "table" then
    return given
  end
  local kept, bodies = {}, {}
  for _, body in ipairs(self.bodies) do
    bodies[body.name] = body
  end
  for name, entries in pairs(given) do
    local body, is_whole = bodies[name], type(entries) == "table" and (states.is_state(entries) or entries.force ~= nil)
    kept[name] = not is_whole and entries or body and {} or nil
    for key, value in pairs(is_whole and body and entries or {}) do
      kept[name][key] = not RESULTS[key] and (body.is_free or JOINTED[key]) and value or nil
    end
  end
  return kept
end

---@param overrides table<string, table>? by body
---@return neap.Tensor q
---@return neap.Tensor u
function Mechanics:initial(overrides)
  local dim, spec, q, u = self.setting.dim, {}, {}, {}
  for _, body in ipairs(self:current().bodies) do
    spec[body.name] = { "table" }
  end
  overrides = options.read("world:initial: 'bodies'", without_results(self, overrides), spec)
  for _, body in ipairs(self.bodies) do
    local who = ("%s: body '%s'"):format(overrides[body.name] and "world:initial" or self.who, body.name)
    local o = options.read(who, tree.merge(body.start, overrides[body.name]), body.is_free and FREE or JOINTED)
    if body.is_free then
      q[#q + 1] = numbers(who, "'position'", o.position or centre_of(self, body), dim)
      q[#q + 1] = orientation_of(who, o.orientation, dim)
      u[#u + 1] = numbers(who, "'velocity'", o.velocity, dim)
      u[#u + 1] = numbers(who, "'angular_velocity'", o.angular_velocity, 2 * dim - 3)
    end
    q[#q + 1], u[#u + 1] =
      numbers(who, "'angles'", o.angles, body.joints), numbers(who, "'rates'", o.rates, body.joints)
  end
  return tensor.concatenate(q), tensor.concatenate(u)
end

---The coordinates that a state's `bodies` stand for, so that `state:with` can change them.
---@param described table<string, table>
---@return neap.Tensor q
---@return neap.Tensor u
function Mechanics:coordinates(described)
  local q, u = {}, {}
  for _, body in ipairs(self.bodies) do
    local own = errors.check(described and described[body.name], "world:step: the state has no body '%s'", body.name)
    if body.is_free then
      q[#q + 1], q[#q + 2] = own.position, own.orientation:reshape { -1 }
      u[#u + 1], u[#u + 2] = own.velocity, own.angular_velocity:reshape { -1 }
    end
    q[#q + 1], u[#u + 1] = own.angles, own.rates
  end
  return tensor.concatenate(q), tensor.concatenate(u)
end

---@param q neap.Tensor
---@return neap.Tensor
function Mechanics:poses(q)
  return (native.apply("poses", self:current().model, q))
end

---@param q neap.Tensor
---@return neap.Tensor
function Mechanics:jacobian(q)
  return (native.apply("jacobian", self:current().model, q))
end

---@param q neap.Tensor
---@param u neap.Tensor
---@param dt number
---@return neap.Tensor
function Mechanics:advance(q, u, dt)
  return (native.apply("advance", self.model, q, u, dt))
end

---The torques, targets and forces at a moment, in one tensor.
---@param t number
---@param action neap.Tensor
---@return neap.Tensor?
function Mechanics:drive(t, action)
  local parts = {}
  for i, drive in ipairs(self.drives) do
    local given = drive.given
    if type(given) == "function" then
      given = errors.check(errors.call(given, t, action), "%s: %s returned nothing", drive.where, drive.name)
    end
    parts[i] = numbers(drive.where, drive.name, given, drive.count)
  end
  return #parts > 1 and tensor.concatenate(parts) or parts[1]
end

---The spheres that may touch a fixed shape within a step, and that shape's distances about each.
---@param self neap.Mechanics
---@param q neap.Tensor
---@param u neap.Tensor
---@param t number
---@param action neap.Tensor
---@param dt number
---@return neap.Tensor? near
---@return neap.Tensor? distances
local function find_obstacles(self, q, u, t, action, dt)
  local obstacles = self.setting.contact and self.setting.obstacles or {}
  if #obstacles == 0 then
    return nil, nil
  end
  local centres, probes = native.apply("probes", self.model, q)
  local later = native.apply("probes", self.model, self:advance(q, u, dt))
  local reach = (self.model.spheres:select(2, 4) * 1.1 + (later - centres):abs():sum(2)):detach()
  local near, distances = {}, {}
  if self.periods then
    local turns = (centres:detach() / self.periods.size):totable()
    for _, row in ipairs(turns) do
      for axis, turn in ipairs(row) do
        row[axis] = math.floor(turn)
      end
    end
    local shifts = tensor.tensor(turns) * self.periods.lengths
    centres, probes = centres - shifts, probes - shifts:unsqueeze(2)
  end
  for _, obstacle in ipairs(obstacles) do
    local placed = obstacle(t, action)
    local found = geometry.distances(placed, centres:detach()):less(reach):nonzero():reshape { -1 }
    if #found > 0 then
      near[#near + 1] = found:to "float32" - 1
      distances[#near] = geometry.distances(placed, probes:detach():take(1, found))
    end
  end
  return near[1] and tensor.concatenate(near):to "int64", near[1] and tensor.concatenate(distances)
end

---Targets and fixed shapes are taken at the step's end, where the step is implicit.
---@param q neap.Tensor
---@param u neap.Tensor
---@param t number
---@param action neap.Tensor
---@param dt number
---@return neap.Tensor A
---@return neap.Tensor b
function Mechanics:system(q, u, t, action, dt)
  local packed, drive = self:current().model, self:drive(t + dt, action)
  return native.apply("system", packed, q, u, dt, drive, find_obstacles(self, q, u, t + dt, action, dt))
end

---Steps with no fluid, which keep each free body's momentum and angular momentum to rounding.
---@param q neap.Tensor
---@param u neap.Tensor
---@param t number
---@param action neap.Tensor
---@param dt number of one step
---@param steps integer
---@return neap.Tensor q
---@return neap.Tensor u
function Mechanics:step(q, u, t, action, dt, steps)
  local packed = self:current().model
  local at_once = (self.varies or #(self.setting.obstacles or {}) > 0) and 1 or steps
  for i = 1, steps / at_once do
    local near, distances = find_obstacles(self, q, u, t + i * dt, action, dt)
    q, u = native.apply("step", packed, q, u, dt, self:drive(t + i * dt, action), near, distances, at_once)
  end
  return q, u
end

---A table for each body, with its position, velocity, orientation and angular_velocity. One that has joints adds their
---`angles` and `rates`, and `torques`: what their motors and springs exert. A character adds `links`, by name.
---@param q neap.Tensor
---@param u neap.Tensor
---@param t number? without it and the action, `torques` leaves out the motors
---@param action neap.Tensor?
---@return table<string, table<string, any>>
function Mechanics:describe(q, u, t, action)
  local drive = t and action and self:drive(t, action) or nil
  local positions, velocities, orientations, spins, torques =
    native.apply("motion", self:current().model, q, u, 0, drive)
  local function motion(row, link)
    return {
      position = positions:select(1, row),
      velocity = velocities:select(1, row),
      orientation = orientations:select(1, link),
      angular_velocity = spins:select(1, link),
    }
  end
  local described = {}
  for i, body in ipairs(self.bodies) do
    local own = motion(#self.links + i, body.first)
    if body.joints > 0 then
      local last = body.u + body.joints - 1
      own.angles = q:slice(1, body.q, body.q + body.joints - 1)
      own.rates, own.torques = u:slice(1, body.u, last), torques:slice(1, body.u, last)
    end
    own.links = body.is_jointed and {} or nil
    for link = body.first, body.is_jointed and body.last or 0 do
      own.links[self.links[link].part] = motion(link, link)
    end
    described[body.name] = own
  end
  return described
end

---A link's shape at its pose.
---@param index integer
---@param poses neap.Tensor
---@return neap.PlacedShape
function Mechanics:place(index, poses)
  local dim, link, pose = self.setting.dim, self:current().links[index], poses:select(1, index)
  local placed = shape.place(link.shape, 0, tensor.zeros { 0 }, dim)
  local turn = dim == 2 and pose:select(1, 3) or pose:slice(1, 4, 7)
  placed = geometry.transform(self.who, dim == 2 and "angle" or "quaternion", placed, link.centre, turn)
  return geometry.transform(self.who, "translate", placed, pose:slice(1, 1, dim) - link.centre)
end

return mechanism
