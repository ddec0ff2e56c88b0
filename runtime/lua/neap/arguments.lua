-- The words of a command line: flags, `key=value` settings, and the rest.

local errors = require "neap.errors"
local failure = require "neap.failure"
local options = require "neap.options"
local params = require "neap.params"
local text = require "neap.text"
local tree = require "neap.tree"

local arguments = {}

---@class neap.Flag
---@field [1] string as typed, such as "--out"
---@field value string? what the help calls its value, if it takes one; "N" is a count
---@field help string
---@field required boolean?

---@class neap.Command
---@field usage string
---@field summary string
---@field flags neap.Flag[]
---@field operands string[] the names of the words that it needs
---@field least integer? how many of those it cannot do without; all, if absent
---@field settings boolean? whether it takes `key=value`
---@field main fun(call: neap.Call)

---@class neap.Call
---@field flags table<string, any> by name, without dashes
---@field operands string[]
---@field settings table<string, string>
---@field words string[] as they were typed

---@type neap.Flag
arguments.THREADS = { "--threads", value = "N", help = "how many threads to use" }

---@type neap.Flag
arguments.ALWAYS_RESUMES = { "--resume", help = "changes nothing: what is finished is always kept" }

---@type neap.Flag
local HELP = { "--help", help = "show this help" }

local function find_flag(command, name)
  local names = {}
  for i, flag in ipairs { HELP, unpack(command.flags) } do
    if flag[1] == name or name == "-h" and flag == HELP then
      return flag
    end
    names[i] = flag[1]
  end
  failure.refuse("unknown flag '%s' %s", name, errors.suggestion(name, names))
end

---A flag's value, checked.
---@param flag neap.Flag
---@param word string?
---@return any
function arguments.flag_value(flag, word)
  if not word or word == "" or word:find "^%-%-%a" then
    failure.refuse("%s needs a value: %s %s", flag[1], flag[1], flag.value)
  elseif flag.value == "N" and options.mismatch(tonumber(word), "count") then
    failure.refuse("%s must be a whole number of at least 1, but is '%s'", flag[1], word)
  end
  return flag.value == "N" and tonumber(word) or word
end

---Reads the flag at `words[i]`, and returns the place of its last word.
local function read_flag(command, call, words, i)
  local name, value = words[i]:match "^(%-%-[^=]+)=(.*)$"
  local flag = find_flag(command, name or words[i])
  local key = flag[1]:match "^%-+(.*)"
  if flag.value and call.flags[key] then
    failure.refuse("%s is given twice", flag[1])
  elseif value and not flag.value then
    failure.refuse("%s takes no value", flag[1])
  end
  call.flags[key] = not flag.value or arguments.flag_value(flag, value or words[i + 1])
  return flag.value and not value and i + 1 or i
end

local function check_complete(command, call)
  local missing = #call.operands < (command.least or math.huge) and command.operands[#call.operands + 1]
  for _, flag in ipairs(command.flags) do
    missing = missing or flag.required and not call.flags[flag[1]:sub(3)] and flag[1] .. " " .. flag.value
  end
  if missing then
    failure.refuse("%s is missing (usage: %s)", missing, command.usage)
  end
end

---@param command neap.Command
---@param words string[]
---@return neap.Call
function arguments.parse(command, words)
  local call, i = { flags = {}, operands = {}, settings = {}, words = words }, 1
  while words[i] do
    local key, value = words[i]:match "^([%a_][%w_-]*)=(.*)$"
    if words[i]:find "^%-." then
      i = read_flag(command, call, words, i)
    elseif #call.operands < #command.operands then
      call.operands[#call.operands + 1] = words[i]
    elseif not (key and command.settings) then
      local hint = command.settings and "; a parameter is given as key=value" or ""
      failure.refuse("unexpected argument '%s'%s (usage: %s)", words[i], hint, command.usage)
    elseif call.settings[key] then
      failure.refuse("the parameter '%s' is given twice", key)
    else
      call.settings[key] = value
    end
    i = i + 1
  end
  if not call.flags.help then
    check_complete(command, call)
  end
  return call
end

---The values that a call's settings stand for.
---@param call neap.Call
---@param declared table<string, neap.Param>
---@param method "parse"|"parse_list"
---@return table<string, any>
function arguments.values(call, declared, method)
  local values = {}
  for _, name in ipairs(tree.keys(call.settings)) do
    local param = declared[name] or failure.refuse("%s", params.unknown(declared, name))
    local value, fault = param[method](param, call.settings[name])
    if fault then
      failure.refuse("'%s' %s", name, fault)
    end
    values[name] = value
  end
  return values
end

---@param command neap.Command
---@return string
function arguments.flags_help(command)
  local rows = {}
  for i, flag in ipairs(command.flags) do
    rows[i] = { flag[1] .. (flag.value and " " .. flag.value or ""), flag.help }
  end
  return #rows > 0 and "\n\nflags:\n" .. text.columns(rows, "  ") or ""
end

---@param declared table<string, neap.Param>
---@return string
function arguments.params_help(declared)
  local rows = {}
  for i, name in ipairs(tree.keys(declared)) do
    local param, notes = declared[name], {}
    notes[#notes + 1] = param.help
    notes[#notes + 1] = param.choices and "one of " .. table.concat(param:choice_words(), ", ")
    local default = param.default == nil and "" or text.shell_word(params.format(param.default))
    rows[i] = { name .. "=" .. default, param.type, table.concat(notes, "; ") }
  end
  return "\n\nparameters:\n" .. text.columns(rows, "  ")
end

return arguments
