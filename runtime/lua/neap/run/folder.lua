-- Run folders: choosing and claiming one, and its params.json.

local disk = require "neap.disk"
local errors = require "neap.errors"
local failure = require "neap.failure"
local host = require "neap.native.host"
local json = require "neap.json"
local params = require "neap.params"
local system = require "neap.native.system"
local tree = require "neap.tree"

local folder = {}

local MAX_JSON_BYTES = 64e6

---A JSON object from a file of a run folder, or nil if there is no such file.
---@param path string
---@return table?
function folder.read_json(path)
  if not system.kind(path) then
    return nil
  end
  local value = json.decode(disk.read(path, MAX_JSON_BYTES), path)
  return errors.check(type(value) == "table" and value, "%s: must hold a JSON object", path)
end

local function describes_run(about)
  local requested = type(about) == "table" and (about.requested or {})
  local is_sound = type(requested) == "table"
  for _, boxed in pairs(is_sound and requested or {}) do
    is_sound = is_sound and type(boxed) == "table"
  end
  return is_sound
end

---The contents of a folder's params.json, if it has one.
---@param path string
---@return table?
function folder.read_params(path)
  local stored = folder.read_json(path .. "/params.json")
  if stored then
    disk.check_version(path .. "/params.json", stored.format_version)
    errors.check(describes_run(stored.run), "%s/params.json: not the parameters of a run", path)
  end
  return stored
end

---@param path string
---@param script neap.Script
---@param requested table<string, any> the values that the run began with
---@param chosen table<string, any> those that the script then set
function folder.write_params(path, script, requested, chosen)
  local function storable(value)
    return value == nil and json.null or params.storable(value)
  end
  local about = { script = script.source.name, threads = host.threads(), requested = next(chosen) and {} }
  local stored = { format_version = disk.FORMAT_VERSION, version = host.version, run = about }
  for name in pairs(script.params) do
    stored[name] = storable(requested[name])
  end
  for name, value in pairs(chosen) do
    -- As a list, so that a parameter that was not given is told from one that the script did not set.
    about.requested[name], stored[name] = { params.storable(requested[name]) }, storable(value)
  end
  disk.write(path .. "/params.json", json.pretty(stored, "params"))
end

local function shown(value)
  return value == nil and "no value" or params.format(value)
end

---The values that a run began with. Refuses given ones that are neither those nor what the script chose.
---@param path string
---@param script neap.Script
---@param stored table
---@param given table<string, any>
---@return table<string, any>
function folder.resumed_params(path, script, stored, given)
  if stored.run.script ~= script.source.name then
    failure.refuse("%s holds a run of '%s', not of '%s'", path, tostring(stored.run.script), script.source.name)
  end
  local values = {}
  for _, name in ipairs(tree.keys(script.params)) do
    local value = script.params[name]:restored(((stored.run.requested or {})[name] or { stored[name] })[1])
    if given[name] ~= nil and shown(given[name]) ~= shown(value) and shown(given[name]) ~= shown(stored[name]) then
      failure.refuse("cannot resume %s with %s=%s: it was run with %s", path, name, shown(given[name]), shown(value))
    end
    values[name] = value
  end
  return values
end

---The script's latest folder under runs/, if it has one.
---@param name string
---@return string?
function folder.latest(name)
  local latest, latest_order = nil, ""
  for _, entry in ipairs(system.kind "runs" == "folder" and system.list "runs" or {}) do
    local stamp, copy = entry:sub(#name + 1):match "^%-(%d%d%d%d%d%d%d%d%-%d%d%d%d%d%d)%-?(%d*)$"
    local order = stamp and entry:sub(1, #name) == name and ("%s%9s"):format(stamp, copy) or ""
    if order > latest_order then
      latest, latest_order = "runs/" .. entry, order
    end
  end
  return latest
end

---Makes a folder under runs/ that no other run has.
---@param name string
---@return string
function folder.make_new(name)
  local stem = ("runs/%s-%s"):format(name, os.date "%Y%m%d-%H%M%S")
  local path, copy = stem, 1
  while not system.make_folder(path) do
    copy = copy + 1
    path = ("%s-%d"):format(stem, copy)
  end
  return path
end

---Takes a folder for this process. It must be new or empty, unless its run is to be resumed.
---@param path string
---@param resume boolean
---@return neap.Lock
function folder.claim(path, resume)
  if (system.kind(path) or "folder") ~= "folder" then
    failure.refuse("%s is a file, but --out names the run's folder", path)
  end
  system.make_folder(path)
  local lock = assert(system.lock(path) or failure.refuse("%s is in use by another run", path))
  local is_run, is_empty = system.kind(path .. "/params.json"), true
  for _, name in ipairs(system.list(path)) do
    is_empty = is_empty and disk.is_temporary(name)
  end
  if not is_empty and not (resume and is_run) then
    lock:release()
    local advice = is_run and "already holds a run; add --resume to go on with it, or" or "is not empty;"
    failure.refuse("%s %s choose another --out", path, advice)
  end
  disk.remove_temporaries(path)
  disk.remove_temporaries(path .. "/checkpoints")
  return lock
end

---Removes what only resuming needs.
---@param path string
function folder.remove_checkpoints(path)
  local checkpoints = path .. "/checkpoints"
  for _, name in ipairs(system.kind(checkpoints) == "folder" and system.list(checkpoints) or {}) do
    if name:find "^%d+%.h5$" or name:find "^%d+%.rows$" or name == "remembered.json" then
      os.remove(checkpoints .. "/" .. name)
    end
  end
  os.remove(checkpoints)
end

---Takes back the start of a run that failed before it made anything, so that the mended command can use the folder.
---@param path string
---@param remove boolean whether the run made the folder itself
function folder.abandon_if_bare(path, remove)
  os.remove(path .. "/checkpoints")
  if #system.list(path) == 1 then
    os.remove(path .. "/params.json")
    if remove then
      os.remove(path)
    end
  end
end

return folder
