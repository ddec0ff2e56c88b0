-- Scripts: finding and loading them, and the scenes and experiments that they return.

local disk = require "neap.disk"
local errors = require "neap.errors"
local host = require "neap.native.host"
local options = require "neap.options"
local params = require "neap.params"
local random = require "neap.native.random"
local seeding = require "neap.seeding"
local system = require "neap.native.system"
local text = require "neap.text"
local tree = require "neap.tree"

local script = {}

local MAX_BYTES = 64e6

---@class neap.Source
---@field name string the file's, without folder or extension
---@field path string
---@field text string

---@class neap.Script
---@field kind "scene"|"experiment"
---@field params table<string, neap.Param>
---@field source neap.Source? if a file returned it

---@class neap.Experiment: neap.Script
---@field run fun(p: table, run: neap.Run): table?
local Experiment = { __name = "experiment", kind = "experiment" }
Experiment.__index = Experiment

---What `neap.scene` returns.
---@class neap.Scene: neap.Script
---@field make_world fun(p: table): neap.World
---@field action (fun(p: table, t: number, state: neap.State): any)?
---@field measure (fun(state: neap.State): table?)?
---@field render table the options of its movie
local Scene = { __name = "scene", kind = "scene" }
Scene.__index = Scene

local SEED = params.param { 1, type = "integer", help = "seeds all random numbers" }
local FRAMES = params.param { 100, type = "integer", min = 1, max = 1e7, help = "how many, counting the initial one" }

---Something that `neap SCRIPT` simulates and `neap dataset` records.
---@param definition { params: table?, world: function, action: function?, measure: function?, render: table? }
---@return neap.Scene
function script.scene(definition)
  local given = options.read("neap.scene", definition, {
    params = { "table", default = {} },
    world = { "function", required = true },
    action = { "function" },
    measure = { "function" },
    render = { "table", default = {} },
  })
  local declared = params.declare_all("neap.scene", given.params, { seed = SEED, frames = FRAMES })
  local scene = { params = declared, make_world = given.world, action = given.action, measure = given.measure }
  scene.render = given.render
  return setmetatable(scene, Scene)
end

---The scene's world, and its parameters. The world is built under the scene's seed, as in a run, but the caller's
---random numbers do not start over.
---@param overrides table<string, any>? parameters other than the defaults
---@return neap.World
---@return table<string, any> p
function Scene:world(overrides)
  local p, key = params.resolve("scene:world", self.params, overrides), seeding.key()
  random.seed(p.seed)
  local world = errors.call(self.make_world, p)
  random.seed(key)
  return world, p
end

---Something that `neap SCRIPT` runs in a folder of its own.
---@param definition { params: table?, run: fun(p: table, run: neap.Run): table? }
---@return neap.Experiment
function script.experiment(definition)
  local spec = { params = { "table", default = {} }, run = { "function", required = true } }
  local given = options.read("neap.experiment", definition, spec)
  local declared = params.declare_all("neap.experiment", given.params, { seed = SEED })
  return setmetatable({ params = declared, run = given.run }, Experiment)
end

---@param value any
---@return "scene"|"experiment"|nil
function script.kind(value)
  local meta = getmetatable(value)
  return (meta == Scene or meta == Experiment) and meta.kind or nil
end

local function name_of(path)
  return (path:match "[^/]*$":gsub("%.lua$", ""))
end

---The bundled scenes and experiments, by name.
---@return table<string, neap.Source>
function script.bundled()
  local sources = {}
  for path, contents in pairs(host.bundled) do
    sources[name_of(path)] = path:find "%.lua$" and { name = name_of(path), path = path, text = contents } or nil
  end
  return sources
end

local function utf8_character(code)
  local tail, room = "", 0x80
  while code >= room do
    tail, code, room = string.char(0x80 + code % 64) .. tail, math.floor(code / 64), tail == "" and 32 or room / 2
  end
  return string.char(tail == "" and code or 256 - 2 * room + code) .. tail
end

---UTF-8 text with no mark of its encoding, from a file as any editor saves it.
local function decode(bytes)
  local low = bytes:find "^\255\254" and 1 or bytes:find "^\254\255" and 2
  if low then
    local surrogate = 0
    bytes = bytes:gsub("..", function(pair)
      local unit = pair:byte(low) + 256 * pair:byte(3 - low)
      if unit >= 0xD800 and unit < 0xDC00 then
        surrogate = unit - 0xD800
        return ""
      end
      return utf8_character(unit >= 0xDC00 and unit < 0xE000 and 0x10000 + surrogate * 1024 + unit - 0xDC00 or unit)
    end)
  end
  return (text.unmarked(bytes):gsub("\r\n?", "\n"):gsub("\26$", ""))
end

---Why a name is no script's.
local function absence(name, commands)
  if system.kind(name) == "folder" and name:find "/" then
    return ("%s: is a folder, not a script"):format(name)
  elseif system.kind(name .. ".lua") == "file" then
    return ("%s: no such file (did you mean '%s.lua'?)"):format(name, name)
  elseif name:find "[./]" and not script.bundled()[name_of(name)] then
    return ("%s: no such file"):format(name)
  end
  local known = tree.keys(script.bundled())
  for _, command in ipairs(commands or {}) do
    known[#known + 1] = command
  end
  local nouns = commands and "command, script or file" or "script or file"
  return ("there is no %s '%s' %s"):format(nouns, name, errors.suggestion(name_of(name), known))
end

---A bundled script by its bare name, or else a file.
---@param name string
---@param fail fun(format: string, ...: any) raises, if there is neither
---@param commands string[]? other words that may have been meant
---@return neap.Source
function script.find(name, fail, commands)
  local bundled = script.bundled()[name]
  if not bundled and (system.kind(name) or "folder") == "folder" then
    fail("%s", absence(name, commands))
  end
  return bundled or { name = name_of(name), path = name, text = decode(disk.read(name, MAX_BYTES)) }
end

---The first line of the comment that a script opens with, or "".
---@param source neap.Source
---@return string
function script.summary(source)
  return source.text:gsub("^#[^\n]*", ""):match "^%s*%-%-+%[?%[?%s*([^\n]*)" or ""
end

---Runs a script, and returns its value.
---@param source neap.Source
---@param ... string
---@return any
function script.evaluate(source, ...)
  errors.check(not source.text:find "^\27", "%s: is compiled bytecode; only Lua source is run", source.path)
  errors.check(not source.text:sub(1, 200):find "%z", "%s: is not a Lua script", source.path)
  local chunk, problem = load(source.text, "@" .. source.path, "t")
  if not chunk then
    local has_odd_space = source.text:find "\194\160"
    error(problem .. (has_odd_space and " (the file has no-break spaces, which Lua takes for letters)" or ""), 0)
  end
  local value = errors.call(chunk, ...)
  if script.kind(value) then
    value.source = source
  end
  return value
end

---The value that a Lua file, or a bundled script, returns.
---@param name string
---@return any
function script.load(name)
  return script.evaluate(script.find(options.expect("script.load", "the name", name, "string"), errors.raise))
end

return script
