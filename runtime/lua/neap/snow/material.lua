-- What snow is made of: the presets, and the options that change them.

local errors = require "neap.errors"
local tensor = require "neap.native.tensor"
local world = require "neap.world"

local material = {}

local WHO = "neap.snow"

material.LIGHTEST, material.ICE = 100, 900

local COMMON = { hardness = 1000, repose = 38, box_friction = 2, solid_friction = 0.6, adhesion = 0, sintering = 0 }

local PRESETS = {
  powder = { density = 100, stiffness = { 12e3, 85e3 }, strength = { 150, 3750 }, bond_threshold = 0.75 },
  packing = {
    density = 300,
    stiffness = { 45e3, 145e3 },
    strength = { 1000, 4500 },
    bond_threshold = 0.4,
    adhesion = 1,
    sintering = 0.5,
  },
  ice = {
    density = 900,
    stiffness = 2e6,
    strength = 30e3,
    bond_threshold = 0.3,
    box_friction = 0.2,
    solid_friction = 0.1,
  },
}

material.SPEC = {
  preset = { choices = { "powder", "packing", "ice" }, default = "packing" },
  density = {},
  stiffness = {},
  strength = {},
  hardness = {},
  repose = {},
  box_friction = {},
  solid_friction = {},
  adhesion = {},
  bond_threshold = {},
  sintering = {},
}

-- The slope of the heap of `snow_pile`, in degrees, and the friction of a contact that was measured to give it. That is
-- well under the slope's tangent, since particles also rest in each other's hollows, and cannot roll out.
local REPOSE = { { 15, 0.057 }, { 21, 0.13 }, { 30, 0.262 }, { 38, 0.435 }, { 42, 0.6 } }

---@param repose number
---@return number
local function friction_of(repose)
  local i = 2
  while REPOSE[i][1] < repose do
    i = i + 1
  end
  local low, high = REPOSE[i - 1], REPOSE[i]
  return low[2] * (high[2] / low[2]) ^ ((repose - low[1]) / (high[1] - low[1]))
end

---One number for every density, or two, for the lightest snow and for ice.
---@return number[]
local function ends(name, given, low)
  local pair = type(given) == "table" and given or { given, given }
  errors.check(#pair == 2, "%s: '%s' must be a number, or two: { of snow, of ice }", WHO, name)
  return { world.within(WHO, name, pair[1], low, 1e10), world.within(WHO, name, pair[2], low, 1e10) }
end

---The material's part of the options of modules/snow/snow.h.
---@param o table the world's options
---@return table
function material.read(o)
  local function chosen(name)
    if o[name] == nil then
      return PRESETS[o.preset][name] or COMMON[name]
    end
    return o[name]
  end
  local function within(name, least, most)
    return world.within(WHO, name, chosen(name), least, most)
  end
  -- A contact that stiffens much faster than it shrinks gains energy as it is packed.
  local stiffness = ends("stiffness", chosen "stiffness", 100)
  local is_near = math.max(unpack(stiffness)) <= 1000 * math.min(unpack(stiffness))
  errors.check(is_near, "%s: the two numbers of 'stiffness' must be within a factor of 1000", WHO)
  return {
    density = tensor.tensor(within("density", material.LIGHTEST, material.ICE)):item(), -- as stored
    stiffness = stiffness,
    strength = ends("strength", chosen "strength", 0),
    hardness = within("hardness", 1, 1e10),
    friction = friction_of(within("repose", REPOSE[1][1], REPOSE[#REPOSE][1])),
    box_friction = within("box_friction", 0, 10),
    solid_friction = within("solid_friction", 0, 10),
    sintering = within("sintering", 0, 1),
    adhesion = within("adhesion", 0, 1),
    bond_threshold = within("bond_threshold", 0, 1),
  }
end

return material
