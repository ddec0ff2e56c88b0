-- The solids of a box of particles that has no grid, sampled for the particles to feel.

local geometry = require "neap.native.geometry"
local native = require "neap.native.obstacles"
local prescribed = require "neap.prescribed"
local shape = require "neap.shape"
local tensor = require "neap.native.tensor"

local obstacles = {}

---An entry of a state's `bodies`. A free body's orientation is its turn from how its shape was given.
---@alias neap.BodyMotion table<"position"|"velocity"|"orientation"|"angular_velocity", neap.Tensor>

---@class neap.Obstacles
---@field set neap.ObstacleSet as last placed, in the order of `names`
---@field names string[] of the prescribed solids, and then the free ones
---@field moves boolean whether any prescribed solid does
---@field package solids neap.PrescribedSolids
---@field package free { name: string, index: integer, shape: neap.PlacedShape, center: neap.Tensor }[]
---@field package interval number
local Obstacles = {}
Obstacles.__index = Obstacles

---@param self neap.Obstacles
---@param name string
---@return string
local function label(self, name)
  return ("%s: solid '%s'"):format(self.solids.who, name)
end

---@param who string
---@param given table the option `solids`
---@param world { size: number[], dt: number, actions: integer }
---@param cell number between samples
---@param band number how far outside a solid is felt
---@return neap.Obstacles
function obstacles.read(who, given, world, cell, band)
  local solids = prescribed.read(who, given, #world.size)
  local self = setmetatable({ solids = solids, moves = solids.moves, names = {}, free = {} }, Obstacles)
  self.set, self.interval = native.new(world.size, cell, band), world.dt / 16
  for i, reference in ipairs(solids:parts(0, prescribed.ramp(world))) do
    self.names[i] = solids.names[i]
    self.set:add(label(self, self.names[i]), reference)
  end
  self:place(0, prescribed.ramp(world))
  return self
end

---Adds a solid that the world moves itself.
---@param name string
---@param placed neap.PlacedShape
---@param center neap.Tensor of mass, about which it turns
function Obstacles:add_free(name, placed, center)
  local index = #self.names + 1
  self.set:add(label(self, name), placed, center:totable())
  self.names[index], self.free[#self.free + 1] = name, { name = name, index = index, shape = placed, center = center }
end

---@param set neap.ObstacleSet
---@param index integer
---@param body neap.BodyMotion
---@param span number
---@return number fastest
local function move(set, index, body, span)
  local position, velocity = body.position:totable(), body.velocity:totable()
  if #position == 2 then
    local half, spin = body.orientation:item() / 2, { 0, 0, body.angular_velocity:item() }
    return set:move(index, position, math.cos(half), { 0, 0, math.sin(half) }, velocity, spin, span)
  end
  local turn, spin = body.orientation:totable(), body.angular_velocity:totable()
  return set:move(index, position, turn[1], { unpack(turn, 2) }, velocity, spin, span)
end

---Puts `set` where the solids are at a time, on their way to where they will be `span` seconds later.
---@param time number
---@param action_at neap.ActionAt
---@param span number? a sixteenth of a step, if absent
---@param bodies table<string, neap.BodyMotion>? the free ones stay as they were, if absent
---@return number fastest a bound on the speed of any surface that was placed
function Obstacles:place(time, action_at, span, bodies)
  span = span or self.interval
  local fastest, after = 0, self.moves and self.solids:parts(time + span, action_at) or {}
  for i, now in ipairs(self.solids:parts(time, action_at)) do
    fastest = math.max(fastest, self.set:place(label(self, self.names[i]), i, now, after[i], span))
  end
  for _, body in ipairs(bodies and self.free or {}) do
    fastest = math.max(fastest, move(self.set, body.index, assert(bodies)[body.name], span))
  end
  return fastest
end

---@param self neap.Obstacles
---@param bodies table<string, neap.BodyMotion>?
---@return neap.PlacedShape[]
local function free_shapes(self, bodies)
  local others, who = {}, self.solids.who
  for i, body in ipairs(self.free) do
    local motion = bodies and bodies[body.name]
    others[i] = body.shape
    if motion then
      local kind, turn = #body.center == 2 and "angle" or "quaternion", tensor.tensor(motion.orientation, "float32")
      local turned = geometry.transform(who, kind, body.shape, body.center, turn)
      others[i] = geometry.transform(who, "translate", turned, motion.position:to "float32" - body.center)
    end
  end
  return others
end

---The solids that are on the move: the free ones, and the others that are somewhere else `span` seconds later.
---@param time number
---@param action_at neap.ActionAt
---@param span number
---@param bodies table<string, neap.BodyMotion>?
---@return neap.PlacedShape[]
function Obstacles:moving(time, action_at, span, bodies)
  local found, after = free_shapes(self, bodies), self.moves and self.solids:parts(time + span, action_at) or {}
  for i, now in ipairs(self.moves and self.solids:parts(time, action_at) or {}) do
    if not shape.equal(now, after[i]) then
      found[#found + 1], found[#found + 2] = now, after[i]
    end
  end
  return found
end

---All the solids as one shape, if there is any.
---@param time number
---@param action_at neap.ActionAt
---@param bodies table<string, neap.BodyMotion>? the free ones are where they began, if absent
---@return neap.PlacedShape?
function Obstacles:union(time, action_at, bodies)
  return self.solids:union(time, action_at, free_shapes(self, bodies))
end

---The prescribed solids' entries in a state's `bodies`, if there is any.
---@param time number
---@param action_at neap.ActionAt
---@return table<string, neap.BodyMotion>?
function Obstacles:report(time, action_at)
  return self.solids:report(time, action_at, self.interval)
end

return obstacles
