-- Progress on standard error: one line that is redrawn on a terminal, and a line now and then in a log.

local host = require "neap.native.host"
local system = require "neap.native.system"
local text = require "neap.text"

local progress = {}

local REDRAW_SECONDS, LOG_SECONDS, BAR_WIDTH = 0.1, 10, 20

-- Whether the terminal's last line is an unfinished one of ours.
local line_is_open = false

---@class neap.Progress
---@field label string
---@field total integer
---@field note (fun(): string)? gives what to show after the count
---@field package first integer
---@field package started number
---@field package due number
---@field package width integer?
---@field package shown boolean
local Progress = {}
Progress.__index = Progress

---Ends the line of progress, if there is one, so that other text starts on its own.
function progress.break_line()
  if line_is_open then
    io.stderr:write "\n"
    line_is_open = false
  end
end

---Writes a line to standard error.
---@param format string
---@param ... any
function progress.say(format, ...)
  progress.break_line()
  io.stdout:flush()
  io.stderr:write(format:format(...) .. "\n")
end

---@param label string
---@param total integer
---@param done integer? what was done before the clock started
---@return neap.Progress
function progress.new(label, total, done)
  local now, width = host.clock(), system.terminal_width(2)
  local self = { label = label, total = total, first = done or 0, started = now, width = width, shown = false }
  self.due = now + (width and 3 * REDRAW_SECONDS or LOG_SECONDS / 5)
  return setmetatable(self, Progress)
end

local function show(self, done, timing)
  local note = self.note and self.note() or ""
  local status = ("%s/%s  %s%s"):format(
    text.exact(done),
    text.exact(self.total),
    timing,
    note ~= "" and "  " .. note or ""
  )
  if self.width then
    local filled = math.floor(BAR_WIDTH * done / self.total)
    local line = ("%s [%s%s] %s"):format(self.label, ("="):rep(filled), (" "):rep(BAR_WIDTH - filled), status)
    io.stderr:write("\r" .. line:sub(1, self.width - 1) .. "\27[K")
    line_is_open = true
  else
    progress.say("%s: %s", self.label, status)
  end
  self.shown = true
end

---Cheap enough to call at every step.
---@param done integer
function Progress:update(done)
  local now = host.clock()
  if now >= self.due and done > self.first and done < self.total then
    self.due = now + (self.width and REDRAW_SECONDS or LOG_SECONDS)
    show(self, done, text.duration((now - self.started) / (done - self.first) * (self.total - done)) .. " left")
  end
end

---Shows the time taken, unless the work was too quick to have been shown at all.
function Progress:finish()
  if self.shown then
    show(self, self.total, "in " .. text.duration(host.clock() - self.started))
    progress.break_line()
  end
end

---Counts from 1, showing progress: `for i in progress.range(n, "label") do`.
---@param count integer
---@param label string
---@return fun(): integer?
function progress.range(count, label)
  local meter, done = progress.new(label, count), 0
  return function()
    if done >= count then
      return meter:finish()
    end
    meter:update(done)
    done = done + 1
    return done
  end
end

return progress
