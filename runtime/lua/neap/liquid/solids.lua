-- A liquid's solids, and the tank that they make with its box at each moment.

local native = require "neap.native.liquid"
local prescribed = require "neap.prescribed"
local shape = require "neap.shape"

local solids = {}

---The solids at one moment.
---@class neap.LiquidPlacement
---@field tank neap.Tank
---@field fastest number the speed of any solid's surface
---@field now neap.PlacedShape? all of them together
---@field after neap.PlacedShape? the same a moment later, if they move

---@class neap.LiquidSolids
---@field names string[]
---@field package list neap.PrescribedSolids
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
  local list = prescribed.read("neap.liquid", given, #liquid.domain.cells)
  return setmetatable({ names = list.names, list = list, liquid = liquid, up = up_of(liquid.gravity) }, Solids)
end

local function is_same(a, b)
  return a == b or a and b and shape.equal(a, b)
end

---@param time number
---@param action_at neap.ActionAt
---@return neap.LiquidPlacement
function Solids:place(time, action_at)
  local liquid, latest = self.liquid, self.latest
  local now, interval = self.list:union(time, action_at), liquid.dt / 16
  local after = self.list.moves and self.list:union(time + interval, action_at) or nil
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
  return self.list:report(time, action_at, self.liquid.dt / 16)
end

return solids
