-- Writing a compressed dataset. Its size is not known ahead, and an HDF5 file that grows does not survive a kill. So
-- sequences go to segments in the folder FILE.segments, which are merged at the end, without compressing them again.
--
-- A segment is a dataset of the full shape that holds the frames from the count in its name up to its `frames_done`.
-- It gets that name once it is closed and synced, and starts at the start of a sequence.

local disk = require "neap.disk"
local errors = require "neap.errors"
local host = require "neap.native.host"
local layouts = require "neap.layout"
local system = require "neap.native.system"
local text = require "neap.text"
local tree = require "neap.tree"

local segments = {}

-- A segment ends with the first sequence after this long, or after this share of the time so far.
local LEAST_SECONDS, SHARE = 0.1, 0.02

---@class neap.SegmentWriter
---@field frames_done integer
---@field package path string
---@field package due number
---@field package layout neap.Layout
---@field package folder string
---@field package starts integer[] of the segments that are whole
---@field package sealed integer how many frames those hold
---@field package is_vacant boolean? whether the path may take an unfinished dataset
---@field package start integer of the open one
---@field package output neap.OpenDataset?
---@field package bytes number in the whole ones
---@field package began number
local Writer = {}
Writer.__index = Writer

local function segment_path(self, start)
  return ("%s/%d.h5"):format(self.folder, start)
end

local function clear(folder)
  for _, name in ipairs(system.list(folder)) do
    if name:find "^%d+%.h5$" or name == "open.h5" or name == "merged.h5" then
      os.remove(folder .. "/" .. name)
    end
  end
end

local function add(self, start)
  self.starts[#self.starts + 1], self.bytes = start, self.bytes + select(2, system.kind(segment_path(self, start)))
end

local function seal(self)
  local output = self.output
  self.output = nil
  if output and self.frames_done > self.start then
    output.file:set_attribute("/", "frames_done", self.frames_done)
    output:close()
    system.commit(self.folder .. "/open.h5", segment_path(self, self.start))
    add(self, self.start)
    self.sealed = self.frames_done
  elseif output then
    output:close()
  end
end

---The rest of the segments, and then the merged file, have to fit.
local function check_space(self)
  local whole = self.bytes * self.layout.sequences * self.layout.frames / self.sealed
  local needed, free = 2 * whole - self.bytes, system.free_space(self.folder)
  if needed > free then
    local message = "%s: will take about %s, and twice that while it is merged, but the disk has %s free"
    errors.raise(message, self.path, text.bytes(whole), text.bytes(free))
  end
end

---@param name string
---@param sequence integer
---@param first integer
---@param values neap.Tensor|neap.Field
function Writer:write(name, sequence, first, values)
  if not self.output then
    local bare = tree.merge(self.layout)
    bare.time, bare.params = nil, nil
    layouts.create(self.folder .. "/open.h5", bare)
    self.output, self.start = layouts.open(self.folder .. "/open.h5", "update", bare), self.sealed
    self.due = host.clock() + math.max(LEAST_SECONDS, SHARE * (host.clock() - self.began))
  end
  local frames = self.output.arrays[name] or errors.raise("%s: the first frame had no '%s'", self.path, name)
  frames:write(sequence, first, layouts.frame_of(values))
end

---@param frames_done integer
function Writer:advance(frames_done)
  self.frames_done = frames_done
  if frames_done % self.layout.frames == 0 and host.clock() >= self.due then
    seal(self)
    check_space(self)
  end
end

---Takes up the chain of segments that an earlier writer left, to its last whole sequence. Returns what broke it.
local function follow_chain(self)
  while true do
    local found = layouts.inspect(segment_path(self, self.sealed))
    local problem, done = found and layouts.difference(found, self.layout), found and found.attributes.frames_done
    if not done or problem or done - done % self.layout.frames <= self.sealed then
      return problem
    end
    add(self, self.sealed)
    self.sealed = done - done % self.layout.frames
  end
end

---Returns whether the dataset is finished already.
local function take_over(self)
  local problem = follow_chain(self)
  errors.check(not problem, "%s: cannot be resumed, since %s", self.path, problem)
  if self.sealed == 0 then
    local earlier, done = layouts.earlier(self.path, self.layout)
    if earlier and done == self.layout.sequences * self.layout.frames then
      system.commit(earlier, self.path)
      return true
    elseif earlier then
      system.commit(earlier, segment_path(self, 0))
      follow_chain(self)
    end
  end
  self.frames_done = self.sealed
  return false
end

local function merge(self, target)
  local layout, names, merged = self.layout, tree.keys(self.layout.arrays), self.folder .. "/merged.h5"
  layouts.create(merged, layout)
  local output = layouts.open(merged, "update", layout)
  for i, start in ipairs(self.starts) do
    local segment = layouts.open(segment_path(self, start), "read", layout)
    for frame = start, (self.starts[i + 1] or self.sealed) - 1 do
      for _, name in ipairs(names) do
        output.arrays[name]:copy(segment.arrays[name], math.floor(frame / layout.frames) + 1, frame % layout.frames + 1)
      end
    end
    segment:close()
  end
  output.file:set_attribute("/", "frames_done", self.sealed)
  output:close()
  system.commit(merged, target)
  clear(self.folder)
end

local function produce(self, fill)
  if self.layout.resume and take_over(self) then
    return clear(self.folder)
  elseif self.sealed == 0 then
    clear(self.folder)
    layouts.check_space(self.path, self.layout)
  end
  self.is_vacant = layouts.is_vacant(self.path)
  fill(self)
  seal(self)
  merge(self, self.path)
  if layouts.inspect(self.path .. ".partial") and system.lock(self.path .. ".partial") then
    os.remove(self.path .. ".partial")
  end
end

---After a failure the frames so far become a dataset. Ctrl-C does not wait for that.
local function salvage(self)
  pcall(seal, self)
  if self.is_vacant ~= nil and self.sealed > 0 and not host.interrupted() then
    pcall(merge, self, self.is_vacant and self.path or self.path .. ".partial")
  end
  os.remove(self.folder .. "/open.h5")
  os.remove(self.folder .. "/merged.h5")
end

---As writer.write.
---@param path string
---@param layout neap.Layout
---@param fill fun(writer: neap.Writer)
function segments.write(path, layout, fill)
  local self = { path = path, layout = layout, folder = path .. ".segments", starts = {}, began = host.clock() }
  self.due, self.frames_done, self.sealed, self.bytes = 0, 0, 0, 0
  disk.write_in_pieces(path, self.folder, function()
    produce(setmetatable(self, Writer), fill)
  end, function()
    salvage(self)
  end)
end

return segments
