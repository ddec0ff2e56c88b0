-- A temporary folder in which tests run the program, as a user would.

local json = require "neap.json"
local support = require "support"
local system = require "neap.native.system"

local Workspace = {}
Workspace.__index = Workspace

-- For the top of a script: `signal_at(place)` raises the signal that $SIGNAL names, if $AT is that place.
Workspace.SIGNALS = [[
local ffi = require "ffi"
ffi.cdef "int raise(int);"
local function signal_at(place)
  if os.getenv "AT" == tostring(place) then ffi.C.raise(tonumber(os.getenv "SIGNAL")) end
end
]]

function Workspace.new(files)
  local self = setmetatable({ folder = support.folder() }, Workspace)
  for name, text in pairs(files or {}) do
    self:write(name, text)
  end
  return self
end

function Workspace:path(name)
  return self.folder .. "/" .. name
end

function Workspace:write(name, text)
  support.write(self:path(name), text)
end

function Workspace:read(name)
  return support.read(self:path(name))
end

function Workspace:json(name)
  return json.decode(self:read(name))
end

function Workspace:list(name)
  local names = system.list(self:path(name))
  table.sort(names)
  return names
end

-- Runs a line of shell that has `neap` on its path, and asserts its exit status. Gives its output and its errors.
function Workspace:run(line, expected_status)
  local prefix = ("cd %s && PATH=%s:$PATH && "):format(
    support.quote(self.folder),
    support.quote(support.program:match "(.*)/")
  )
  local status, output, errors = support.shell(prefix .. line .. "\nexit $?")
  assert(status == (expected_status or 0), ("%s: status %d\n%s%s"):format(line, status, output, errors))
  return output, errors
end

-- Asserts a failure with this text in its message, and returns the message.
function Workspace:fails(line, status, part)
  local _, errors = self:run(line, status)
  support.contains(errors, part)
  return errors
end

-- Asserts that the files of these names are the same in two folders.
function Workspace:same(first, second, names)
  for _, name in ipairs(names) do
    assert(self:read(first .. "/" .. name) == self:read(second .. "/" .. name), ("%s/%s differs"):format(second, name))
  end
end

return Workspace
