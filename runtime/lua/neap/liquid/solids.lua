-- A liquid's solids, and the tank that they make with its box at each moment.

local errors = require "neap.errors"
local geometry = require "neap.native.geometry"
local native = require "neap.native.liquid"
local options = require "neap.options"
local shape = require "neap.shape"
local tree = require "neap.tree"

local solids = {}

local WHO = "neap.liquid"

---The solids at one moment.
---@class neap.LiquidPlacement
---@field tank neap.Tank
---@field fastest number the speed of any solid's surface
---@field now neap.PlacedShape? all of them together
---@field after neap.PlacedShape? the same a moment later, if they move

---@class neap.LiquidSolids
---@field names string[]
---@field moves boolean
---@field package shapes neap.Varying[]
---@field package liquid neap.Liquid
---@field package up integer
---@field package latest neap.LiquidPlacement?
local Solids = {}
Solids.__index = Solids

---@param gravity number[]
---@return integer axis against which it mostly pulls, with its sign; or 0
local function up_of(gravity)
  local up, strongest = 0, 0
  for axis, part in ipairs(gravity) do
    if math.abs(part) > strongest then
      up, strongest = part < 0 and axis or -axis, math.abs(part)
    end
  end
  return up
end

---@param liquid neap.Liquid
---@param given table
---@return neap.LiquidSolids
function solids.read(liquid, given)
  local self = { names = tree.keys(given), shapes = {}, moves = false, liquid = liquid, up = up_of(liquid.gravity) }
  for i, name in ipairs(self.names) do
    local is_name = type(name) == "string" and name ~= "shape" and name:find "^%a[%w_]*$"
    errors.check(is_name, "%s: 'solids' must name each solid, as in { rock = { shape = ... } }", WHO)
    local where = ("%s: solid '%s'"):format(WHO, name)
    errors.check(not shape.is_shape(given[name]), "%s must be { shape = ... }, but is a bare shape", where)
    local form = options.read(where, given[name], { shape = { required = true } }).shape
    self.shapes[i] = shape.varying(where, form, #liquid.domain.cells)
    self.moves = self.moves or type(form) == "function" or form.moves
  end
  return setmetatable(self, Solids)
end

---@alias neap.ActionAt fun(time: number): neap.Tensor

---@param self neap.LiquidSolids
---@param time number
---@param action_at neap.ActionAt
---@return neap.PlacedShape?
local function together(self, time, action_at)
  local parts = {}
  for i, place in ipairs(self.shapes) do
    parts[i] = place(time, action_at(time))
    errors.check(not shape.is_tracked(parts[i]), "world:step: a liquid has no gradient")
  end
  return parts[2] and geometry.combine(WHO, "union", parts) or parts[1]
end

local function is_same(a, b)
  return a == b or a and b and shape.equal(a, b)
end

---@param time number
---@param action_at neap.ActionAt
---@return neap.LiquidPlacement
function Solids:place(time, action_at)
  local liquid, latest = self.liquid, self.latest
  local now, interval = together(self, time, action_at), liquid.dt / 16
  local after = self.moves and together(self, time + interval, action_at) or nil
  after = not is_same(now, after) and after or nil
  if not (latest and is_same(latest.now, now) and is_same(latest.after, after)) then
    local tank, fastest = native.tank(liquid.domain, liquid.per_axis, self.up, now, after, interval)
    self.latest = { tank = tank, fastest = fastest, now = now, after = after }
  end
  return self.latest
end

---The entry `bodies` of a state, if there is any solid.
---@param time number
---@param action_at neap.ActionAt
---@return table<string, table<string, neap.Tensor>>?
function Solids:report(time, action_at)
  local entries, interval = {}, self.liquid.dt / 16
  for i, name in ipairs(self.names) do
    local now, after =
      self.shapes[i](time, action_at(time)), self.shapes[i](time + interval, action_at(time + interval))
    entries[name] = shape.motion(now, now, after, interval)
  end
  return next(entries) and entries or nil
end

return solids
