-- Stepping a scene by hand. States are values, so going back is only a matter of having kept them.

local errors = require "neap.errors"
local options = require "neap.options"
local params = require "neap.params"
local random = require "neap.native.random"
local record = require "neap.record"
local script = require "neap.script"
local seeding = require "neap.seeding"
local tensor = require "neap.native.tensor"
local text = require "neap.text"
local tree = require "neap.tree"

local stepper = {}

-- The frames kept to go back to, unless they would take more than this share of the memory.
local MAX_KEPT, MEMORY_SHARE = 1000, 1 / 8

---A scene that is stepped by hand. Assigning to its `state` or its `world` changes what the next step starts from.
---@class neap.Stepper
---@field state neap.State the present one
---@field world neap.World
---@field p table<string, any> the parameters
---@field frame integer that of `state`, counting from 1
---@field states neap.State[] the latest frames that are kept, ending in `state`
---@field package _take neap.Take
---@field package _key integer
---@field package _kept table<integer, { state: neap.State, action: neap.Tensor? }> by frame
---@field package _frame integer
---@field package _first integer the earliest frame that is kept
---@field package _room integer how many may be
---@field package _changed integer? the earliest frame that a run no longer agrees with
---@field package _has_run boolean? whether a run may still take up the changes
local Stepper = {}

local meta = { __name = "stepper" }

local function room_for(state)
  local bytes = 1
  for _, leaf in ipairs(select(2, tree.flatten(state))) do
    bytes = bytes + 4 * leaf:size()
  end
  return math.max(2, math.min(MAX_KEPT, math.floor(MEMORY_SHARE * tensor.memory().limit / bytes)))
end

local function keep(self, frame, state, action)
  self._first = (self._kept[frame - 1] or self._kept[frame]) and self._first or frame
  self._kept[frame], self._frame = { state = state, action = action }, frame
  while self._first <= frame - self._room and self._first ~= (self._has_run and self._changed) do
    self._kept[self._first], self._first = nil, self._first + 1
  end
end

local function mark_changed(self, frame)
  self._changed = math.min(self._changed or frame, frame)
end

local function new(take, room)
  local self = { _take = setmetatable(tree.merge(take), getmetatable(take)), _kept = {}, _first = 1, _room = room }
  self._key = random.aside(seeding.key)
  keep(self, 1, take.state)
  return setmetatable(self, meta)
end

---A scene at its first frame, to be stepped by hand. Left unchanged, it passes through the frames of a run.
---@param scene neap.Scene|string a scene, a bundled one's name, or a file
---@param overrides table<string, any>? parameters other than the defaults
---@return neap.Stepper
function stepper.new(scene, overrides)
  scene = type(scene) == "string" and script.load(scene) or scene
  errors.check(script.kind(scene) == "scene", "neap.stepper: needs a scene, but got %s", errors.describe(scene))
  ---@cast scene neap.Scene
  local take = record.take(scene, params.resolve("neap.stepper", scene.params, overrides))
  return new(take, room_for(take.state))
end

---Goes on, with the scene's actions. After an error or Ctrl-C it is at the last frame that it finished.
---@param count integer? 1, if absent
---@return neap.Stepper self
function Stepper:step(count)
  local who, take = options.expect_self("stepper:step", self, meta), self._take
  for _ = 1, options.expect(who, "the count", count or 1, "count") do
    local frame = self._frame + 1
    take.state = self.state
    seeding.restart(self._key, frame)
    local action = take:step(frame)
    mark_changed(self, frame)
    keep(self, frame, take.state, action)
  end
  return self
end

---Returns to an earlier frame, and forgets those after it.
---@param count integer? 1, if absent
---@return neap.Stepper self
function Stepper:back(count)
  local who = options.expect_self("stepper:back", self, meta)
  local frame = self._frame - options.expect(who, "the count", count or 1, "count")
  errors.check(
    frame >= self._first,
    "%s: this is frame %d, and the first that is kept is %d",
    who,
    self._frame,
    self._first
  )
  for later = frame + 1, self._frame do
    self._kept[later] = nil
  end
  self._frame = frame
  mark_changed(self, frame)
  return self
end

---Changes parameters, and builds the world again with them. The state stays.
---@param changes table<string, any>
---@return neap.Stepper self
function Stepper:set(changes)
  local who, take = options.expect_self("stepper:set", self, meta), self._take
  local values = tree.merge(take.p, options.expect(who, "the changes", changes, "table"))
  take.world, take.p = take.scene:world(params.resolve(who, take.scene.params, values))
  mark_changed(self, self._frame)
  return self
end

function meta:__index(name)
  if name == "state" then
    return self._kept[self._frame].state
  elseif name == "world" or name == "p" then
    return self._take[name]
  elseif name == "states" then
    local list = {}
    for frame = self._first, self._frame do
      list[#list + 1] = self._kept[frame].state
    end
    return list
  end
  return name == "frame" and self._frame or Stepper[name]
end

function meta:__newindex(name, value)
  if tostring(name):find "^_" then
    rawset(self, name, value)
    return
  end
  errors.check(name == "state" or name == "world", "a scene's '%s' cannot be assigned; use step, back or set", name)
  local is_apt = type(value) == "table" and (name == "state" or value.step)
  errors.check(is_apt, "'%s' must be a %s, but is %s", name, name, errors.describe(value))
  local holder = name == "state" and self._kept[self._frame] or self._take
  holder[name] = value
  mark_changed(self, self._frame)
end

function meta:__tostring()
  local time = type(self.state.time) == "number" and self.state.time or self._take:time(self._frame)
  return ("frame %d, t = %s s"):format(self._frame, text.rounded(time))
end

-- The rest is for a run, whose breakpoints and last prompt have a stepper at its latest frame.

---@param take neap.Take
---@param remembers boolean whether to keep frames to go back to
---@return neap.Stepper
function stepper.follow(take, remembers)
  local self = new(take, remembers and room_for(take.state) or 1)
  self._has_run = true
  return self
end

---Takes a frame of the run, unless it has been led elsewhere by hand.
---@param self neap.Stepper
---@param frame integer
---@param state neap.State
---@param action neap.Tensor?
function stepper.note(self, frame, state, action)
  if not self._changed then
    keep(self, frame, state, action or (self._kept[frame] or {}).action)
  end
end

---Hands the run what was done by hand: gives its take the world and parameters, and visits each frame that differs.
---@param self neap.Stepper
---@param take neap.Take
---@param visit fun(frame: integer, state: neap.State, action: neap.Tensor?)
function stepper.hand_over(self, take, visit)
  local first = self._changed
  if first then
    take.world, take.p, self._changed = self._take.world, self._take.p, nil
    for frame = first, self._frame do
      visit(frame, self._kept[frame].state, self._kept[frame].action)
    end
  end
end

---@param self neap.Stepper
function stepper.release(self)
  self._has_run = false
end

return stepper
