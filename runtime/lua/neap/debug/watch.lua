-- --watch: runs a script in a child process, and again whenever its file is saved. A run that is still going is
-- killed, whatever it is doing.

local disk = require "neap.disk"
local host = require "neap.native.host"
local progress = require "neap.progress"
local system = require "neap.native.system"

local watch = {}

local POLL_SECONDS = 0.1

---Nil while an editor has the file away.
local function version_of(path)
  local kind, bytes, modified = system.kind(path)
  local ok, contents = pcall(disk.read, path, 64e6)
  return kind == "file" and bytes > 0 and ok and ("%.17g %s"):format(modified, contents) or nil
end

---The paths under a folder, each before the folder that holds it. Links are not followed.
local function contents_of(folder, list)
  for _, name in ipairs(system.list(folder)) do
    local path = folder .. "/" .. name
    if system.kind(path) == "folder" and system.real_path(path) == system.real_path(folder) .. "/" .. name then
      contents_of(path, list)
    end
    list[#list + 1] = path
  end
  return list
end

---Waits until the file has been saved and has settled, or for Ctrl-C. Returns what the child left in the folder.
local function supervise(child, path, version, folder)
  local made, previous = nil, version
  local function reap(kills)
    if not made and host.reap(child, kills) then
      made = system.kind(folder .. "/params.json") and contents_of(folder, {}) or {}
      return true
    end
  end
  repeat
    host.sleep(POLL_SECONDS)
    if not host.interrupted() and reap(false) then
      progress.say("watching %s; Ctrl-C stops", path)
    end
    local now = version_of(path)
    local is_saved = now and now ~= version and now == previous
    previous = now
  until is_saved or host.interrupted()
  reap(true)
  return made or {}
end

---Returns only in a child, which is to run the script into the folder. Each run there replaces what the last one made.
---@param path string
---@param folder string new or empty
function watch.fork(path, folder)
  host.defer_interrupts(true)
  while not host.interrupted() do
    local version, child = version_of(path), host.fork()
    if not child then
      host.defer_interrupts(false)
      return
    end
    local made = supervise(child, path, version, folder)
    if not host.interrupted() then
      for _, file in ipairs(made) do
        os.remove(file)
      end
      progress.say("\n%s was saved at %s", path, os.date "%H:%M:%S")
    end
  end
  error("interrupted", 0)
end

return watch
