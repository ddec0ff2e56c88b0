-- Where a world's particles come from and go: the fill, inflows and drains.

local errors = require "neap.errors"
local geometry = require "neap.native.geometry"
local native = require "neap.native.particles"
local options = require "neap.options"
local particles = require "neap.particles"
local random = require "neap.native.random"
local shape = require "neap.shape"
local tape = require "neap.native.tape"
local tensor = require "neap.native.tensor"
local tree = require "neap.tree"
local world = require "neap.world"

local supply = {}

---How a world lays out new particles. modules/particles/seed.h describes the numbers.
---@class neap.Seeding
---@field who string
---@field spacing number
---@field jitter number
---@field calm number
---@field clearance number

---@class neap.SuppliedWorld: neap.World
---@field size number[]
---@field seeding neap.Seeding
---@field fill neap.SupplyPart[]
---@field inflows neap.SupplyPart[]
---@field drains neap.SupplyPart[]

---@class neap.SupplyPart
---@field place neap.Varying its shape
---@field velocity any a fill's, as it was given; an inflow's neap.Varying
---@field during number[] the seconds from and to which it acts

---The options of a world that this module serves.
supply.SPEC = {
  fill = { "table", default = {} },
  velocity = {},
  inflows = { "table", default = {} },
  drains = { "table", default = {} },
}

local PART_SPECS = {
  fill = { shape = { required = true }, velocity = {} },
  inflows = { shape = { required = true }, velocity = { required = true }, during = { "table" } },
  drains = { shape = { required = true }, during = { "table" } },
}

---@param who string
---@param name "fill"|"inflows"|"drains"
---@param given table a list, whose entries are shapes or tables of options; or one shape
---@param dim integer
---@return neap.SupplyPart[]
local function read_parts(who, name, given, dim)
  local list, parts = shape.is_shape(given) and { given } or given, {}
  errors.check(#list > 0 or next(list) == nil, "%s: '%s' must be a list, as in { { shape = ... } }", who, name)
  for i, entry in ipairs(list) do
    local where = ("%s: entry %d of '%s'"):format(who, i, name)
    local is_bare = shape.is_shape(entry) or type(entry) == "function"
    local o = options.read(where, is_bare and { shape = entry } or entry, PART_SPECS[name])
    local during = o.during or { 0, math.huge }
    local is_span = type(during[1]) == "number" and type(during[2]) == "number" and during[1] < during[2]
    errors.check(is_span, "%s: 'during' must be { from, to }, in seconds", where)
    parts[i] = { place = shape.varying(where, o.shape, dim), velocity = o.velocity, during = during }
    if name == "inflows" then
      parts[i].velocity = world.varying(o.velocity, function(value)
        return world.vector(where, "'velocity'", value, dim)
      end)
    end
  end
  return parts
end

---Gives a world its fill, inflows and drains, from its options.
---@param host neap.SuppliedWorld
---@param o table
function supply.read(host, o)
  for _, name in ipairs { "fill", "inflows", "drains" } do
    host[name] = read_parts(host.seeding.who, name, o[name], #host.size)
  end
end

---Checks the values of `world:initial`.
---@param values table?
---@param spec table? of those beside `velocity` and `particles`
---@return table
function supply.read_initial(values, spec)
  local given = options.read("world:initial", values, tree.merge({ velocity = {}, particles = { "table" } }, spec))
  local format = "world:initial: 'velocity' is that of the fill; give that of your own particles as particles.velocity"
  errors.check(not (given.particles and given.velocity), format)
  return given
end

---The entries that every first state has, before it is filled.
---@param host neap.SuppliedWorld
---@param key number from which the particles' jitter is drawn
---@return table now
function supply.begin(host, key)
  local offsets = host.inflows[1] and tensor.zeros { #host.inflows, #host.size }
  return { time = 0, substeps = 0, _issued = 0, _key = key, _offsets = offsets }
end

---Checks a step's arguments, and gives the same entries for the state that it will make.
---@param host neap.SuppliedWorld
---@param state neap.State
---@param action (neap.Tensor|number[])?
---@return table now with the checked action as `_action`
function supply.resume(host, state, action)
  local who = host.seeding.who
  world.expect_state("world:step", who, state, "_issued")
  errors.check(particles.is_set(state.particles), "world:step: the state's particles need a position and an id")
  action = world.action("world:step", action, host.actions)
  errors.check(not tape.is_tracked(action), "world:step: %s has no gradient", who)
  local now, offsets = supply.begin(host, state._key), state._offsets
  now.time, now._issued, now._action = state.time, state._issued, action
  now._offsets = offsets and #offsets == #host.inflows and offsets or now._offsets
  return now
end

---@param who string
---@param given any one vector, a function of position, or nil
---@param position neap.Tensor
---@return neap.Tensor
local function velocity_at(who, given, position)
  local dim = position:size(2)
  if type(given) ~= "function" or #position == 0 then
    local is_vector = given ~= nil and type(given) ~= "function"
    return (is_vector and world.vector(who, "'velocity'", given, dim) or tensor.zeros { dim }):expand(position:shape())
  end
  local rows = position:totable()
  for i, point in ipairs(rows) do
    local row = { errors.call(given, unpack(point)) }
    row = type(row[1]) == "table" and row[1] or row
    for axis = 1, dim do
      local format = "%s: 'velocity' must return %d finite numbers, but at (%g, %g) value %d is %s"
      if options.mismatch(row[axis], "number") then
        errors.raise(format, who, dim, point[1], point[2], axis, errors.describe(row[axis]))
      end
      point[axis] = row[axis]
    end
    rows[i] = point
  end
  return tensor.tensor(rows)
end

---The vacant points of the lattice in a shape.
---@param host neap.SuppliedWorld
---@param now table a state's entries
---@param placed neap.PlacedShape
---@param solids neap.PlacedShape?
---@param offset number[] of the lattice
---@param ... any an inflow's earlier shape, and its lattice's travel since
---@return neap.Tensor
local function vacancies(host, now, placed, solids, offset, ...)
  local o, key, present = host.seeding, random.hash(now._key, now._issued), now.particles.position
  return native.seed(placed, solids, present, host.size, offset, o.spacing, o.jitter, o.calm, o.clearance, key, ...)
end

---@param host neap.SuppliedWorld
---@param now table
---@param position neap.Tensor
---@param velocity any
local function add(host, now, position, velocity)
  if #position > 0 then
    local id, velocities =
      native.count_from(now._issued + 1, #position), velocity_at(host.seeding.who, velocity, position)
    now.particles = particles.join(now.particles, { position = position, velocity = velocities, id = id })
    now._issued = now._issued + #position
  end
end

---@param points neap.Tensor
---@param shapes neap.PlacedShape[]
---@return neap.Tensor
local function outside(points, shapes)
  for _, placed in ipairs(shapes) do
    points = points:take(1, particles.rows(geometry.distances(placed, points):greater_equal(0)))
  end
  return points
end

---Where parts of the fill overlap, the first counts.
---@param host neap.SuppliedWorld
---@param now table
---@param solids neap.PlacedShape?
---@param velocity any of the parts that have none
---@param points_of (fun(placed: neap.PlacedShape): neap.Tensor)? in place of the cubic lattice
function supply.fill(host, now, solids, velocity, points_of)
  local earlier = {}
  for i, part in ipairs(host.fill) do
    local placed = part.place(0, tensor.zeros { host.actions })
    local points = points_of and outside(points_of(placed), earlier) or vacancies(host, now, placed, solids, {})
    add(host, now, points, part.velocity or velocity)
    earlier[i] = placed
    if #now.particles.id == 0 then
      errors.raise(
        "%s: entry %d of 'fill' holds no particle: it is outside the box, in a solid, or too thin",
        host.seeding.who,
        i
      )
    end
  end
end

---@param part neap.SupplyPart
---@param time number
---@return boolean
local function is_on(part, time)
  return time >= part.during[1] - 1e-12 and time < part.during[2]
end

---For a loop over the inflows or the drains that are on, with their places in the list.
---@param parts neap.SupplyPart[]
---@param time number
---@return fun(): integer?, neap.SupplyPart
function supply.running(parts, time)
  local i = 0
  return function()
    repeat
      i = i + 1
    until not parts[i] or is_on(parts[i], time)
    return parts[i] and i, parts[i]
  end
end

---The first time after this at which an inflow or a drain starts or stops.
---@param host neap.SuppliedWorld
---@param time number
---@return number
function supply.next_switch(host, time)
  local first = math.huge
  for _, parts in ipairs { host.inflows, host.drains } do
    for _, part in ipairs(parts) do
      local switch = part.during[is_on(part, time) and 2 or 1]
      first = switch > time and math.min(first, switch) or first
    end
  end
  return first
end

---The speed of the fastest inflow, along an axis.
---@param host neap.SuppliedWorld
---@param time number
---@param action neap.Tensor
---@return number
function supply.speed(host, time, action)
  local fastest = 0
  for _, part in supply.running(host.inflows, time) do
    fastest = math.max(fastest, part.velocity(time, action):abs():max():item())
  end
  return fastest
end

---The shapes of the inflows and drains that are on.
---@param host neap.SuppliedWorld
---@param time number
---@param action neap.Tensor
---@return neap.PlacedShape[]
function supply.shapes(host, time, action)
  local found = {}
  for _, parts in ipairs { host.inflows, host.drains } do
    for _, part in supply.running(parts, time) do
      found[#found + 1] = part.place(time, action)
    end
  end
  return found
end

---Drains and feeds the particles, after a substep. An inflow's lattice travels with its velocity, and it seeds the
---points that have just come into its shape, or out of a wall or a solid there.
---@param host neap.SuppliedWorld
---@param now table
---@param solids neap.PlacedShape?
---@param action neap.Tensor
---@param dt number
function supply.exchange(host, now, solids, action, dt)
  for _, part in supply.running(host.drains, now.time) do
    for _, name in ipairs { "particles", now.secondary and "secondary" } do
      now[name] = particles.without(now[name], native.inside(now[name].position, part.place(now.time, action)))
    end
  end
  local offsets, spacing = now._offsets and now._offsets:totable(), host.seeding.spacing
  for i, part in supply.running(host.inflows, now.time) do
    local placed, velocity = part.place(now.time, action), part.velocity(now.time, action)
    for axis, offset in ipairs(offsets[i]) do
      offsets[i][axis] = (offset + velocity[axis] * dt) % spacing
    end
    native.put(now.particles.velocity, native.inside(now.particles.position, placed), velocity)
    local earlier = dt > 0 and is_on(part, now.time - dt) and part.place(math.max(now.time - dt, 0), action) or nil
    add(host, now, vacancies(host, now, placed, solids, offsets[i], earlier, (velocity * dt):totable()), velocity)
  end
  now._offsets = offsets and tensor.tensor(offsets)
end

return supply
