-- `run:steps`: a counted loop that saves checkpoints, and goes on from the last.
--
-- A resumed script runs again from the top, and meets its loops in the same order. The nth loop's checkpoint is
-- checkpoints/n.h5, replaced whole each time.

local errors = require "neap.errors"
local files = require "neap.files"
local host = require "neap.native.host"
local json = require "neap.json"
local probe = require "neap.debug.probe"
local progress = require "neap.progress"
local running = require "neap.debug.running"
local seeding = require "neap.seeding"
local snapshot = require "neap.run.snapshot"
local system = require "neap.native.system"

local loop = {}

-- Checkpoints are this far apart, or further if they would take more than their share of the time.
local CHECKPOINT_SECONDS, CHECKPOINT_SHARE = 2, 0.01

---@class neap.LoopSetting
---@field stem string the path of its files, without extension
---@field count integer
---@field objects any
---@field name string?
---@field label string for the line of progress
---@field metrics neap.Metrics
---@field before_saving function? makes whatever else the steps wrote durable

---@class neap.Loop: neap.LoopSetting
---@field open boolean
---@field package done integer
---@field package saved integer
---@field package key integer
---@field package originals table
---@field package due number
---@field package meter neap.Progress
---@field package leave_section function
---@field package was_deferred boolean
local Loop = {}
Loop.__index = Loop

local function schedule(self, cost)
  local setting = os.getenv "NEAP_CHECKPOINT_SECONDS"
  local seconds = setting
    and errors.check(tonumber(setting), "NEAP_CHECKPOINT_SECONDS must be a number, but is '%s'", setting)
  self.due = host.clock() + (seconds or math.max(CHECKPOINT_SECONDS, cost / CHECKPOINT_SHARE))
end

local function save(self)
  local started = host.clock()
  local outline, tensors = snapshot.take(self.objects, self.originals)
  local attributes = { done = self.done, steps = self.count, name = self.name, outline = json.encode(outline) }
  attributes.journal_bytes = self.metrics:sync_loop()
  if self.before_saving then
    self.before_saving()
  end
  files.save(self.stem .. ".h5", tensors, attributes)
  self.saved = self.done
  schedule(self, host.clock() - started)
end

---Returns the length of the journal.
local function restore(self)
  local path = self.stem .. ".h5"
  if not system.kind(path) then
    return 0
  end
  local tensors, saved = files.load(path)
  errors.check(saved.outline and saved.done and saved.journal_bytes, "%s: not a checkpoint", path)
  if saved.steps ~= self.count or saved.name ~= self.name then
    local format = "run:steps: cannot resume, since %s is of a loop '%s' of %s steps, and this is '%s' of %d"
    errors.raise(format, path, saved.name or "", saved.steps, self.name or "", self.count)
  end
  snapshot.restore(self.objects, json.decode(saved.outline, path), tensors, path)
  self.done, self.saved = saved.done, saved.done
  if self.done < self.count then
    progress.say("%s: resuming after step %d of %d", self.label, self.done, self.count)
  end
  return saved.journal_bytes
end

---@param setting neap.LoopSetting
---@return neap.Loop
function loop.enter(setting)
  local self = setmetatable(setting, Loop) --[[@as neap.Loop]]
  self.key, self.done, self.saved, self.open = seeding.key(), 0, 0, true
  self.originals = snapshot.originals(self.objects)
  self.metrics:enter_loop(self.name, self.stem .. ".rows", restore(self))
  self.meter = progress.new(self.label, self.count, self.done)
  function self.meter.note()
    return self.metrics:summary()
  end
  schedule(self, 0)
  self.leave_section = probe.enter(self.label)
  -- Whoever asked for a prompt wants it at once, in the step that is stuck.
  self.was_deferred = host.defer_interrupts(not running.is_interactive)
  return self
end

---Ends the loop, which a `break` may have left open. That needs no checkpoint: a resumed run repeats the steps since
---the last one, and breaks again.
function Loop:leave()
  if self.open then
    self.open = false
    self.leave_section()
    self.metrics:leave_loop()
    progress.break_line()
    host.defer_interrupts(self.was_deferred)
  end
end

---Goes on after another step than the present one, which is saved as soon as it is whole.
---@param done integer
function Loop:move(done)
  self.done, self.saved, self.due = done, 0, 0
end

---The next step, now that the one before is whole.
---@return integer?
function Loop:next()
  errors.check(self.open, "run:steps: loops cannot nest; use run:progress for the inner one")
  local interrupted = host.interrupted()
  if self.done > self.saved and (interrupted or self.done == self.count or host.clock() >= self.due) then
    probe.call("checkpoint", save, self)
  end
  if interrupted then
    self:leave()
    error("interrupted", 0)
  end
  seeding.restart(self.key, self.done + 1)
  if self.done == self.count then
    self.meter:finish()
    return self:leave()
  end
  self.meter:update(self.done)
  self.done = self.done + 1
  return self.done
end

return loop
