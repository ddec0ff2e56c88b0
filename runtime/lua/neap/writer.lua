-- Writing a dataset. Its whole layout goes to the disk first; then frames fill it in, and the attribute `frames_done`
-- follows them. Nothing else in the file changes, so a writer that is killed leaves it readable.

local disk = require "neap.disk"
local errors = require "neap.errors"
local host = require "neap.native.host"
local layouts = require "neap.layout"
local system = require "neap.native.system"

local writer = {}

local PUBLISH_SECONDS = 0.05

---@class neap.Writer
---@field frames_done integer counted through the sequences in order
---@field write_sets fun(self: neap.Writer, sequence: integer, frame: integer, sets: table) if the layout has any
---@field package path string
---@field package partial string? the file's name until it replaces `path`
---@field package output neap.OpenDataset?
---@field package lock neap.Lock?
---@field package due number
local Writer = {}
Writer.__index = Writer

local function claim(self, path)
  self.lock = errors.check(system.lock(path), "%s: another process is writing it", self.path)
end

---Claims the file that an earlier writer left, if there is one.
local function take_over(self, layout)
  local earlier, frames_done = layouts.earlier(self.path, layout)
  if earlier then
    claim(self, earlier)
    self.partial, self.frames_done = earlier ~= self.path and earlier or nil, frames_done
  end
  return earlier
end

local function create(self, layout)
  local partial, vacant = self.path .. ".partial", layouts.is_vacant(self.path)
  disk.open(partial, "ab"):close()
  claim(self, partial)
  self.partial = partial
  -- What a killed writer left there must not count against the free space.
  disk.open(partial, "wb"):close()
  layouts.check_space(self.path, layout)
  layouts.create(partial, layout)
  if layout.live and vacant then
    system.commit(partial, self.path)
    self.partial = nil
  end
end

---Stores one frame, or a block of them along a first axis.
---@param name string
---@param sequence integer
---@param first integer
---@param values neap.Tensor|neap.Field
function Writer:write(name, sequence, first, values)
  local frames = self.output.arrays[name] or errors.raise("%s: the first frame had no '%s'", self.path, name)
  frames:write(sequence, first, layouts.frame_of(values))
end

local function publish(self)
  self.output.file:set_attribute("/", "frames_done", self.frames_done)
  self.output.file:flush()
  self.due = host.clock() + PUBLISH_SECONDS
end

---Declares this many frames whole. Cheap enough to call for each.
---@param frames_done integer
function Writer:advance(frames_done)
  self.frames_done = frames_done
  if host.clock() >= self.due then
    publish(self)
  end
end

---Waits until the frames so far are on the disk, and after them their count.
function Writer:sync()
  system.sync(self.partial or self.path)
  publish(self)
  system.sync(self.partial or self.path)
end

local function close(self)
  local output = self.output
  self.output = nil
  if output then
    output:close()
  end
end

local function produce(self, layout, fill)
  if not (layout.resume and take_over(self, layout)) then
    create(self, layout)
  end
  self.output = layouts.open(self.partial or self.path, "update", layout)
  fill(self)
  self.frames_done = layout.sequences * layout.frames
  self:sync()
  close(self)
  system.commit(self.partial or self.path, self.path)
end

---Makes a dataset, whose frames `fill` writes. A finished file at the path is replaced only once that has succeeded.
---@param path string
---@param layout neap.Layout
---@param fill fun(writer: neap.Writer)
function writer.write(path, layout, fill)
  if layout.sets then
    return require("neap.data.ragged").write(path, layout, fill)
  elseif layout.compress then
    return require("neap.segments").write(path, layout, fill)
  end
  disk.prepare_target(path)
  local self = setmetatable({ path = path, frames_done = 0, due = 0 }, Writer)
  local ok, problem = pcall(produce, self, layout, fill)
  if not ok then
    local is_worth_keeping = layout.live and self.frames_done > 0
    if is_worth_keeping then
      pcall(publish, self)
    elseif self.output or self.partial then
      os.remove(self.partial or path)
    end
    pcall(close, self)
  end
  if self.lock then
    self.lock:release()
  end
  if not ok then
    error(problem, 0)
  end
end

return writer
