-- Reads the tables in which a user declares free bodies and jointed characters.

local errors = require "neap.errors"
local options = require "neap.options"
local shape = require "neap.shape"
local tensor = require "neap.native.tensor"
local tree = require "neap.tree"
local world = require "neap.world"

local declaration = {}

---@class neap.JointOptions
---@field kind ("hinge"|"ball"|"slider"|"fixed")? the first, if absent
---@field at neap.Vector? where it is at the start; a hinge or ball needs it
---@field axis neap.Vector? of a slider, or of a hinge in 3D
---@field limits (neap.Vector|number)? the least and largest angle; for a ball joint, the largest alone
---@field stiffness (number|neap.Tensor)? of the spring that pulls it to its target, per radian
---@field damping (number|neap.Tensor)? torque per radian per second
---@field target (neap.VaryingNumber|neap.VaryingVector)? an angle, or a ball joint's rotation vector; 0, if absent
---@field torque (neap.VaryingNumber|neap.VaryingVector)? of its motor

---@class neap.LinkOptions
---@field name string
---@field shape neap.Shape in its place at the start
---@field parent string? an earlier link; every link but the first needs one
---@field joint neap.JointOptions? to its parent; on the first link, to the world
---@field relative_density (number|neap.Tensor)? in place of the body's
---@field force neap.VaryingVector? on its centre of mass

---@class neap.BodyOptions
---@field shape neap.Shape? of a body of one link
---@field links neap.LinkOptions[]? of a character
---@field relative_density (number|neap.Tensor)? over the fluid's
---@field density (number|neap.Tensor)? in kg/m³, in place of that
---@field joint neap.JointOptions? to the world, of a body of one link
---@field force neap.VaryingVector? on the centre of mass of a body of one link
---@field velocity neap.Vector? at the start, as are the next three
---@field angular_velocity (number|neap.Vector)?
---@field angles neap.Vector? of its joints, in order
---@field rates neap.Vector?

---@class neap.Link
---@field name string "ball", or "fish/tail"
---@field body string
---@field part string? "tail"
---@field where string for errors
---@field shape neap.Shape
---@field parent integer? its index
---@field kind "free"|"fixed"|"hinge"|"slider"|"ball"
---@field dofs integer of its joint
---@field joint table its checked options
---@field density any
---@field is_relative boolean whether that is over the fluid's
---@field force any
---@field volume neap.Tensor
---@field centre neap.Tensor of mass, at the start
---@field mass neap.Tensor
---@field bulk neap.Tensor its half-width and relative density, and the mass and polar moment of the fluid it displaces

---@class neap.Body
---@field name string
---@field first integer its first link
---@field last integer
---@field is_free boolean
---@field is_jointed boolean whether it was declared with `links`
---@field joints integer how many angles it has
---@field q integer where those start in the coordinates, as `u` does in the velocities
---@field u integer
---@field start table what was declared of its motion at the start

local MOTION = { velocity = {}, angular_velocity = {}, angles = {}, rates = {} }
local SHARED = { shape = {}, joint = { "table" }, force = {}, density = {}, relative_density = {} }
local BODY = tree.merge(SHARED, MOTION, { links = { "table" } })
local LINK = tree.merge(SHARED, { name = { "string", required = true }, parent = { "string" } })
local JOINT = {
  kind = { choices = { "hinge", "ball", "slider", "fixed" }, default = "hinge" },
  at = {},
  axis = {},
  limits = {},
  stiffness = {},
  damping = {},
  target = {},
  torque = {},
}
local DOFS = { fixed = 0, hinge = 1, slider = 1, ball = 3 }

---Whether an entry of `solids` is a body that moves by forces, and not a shape that is put in its place.
---@param given any
---@return boolean
function declaration.is_body(given)
  return type(given) == "table"
    and not getmetatable(given)
    and (given.relative_density or given.density or given.links) ~= nil
end

---@param who string
---@param name any
---@param what string
function declaration.check_name(who, name, what)
  local is_name = type(name) == "string" and name:find "^%a[%w_]*$" and name ~= "with" and name ~= "shape"
  errors.check(is_name, "%s: %s cannot be named %s; use letters, digits and _", who, what, errors.describe(name))
end

---@param where string
---@param given table
---@param dim integer
---@return table
local function read_joint(where, given, dim)
  local o = options.read(where, given, JOINT)
  local has_axis = o.kind == "slider" or o.kind == "hinge" and dim == 3
  errors.check(o.kind ~= "ball" or dim == 3, "%s: a ball joint needs 3 axes; use a hinge", where)
  errors.check(o.at or o.kind == "fixed" or o.kind == "slider", "%s: the option 'at' is missing", where)
  errors.check(o.axis or not has_axis, "%s: the option 'axis' is missing", where)
  errors.check(has_axis or not o.axis, "%s: only a slider, or a hinge in 3D, has an 'axis'", where)
  errors.check(o.stiffness or not o.target, "%s: a 'target' needs a 'stiffness' to pull towards it", where)
  for _, name in ipairs { "limits", "stiffness", "damping", "torque" } do
    errors.check(o.kind ~= "fixed" or not o[name], "%s: a fixed joint has no '%s'", where, name)
  end
  return o
end

---@param where string
---@param o table the link's options
---@param body table its body's
---@param dim integer
---@return table
local function read_link(where, o, body, dim)
  errors.check(
    shape.is_shape(o.shape),
    "%s: 'shape' must be one of neap.shape, but is %s",
    where,
    errors.describe(o.shape)
  )
  errors.check((o.shape.dim or dim) == dim, "%s: the shape has %s axes, but the world has %d", where, o.shape.dim, dim)
  errors.check(not o.shape.moves, "%s: forces move it, so its shape cannot hold a function", where)
  local dense = (o.density or o.relative_density) and o or body
  errors.check(dense.density or dense.relative_density, "%s: give it a 'relative_density' or a 'density'", where)
  errors.check(
    not (dense.density and dense.relative_density),
    "%s: give 'density' or 'relative_density', not both",
    where
  )
  local joint = o.joint and read_joint(where .. ": 'joint'", o.joint, dim) or { kind = "free" }
  return {
    where = where,
    shape = o.shape,
    kind = joint.kind,
    dofs = DOFS[joint.kind] or 3 * dim - 3,
    joint = joint,
    density = dense.density or dense.relative_density,
    is_relative = not dense.density,
    force = o.force,
  }
end

---@param where string
---@param o table the body's options
---@param dim integer
---@param links neap.Link[] to add to
local function read_links(where, o, dim, links)
  errors.check(#o.links > 0 and #tree.keys(o.links) == #o.links, "%s: 'links' must be a list of tables", where)
  for _, name in ipairs { "shape", "joint", "force" } do
    errors.check(o[name] == nil, "%s: with 'links', '%s' belongs in a link", where, name)
  end
  local indices = {}
  for i, given in ipairs(o.links) do
    local own = options.read(("%s: link %d"):format(where, i), given, LINK)
    declaration.check_name(where, own.name, "a link")
    errors.check(not indices[own.name], "%s: two links are named '%s'", where, own.name)
    local link = read_link(("%s: link '%s'"):format(where, own.name), own, o, dim)
    errors.check(
      i == 1 or own.parent and own.joint,
      "%s: every link but the first needs a 'parent' and a 'joint'",
      link.where
    )
    if own.parent and not indices[own.parent] then
      errors.raise(
        "%s: no earlier link is named '%s' %s",
        link.where,
        own.parent,
        errors.suggestion(own.parent, tree.keys(indices))
      )
    end
    link.part, link.parent = own.name, indices[own.parent]
    links[#links + 1], indices[own.name] = link, #links + 1
  end
end

---@param who string
---@param given table<string, neap.BodyOptions>
---@param dim integer
---@return neap.Link[] links
---@return neap.Body[] bodies in the order of their names
---@return integer dofs
function declaration.read(who, given, dim)
  local links, bodies, coordinates, dofs = {}, {}, 0, 0
  for i, name in ipairs(tree.keys(given)) do
    declaration.check_name(who, name, "a body")
    local where, first = ("%s: body '%s'"):format(who, name), #links + 1
    local o = options.read(where, given[name], BODY)
    if o.links then
      read_links(where, o, dim, links)
    else
      links[first] = read_link(where, o, o, dim)
    end
    local body = { name = name, first = first, last = #links, is_free = links[first].kind == "free", joints = 0 }
    for index = first, #links do
      local link = links[index]
      link.body, link.name = name, link.part and name .. "/" .. link.part or name
      body.joints = body.joints + (link.kind == "free" and 0 or link.dofs)
    end
    body.is_jointed, body.start = o.links ~= nil, {}
    for key in pairs(MOTION) do
      body.start[key] = o[key]
    end
    body.q = coordinates + 1 + (body.is_free and 4 * dim - 5 or 0)
    body.u = dofs + 1 + (body.is_free and 3 * dim - 3 or 0)
    bodies[i], coordinates, dofs = body, body.q + body.joints - 1, body.u + body.joints - 1
  end
  return links, bodies, dofs
end

---A checked option of `count` numbers, as a vector. One number needs no list.
---@param who string
---@param name string
---@param given any zeros, if absent
---@param count integer
---@return neap.Tensor
function declaration.numbers(who, name, given, count)
  if given == nil then
    return tensor.zeros { count }
  elseif count == 1 and type(given) ~= "table" then
    return world.scalar(who, name, given):reshape { 1 }
  end
  return world.vector(who, name, given, count)
end

return declaration
