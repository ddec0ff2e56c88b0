-- `neap new scene|experiment`

local disk = require "neap.disk"
local errors = require "neap.errors"
local failure = require "neap.failure"
local host = require "neap.native.host"
local progress = require "neap.progress"
local system = require "neap.native.system"
local text = require "neap.text"

local function main(call)
  local kind = call.operands[1]
  local starter = host.sources()["neap/starters/" .. kind .. ".lua"]
  if not starter then
    failure.refuse("there is no starter '%s' %s", kind, errors.suggestion(kind, { "experiment", "scene" }))
  end
  local path = call.operands[2] or kind
  path = disk.extension(path) == ".lua" and path or path .. ".lua"
  if system.kind(path) then
    failure.refuse("%s exists already; name another file: neap new %s FILE", path, kind)
  end
  system.make_folder(disk.folder_of(path))
  disk.write(path, starter)
  print(path)
  progress.say("to run it whenever it is saved: neap %s --watch", text.shell_word(path))
end

---@type neap.Command
return {
  usage = "neap new scene|experiment [FILE]",
  summary = "writes a script to start from",
  operands = { "scene|experiment", "FILE" },
  least = 1,
  flags = {},
  main = main,
}
