-- A jointed human, who hangs at the pelvis as in a harness. modules/bodies moves it.
--
-- Every joint has a spring, and the controls are the angles that those pull towards. The force is on the right forearm.

local layouts = require "neap.dynamics.layout"
local mechanism = require "neap.bodies.mechanism"
local models = require "neap.dynamics.native"
local native = require "neap.native.bodies"
local options = require "neap.options"
local rotation = require "neap.dynamics.rotation"
local shape = require "neap.shape"
local system = require "neap.dynamics.system"
local tensor = require "neap.native.tensor"
local tree = require "neap.tree"

local human = {}

local WHO, FORCE = "neap.dynamics.human", { 10, 10, 10 }

-- A link's name, parent, joint and far end, radius, stiffness and damping, and the range of each angle about x, y and
-- z, or of a hinge's about z. It faces +x.
---@type any[][]
local LINKS = {
  { "pelvis", nil, { 0, 0.95, 0 }, { 0, 1.08, 0 }, 0.12, 1200, 80, {} },
  { "chest", "pelvis", { 0, 1.12, 0 }, { 0, 1.4, 0 }, 0.13, 600, 30, { { -0.3, 0.3 }, { -0.4, 0.4 }, { -0.4, 0.2 } } },
  { "head", "chest", { 0, 1.55, 0 }, { 0, 1.67, 0 }, 0.08, 15, 1, { { -0.3, 0.3 }, { -0.5, 0.5 }, { -0.4, 0.4 } } },
}
for _, limb in ipairs { "leg", "arm" } do
  for side, name in ipairs { "left_", "right_" } do
    local z = side == 1 and -1 or 1
    local outwards, twist = side == 1 and { -0.1, 0.5 } or { -0.5, 0.1 }, { -0.3, 0.3 }
    local upper, lower
    if limb == "leg" then
      upper = {
        "thigh",
        "pelvis",
        { 0, 0.9, 0.1 * z },
        { 0, 0.5, 0.1 * z },
        0.07,
        150,
        15,
        { outwards, twist, { -0.4, 0.8 } },
      }
      lower = { "shin", name .. "thigh", upper[4], { 0, 0.07, 0.1 * z }, 0.05, 40, 4, { { -1.2, 0 } } }
    else
      upper =
        { "arm", "chest", { 0, 1.42, 0.2 * z }, { 0, 1.13, 0.2 * z }, 0.04, 30, 3, { outwards, twist, { -0.6, 1 } } }
      lower = { "forearm", name .. "arm", upper[4], { 0, 0.8, 0.2 * z }, 0.035, 10, 1, { { 0, 1.4 } } }
    end
    upper[1], lower[1] = name .. upper[1], name .. lower[1]
    LINKS[#LINKS + 1], LINKS[#LINKS + 2] = upper, lower
  end
end

local ANGLES, TORSO, LIMB = 25, 9, 4

---The declaration of the links, and the range of each control.
local function declare()
  local links, controls = {}, {}
  for i, row in ipairs(LINKS) do
    local name, parent, at, to, radius, stiffness, damping, ranges = unpack(row, 1, 8)
    local joint = { kind = #ranges == 1 and "hinge" or "ball", at = at, stiffness = stiffness, damping = damping }
    joint.axis, joint.target = #ranges == 1 and { 0, 0, 1 } or nil, #ranges == 1 and 0 or parent and { 0, 0, 0 }
    local capsule = shape.public.capsule { from = at, to = to, radius = radius }
    links[i] =
      { name = name, parent = parent, shape = capsule, joint = joint, force = i == #LINKS and { 0, 0, 0 } or nil }
    for _, range in ipairs(ranges) do
      controls[#controls + 1] = range
    end
  end
  return links, controls
end

---A network for the torso, and one for each limb, which sees the joints that carry it. The torso sees them all.
local function parts(o)
  local function joints(first, last)
    return { { "angles", first, last }, { "rates", first, last } }
  end
  local list = { { states = joints(1, TORSO), sees = joints(TORSO + 1, ANGLES) } }
  for first = TORSO + 1, ANGLES, LIMB do
    local actions = o.active and { 1, 2, 3, first - 3, first - 2, first - 1, first } or {}
    for k = 1, o.forces and #FORCE or 0 do
      actions[#actions + 1] = (o.active and ANGLES - 3 or 0) + k
    end
    list[#list + 1] = { states = joints(first, first + LIMB - 1), sees = joints(1, 6), actions = actions }
  end
  return list
end

---Both ends of each link.
local function points_of(mechanics)
  local offsets, lines = {}, {}
  for i, row in ipairs(LINKS) do
    offsets[i], lines[i] = tensor.tensor { row[3], row[4] } - mechanics.links[i].centre, { 2 * i - 1, 2 * i }
  end
  for i, row in ipairs(LINKS) do
    for parent, above in ipairs(LINKS) do
      lines[#lines + 1] = above[1] == row[2] and { 2 * parent - (row[1]:find "thigh" and 1 or 0), 2 * i - 1 } or nil
    end
  end
  return function(vectors)
    local poses, angles = {}, vectors:slice(2, 1, ANGLES)
    for i = 1, #vectors do
      poses[i] = mechanics:poses(angles:select(1, i))
    end
    local all = tensor.stack(poses):unsqueeze(3)
    return (all:slice(4, 1, 3) + rotation.apply(all:slice(4, 4, 7), tensor.stack(offsets))):reshape { #vectors, -1, 3 }
  end,
    lines
end

---@class neap.HumanOptions: neap.ModelOptions
---@field gravity number?

---A human of 11 links and 25 angles, whose pelvis is held by a spring. The 22 controls are its joints' targets.
---@param given neap.HumanOptions?
---@return neap.System
function human.new(given)
  local o = options.read(WHO, given, tree.merge(models.spec(2e-3), { gravity = { "number", default = 9.81 } }))
  local h, links, controls = o.dt / o.substeps, declare()
  local setting = { dim = 3, dt = h, gravity = { 0, -o.gravity, 0 }, contact = false }
  local mechanics = mechanism.new(WHO, { human = { density = 1000, links = links } }, setting)
  local layout = layouts.new(WHO, { { name = "angles", shape = { ANGLES } }, { name = "rates", shape = { ANGLES } } })
  local rest, points, lines = tensor.zeros { 2 * ANGLES }, points_of(mechanics)

  local function advance(start, actions)
    local steps, batch, vectors = #actions, #start, {}
    local before, after = { steps, batch, o.active and 0 or #controls }, { steps, batch, o.forces and 0 or #FORCE }
    local drives = tensor.concatenate({ tensor.zeros(before), actions, tensor.zeros(after) }, 3)
    for i = 1, batch do
      local q, u = start:select(1, i):slice(1, 1, ANGLES), start:select(1, i):slice(1, ANGLES + 1, 2 * ANGLES)
      for step = 1, steps do
        q, u = native.apply("step", mechanics.model, q, u, h, drives:select(1, step):select(1, i), nil, nil, o.substeps)
        vectors[2 * ((step - 1) * batch + i) - 1], vectors[2 * ((step - 1) * batch + i)] = q, u
      end
    end
    return (vectors[1] and tensor.concatenate(vectors) or tensor.zeros { 0 }):reshape { steps, batch, 2 * ANGLES }
  end

  return system.new(tree.merge(models.common(o, controls, FORCE), {
    name = "human",
    layout = layout,
    rest = rest,
    advance = advance,
    sample = system.uniform(layout:bounds(WHO, { angles = { -0.1, 0.1 }, rates = { -0.3, 0.3 } }, rest)),
    points = points,
    lines = lines,
    parts = parts(o),
    emulation = { parts = true, hidden = { 48 }, samples = 20000, tests = 16, steps = 3000, batch = 256, window = 4 },
    remake = function(changes)
      return human.new(tree.merge(o, changes))
    end,
  }))
end

return human
