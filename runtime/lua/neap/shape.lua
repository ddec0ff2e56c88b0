-- Shapes in 2D and 3D. Each of their numbers and vectors is a constant, a tensor or a `function(t, action)`.
--
-- A shape is a recipe. `shape.place` follows it at one moment, and gives the placed shape that solvers read.

local errors = require "neap.errors"
local geometry = require "neap.native.geometry"
local mesh = require "neap.mesh"
local options = require "neap.options"
local tape = require "neap.native.tape"
local tensor = require "neap.native.tensor"
local world = require "neap.world"

local shape = { public = {} }

---@alias neap.Recipe fun(t: number, action: neap.Tensor, dim: integer?): neap.PlacedShape

---A region of the plane or of space, which may move.
---@class neap.Shape
---@field dim integer? its number of axes, unless a function or the world decides that
---@field moves boolean whether any function is in it
---@field tensors neap.Tensor[] the user's, which may change in place or come to be watched by a gradient
---@field recipe neap.Recipe
---@field kept table<integer, { placed: neap.PlacedShape, values: neap.Tensor[] }> by number of axes, or 0
local Shape = {}

local meta = { __name = "shape", __index = Shape }

---@param value any
---@return boolean
function shape.is_shape(value)
  return getmetatable(value) == meta
end

---Whether a placed shape still follows from the shape's tensors, and may stand in for them.
---@param self neap.Shape
---@param values neap.Tensor[]
---@return boolean
local function is_current(self, values)
  for i, given in ipairs(self.tensors) do
    if tape.is_tracked(given) or not given:equals(values[i]) then
      return false
    end
  end
  return true
end

---@param self neap.Shape
---@param t number
---@param action neap.Tensor
---@param dim integer? for parts that fit any number of axes
---@return neap.PlacedShape
local function place(self, t, action, dim)
  dim = self.dim or dim
  if self.moves then
    return self.recipe(t, action, dim)
  end
  local kept = self.kept[dim or 0]
  if not (kept and is_current(self, kept.values)) then
    kept = { placed = self.recipe(t, action, dim), values = {} }
    for i, given in ipairs(self.tensors) do
      kept.values[i] = given:detach()
    end
    self.kept[dim or 0] = is_current(self, kept.values) and kept or nil
  end
  return kept.placed
end

---A shape at one moment, for a world of `dim` axes.
---@param self neap.Shape
---@param t number
---@param action neap.Tensor
---@param dim integer
---@return neap.PlacedShape
function shape.place(self, t, action, dim)
  local placed = place(self, t, action, dim)
  if geometry.dim(placed) ~= dim then
    errors.raise("neap.shape: the shape has %d axes, where %d are needed", geometry.dim(placed), dim)
  end
  return placed
end

---An option that is a shape, or a function that returns one, as a function that places it.
---@param who string
---@param given any
---@param dim integer
---@return fun(t: number, action: neap.Tensor): neap.PlacedShape
function shape.varying(who, given, dim)
  local current = world.varying(given, function(value)
    if not shape.is_shape(value) then
      errors.raise("%s: 'shape' must be one of neap.shape, but is %s", who, errors.describe(value))
    end
    errors.check((value.dim or dim) == dim, "%s: the shape has %s axes, but the world has %d", who, value.dim, dim)
    return value
  end)
  return function(t, action)
    return shape.place(current(t, action), t, action, dim)
  end
end

shape.equal, shape.is_tracked, shape.bounds = geometry.equal, geometry.is_tracked, geometry.bounds

---The motion of a shape as a whole, from its places `interval` seconds apart. In 2D, orientation and angular
---velocity are scalars.
---@param before neap.PlacedShape
---@param now neap.PlacedShape
---@param after neap.PlacedShape
---@param interval number
---@return table<"position"|"velocity"|"orientation"|"angular_velocity", neap.Tensor>
function shape.motion(before, now, after, interval)
  local position, velocity, orientation, spin = geometry.motion(before, now, after, interval)
  return { position = position, velocity = velocity, orientation = orientation, angular_velocity = spin }
end

---A shape in the making, which has what its parts have.
---@param who string
---@param parts neap.Shape[]
---@return neap.Shape
local function draft(who, parts)
  local self, seen = { moves = false, tensors = {}, kept = {} }, {}
  for i, part in ipairs(parts) do
    if not shape.is_shape(part) then
      errors.raise("%s: part %d must be a shape, but is %s", who, i, errors.describe(part))
    elseif part.dim and self.dim and part.dim ~= self.dim then
      errors.raise("%s: part %d has %d axes, but those before it have %d", who, i, part.dim, self.dim)
    end
    self.dim, self.moves = self.dim or part.dim, self.moves or part.moves
    for _, given in ipairs(part.tensors) do
      self.tensors[#self.tensors + 1], seen[given] = not seen[given] and given or nil, true
    end
  end
  return setmetatable(self, meta)
end

---Gives a draft its recipe. A primitive that is constant is placed at once, so that its faults show at its line.
---@param self neap.Shape
---@param recipe neap.Recipe
---@param checked boolean
---@return neap.Shape
local function finish(self, recipe, checked)
  self.recipe = recipe
  if checked and not self.moves then
    place(self, 0, tensor.zeros { 0 })
  end
  return self
end

---@alias neap.Measure "point"|"number"|"factors"|integer a point has the shape's axes; an integer is a length

---@param who string
---@param what string
---@param measure neap.Measure
---@param value any
---@param dim integer?
---@return neap.Tensor
local function read(who, what, measure, value, dim)
  local is_one = type(value) == "number" or tensor.is_tensor(value) and value:size() == 1
  if measure == "number" or measure == "factors" and is_one then
    return world.scalar(who, what, value)
  elseif type(measure) == "number" then
    return world.vector(who, what, value, measure --[[@as integer]])
  end
  local vector = world.vector(who, what, value, dim)
  errors.check(#vector == 2 or #vector == 3, "%s: %s must have 2 or 3 numbers, but has %d", who, what, #vector)
  return vector
end

---Adds a number or a vector to a draft.
---@param self neap.Shape
---@param who string
---@param what string
---@param measure neap.Measure
---@param given any
---@return neap.Varying
local function parameter(self, who, what, measure, given)
  local dim = self.dim
  local value, constant = world.varying(given, function(raw)
    return read(who, what, measure, raw, dim)
  end)
  if constant and type(measure) == "string" and constant:rank() == 1 then
    self.dim = #constant
  end
  for _, entry in ipairs(type(given) == "table" and given or { given }) do
    self.tensors[#self.tensors + 1] = tensor.is_tensor(entry) and entry or nil
  end
  self.moves = self.moves or not constant
  return value
end

---@param values neap.Varying[] from 1 to 4
---@param t number
---@param action neap.Tensor
---@param first integer?
---@return neap.Tensor ...
local function evaluate(values, t, action, first)
  first = first or 1
  if first == #values then
    return values[first](t, action)
  end
  return values[first](t, action), evaluate(values, t, action, first + 1)
end

---@param kind neap.PrimitiveKind
---@param ... { [1]: string, [2]: neap.Measure, default: any } its options, in the order of its parameters
---@return fun(given: table): neap.Shape
local function primitive(kind, ...)
  local who, names, spec = "neap.shape." .. kind, { ... }, {}
  for _, name in ipairs(names) do
    spec[name[1]] = { required = not name.default, default = name.default }
  end
  return function(given)
    local o, self, values = options.read(who, given, spec), draft(who, {}), {}
    for i, name in ipairs(names) do
      values[i] = parameter(self, who, ("'%s'"):format(name[1]), name[2], o[name[1]])
    end
    return finish(self, function(t, action)
      return geometry.primitive(who, kind, evaluate(values, t, action))
    end, true)
  end
end

local CENTER, RADIUS = { "center", "point" }, { "radius", "number" }
local FROM, TO = { "from", "point" }, { "to", "point" }

---A disc or a ball.
---@type fun(given: { center: neap.VaryingVector, radius: neap.VaryingNumber }): neap.Shape
shape.public.sphere = primitive("sphere", CENTER, RADIUS)

---A rectangle or a box along the axes, between two corners.
---@type fun(given: { min: neap.VaryingVector, max: neap.VaryingVector }): neap.Shape
shape.public.box = primitive("box", { "min", "point" }, { "max", "point" })

---All points within `radius` of a segment.
---@type fun(given: { from: neap.VaryingVector, to: neap.VaryingVector, radius: neap.VaryingNumber }): neap.Shape
shape.public.capsule = primitive("capsule", FROM, TO, RADIUS)

---A cylinder with flat ends; in 2D, a rectangle at any angle.
---@type fun(given: { from: neap.VaryingVector, to: neap.VaryingVector, radius: neap.VaryingNumber }): neap.Shape
shape.public.cylinder = primitive("cylinder", FROM, TO, RADIUS)

---All points within `tube_radius` of a circle.
---@type fun(given: { center: any, axis: any?, radius: any, tube_radius: any }): neap.Shape
shape.public.torus = primitive(
  "torus",
  CENTER,
  { "axis", 3, default = { 0, 1, 0 } },
  RADIUS,
  { "tube_radius", "number" }
)

---All that lies behind a plane, or in 2D a line. The normal points out.
---@type fun(given: { point: neap.VaryingVector, normal: neap.VaryingVector }): neap.Shape
shape.public.half_space = primitive("half_space", { "point", "point" }, { "normal", "point" })

---@param operation neap.Boolean
---@return fun(...: neap.Shape|neap.Shape[]): neap.Shape
local function boolean(operation)
  local who = "neap.shape." .. operation
  return function(...)
    local parts = {}
    for i = 1, select("#", ...) do
      local given = select(i, ...)
      local is_list = type(given) == "table" and not getmetatable(given) and #given > 0
      for _, part in ipairs(is_list and given or { given or false }) do
        parts[#parts + 1] = part
      end
    end
    errors.check(#parts > 0, "%s: there are no shapes", who)
    return finish(draft(who, parts), function(t, action, dim)
      local placed = {}
      for i, part in ipairs(parts) do
        placed[i] = place(part, t, action, dim)
      end
      return geometry.combine(who, operation, placed)
    end, false)
  end
end

---All that is in any of the shapes.
---@type fun(...: neap.Shape|neap.Shape[]): neap.Shape
Shape.union = boolean "union"

---What is in all of the shapes.
---@type fun(...: neap.Shape|neap.Shape[]): neap.Shape
Shape.intersection = boolean "intersection"

---What is in the first shape, and in none of the others.
---@type fun(...: neap.Shape|neap.Shape[]): neap.Shape
Shape.difference = boolean "difference"

shape.public.union, shape.public.intersection = Shape.union, Shape.intersection
shape.public.difference = Shape.difference

local ORIGIN = { [2] = tensor.zeros { 2 }, [3] = tensor.zeros { 3 } }

---@param who string
---@param self any
local function check_self(who, self)
  errors.check(shape.is_shape(self), "%s: call it with a colon", who)
end

---@param inner neap.Shape
---@param who string
---@param kind neap.Transform
---@param pivot [string, any] its name, and the point; the origin, if that is absent
---@param ... [string, neap.Measure, any] the name, measure and value of each other parameter
---@return neap.Shape
local function transformed(inner, who, kind, pivot, ...)
  local self, values = draft(who, { inner }), {}
  if kind == "axis" or kind == "quaternion" then
    errors.check(self.dim ~= 2, "%s: a shape of 2 axes turns by an angle alone", who)
    self.dim = 3
  end
  local about = pivot[2] ~= nil and parameter(self, who, pivot[1], "point", pivot[2])
  for i, other in ipairs { ... } do
    values[i] = parameter(self, who, other[1], other[2], other[3])
  end
  return finish(self, function(t, action, dim)
    local point = about and about(t, action)
    local placed = place(inner, t, action, point and #point or dim)
    point = point or ORIGIN[geometry.dim(placed)]
    if #values == 0 then
      return geometry.transform(who, kind, placed, point)
    end
    return geometry.transform(who, kind, placed, point, evaluate(values, t, action))
  end, self.dim ~= nil)
end

---The same shape, moved by a vector.
---@param by any
---@return neap.Shape
function Shape:translate(by)
  check_self("shape:translate", self)
  return transformed(self, "shape:translate", "translate", { "the vector", by or false })
end

local ROTATION = { angle = {}, axis = {}, quaternion = {}, about = {} }

---The same shape, turned anticlockwise by `angle` radians, or by a quaternion wxyz.
---@param given { angle: any, axis: any, quaternion: any, about: any }|number|function|neap.Tensor or the angle alone
---@return neap.Shape
function Shape:rotate(given)
  local who = "shape:rotate"
  check_self(who, self)
  local o = options.read(who, type(given) == "table" and given or { angle = given }, ROTATION)
  local pivot, angle = { "'about'", o.about }, { "'angle'", "number", o.angle }
  if o.quaternion ~= nil then
    errors.check(o.angle == nil and o.axis == nil, "%s: give 'quaternion', or else 'angle' and 'axis'", who)
    return transformed(self, who, "quaternion", pivot, { "'quaternion'", 4, o.quaternion })
  elseif o.axis ~= nil then
    return transformed(self, who, "axis", pivot, { "'axis'", 3, o.axis }, angle)
  end
  return transformed(self, who, "angle", pivot, angle)
end

---The same shape, enlarged by a factor, or by one for each axis. A negative one mirrors it.
---@param factor any
---@param given { about: any }?
---@return neap.Shape
function Shape:scale(factor, given)
  local who = "shape:scale"
  check_self(who, self)
  local pivot = { "'about'", options.read(who, given, { about = {} }).about }
  return transformed(self, who, "scale", pivot, { "the factor", "factors", factor })
end

local MESH = { scale = {}, up = { choices = { "y", "z" }, default = "y" }, section = { "number", default = 0 } }

---The solid that an OBJ or STL file bounds; in 2D, its section by the plane z = `section`, in the file's units.
---@param path string
---@param given { scale: any, up: "y"|"z"?, section: number? }?
---@return neap.Shape
function shape.public.mesh(path, given)
  local who = "neap.shape.mesh"
  local o = options.read(who, given, MESH)
  path = mesh.find(options.expect(who, "the path", path, "string"))
  local solid = mesh.load(path, o.up == "z")
  local self = finish(draft(who, {}), function(_, _, dim)
    return geometry.mesh(dim == 2 and geometry.section(path, solid, o.section) or solid)
  end, false)
  return o.scale == nil and self or transformed(self, who, "scale", {}, { "'scale'", "factors", o.scale })
end

---@param who string
---@param self neap.Shape
---@param t number?
---@param action any
---@param dim integer?
---@return neap.PlacedShape
local function place_for_user(who, self, t, action, dim)
  check_self(who, self)
  return place(
    self,
    options.expect(who, "the time", t or 0, "number"),
    world.vector(who, "the action", action or {}),
    dim
  )
end

---The signed distance, negative inside: a number for one point, or a tensor for points `[..., dim]`.
---@param points number[]|number[][]|neap.Tensor
---@param t number? 0, if absent
---@param action (neap.Tensor|number[])?
---@return number|neap.Tensor
function Shape:distance(points, t, action)
  local who = "shape:distance"
  check_self(who, self)
  if type(points) ~= "table" and not (tensor.is_tensor(points) and points:rank() > 0) then
    errors.raise("%s: needs a point, or a list or tensor of them, not %s", who, errors.describe(points))
  end
  points = tensor.tensor(points, "float32")
  local distances = geometry.distances(place_for_user(who, self, t, action, points:size(-1) == 2 and 2 or 3), points)
  return points:rank() == 1 and distances:item() or distances
end

---The corners of a box along the axes that holds the shape.
---@param t number? 0, if absent
---@param action (neap.Tensor|number[])?
---@return neap.Tensor low
---@return neap.Tensor high
function Shape:bounds(t, action)
  return geometry.bounds(place_for_user("shape:bounds", self, t, action))
end

return shape
