-- The reference as plain text.

local errors = require "neap.errors"
local parse = require "neap.reference.parse"
local reference = require "neap.reference"
local tree = require "neap.tree"
local types = require "neap.reference.types"

local help = {}

local WIDTH, LONGEST_ALIGNED = 100, 24

local OVERVIEW = [[
Type Lua. The library is `neap`, an expression is printed, and a closing `;` keeps it quiet.

  help(x)   describes a function, a table or an object: help(neap), help(neap.fluid), help "tensor"
  show(x)   draws a field, a state, a tensor, or a list of them
  plot(y)   draws curves
  Tab       completes names, option keys and their choices
  Ctrl-C    stops what is running, and keeps the variables

At a breakpoint, and after an error under -i:

  locals            the frame's variables
  where, up, down   the calls that led here, and a move among them
  list              the source around the frame's line
  continue, finish  go on; finish passes all further breakpoints
  quit              stops the script

In a scene, with `world`, `p`, `state`, `frame` and `states`:

  step N, back N    moves by N frames, or by one
  set { key = v }   changes parameters, and builds the world again]]

local function wrap(words, indent, used)
  local lines, line, room = {}, nil, WIDTH - (used or #indent)
  for word in words:gmatch "%S+" do
    if line and #line + 1 + #word > room then
      lines[#lines + 1], line, room = line, nil, WIDTH - #indent
    end
    line = line and line .. " " .. word or word
  end
  lines[#lines + 1] = line
  return table.concat(lines, "\n" .. indent)
end

---Pairs of a name and its words, in two columns.
local function columns(rows)
  local width, lines = 0, {}
  for _, row in ipairs(rows) do
    width = math.max(width, math.min(#row[1], LONGEST_ALIGNED))
  end
  for i, row in ipairs(rows) do
    local name = "  " .. row[1] .. (" "):rep(width - #row[1]) .. "  "
    lines[i] = (name .. wrap(row[2], (" "):rep(width + 4), #name)):match "^.*%S"
  end
  return table.concat(lines, "\n")
end

---@param entry neap.Entry
---@return string
function help.signature(entry)
  local names = {}
  for i, param in ipairs(entry.params) do
    names[i] = param.name
  end
  local is_called = entry.kind == "function" or entry.kind == "method"
  return entry.name .. (is_called and "(" .. table.concat(names, ", ") .. ")" or "")
end

---The options of a parameter whose type is a class of them.
---@param slot neap.Slot
---@return neap.Slot[]
function help.options_of(slot)
  local known = reference.types()
  local type = known[slot.type:gsub("%?$", "")]
  return type and not type.alias and not reference.is_class(type) and types.fields(slot.type, known) or {}
end

local function add_slot(rows, name, slot)
  rows[#rows + 1] = { name, slot.type .. (slot.about ~= "" and ": " .. slot.about or "") }
end

local function slot_rows(entry)
  local rows = {}
  for _, param in ipairs(entry.params or {}) do
    add_slot(rows, param.name, param)
    for _, option in ipairs(help.options_of(param)) do
      add_slot(rows, "  " .. option.name, option)
    end
  end
  for _, result in ipairs(entry.returns or {}) do
    add_slot(rows, "returns " .. (result.name or ""), result)
  end
  for _, field in ipairs(entry.fields or {}) do
    add_slot(rows, field.name:gsub("^%a", ".%0"), field)
  end
  for _, member in ipairs(entry.members or entry.methods or {}) do
    local first_sentence = member.about:match "^(.-[^.]%.) " or member.about
    rows[#rows + 1] = { (member.kind == "method" and ":" or "") .. member.key, first_sentence }
  end
  return rows
end

local function page(entry)
  local parts, rows = { entry.kind == "class" and entry.name or help.signature(entry) }, slot_rows(entry)
  parts[#parts + 1] = entry.about ~= "" and wrap(entry.about, "") or nil
  parts[#parts + 1] = #rows > 0 and columns(rows) or nil
  return table.concat(parts, "\n\n")
end

---A user's function is described by the `---` comment above it.
local function users_entry(fn)
  local info = debug.getinfo(fn, "S")
  local path = info.source:match "^@(.*)"
  local ok, source = pcall(require("neap.script").find, path, errors.raise)
  local comment = path and ok and parse.file(source.text).lines[info.linedefined]
  local name = ("function at %s:%d"):format(info.short_src, info.linedefined)
  return comment and tree.merge(comment, { name = name, kind = "value" })
end

---The help for a value, or nil.
---@param value any
---@return string?
function help.text(value)
  local named = reference.get().named
  local entry = type(value) == "string" and (named[value] or named["neap." .. value])
    or reference.find(value)
    or reference.class_of(value)
    or type(value) == "function" and users_entry(value)
  if not entry then
    return nil
  end
  -- `fluid` is a function, and what that returns.
  local namesake = type(value) == "string" and named[value] and named["neap." .. value]
  return (namesake and page(namesake) .. "\n\n" or "") .. page(entry)
end

---Why a name has no help.
---@param name string
---@return string
function help.absence(name)
  local known, found = {}, {}
  for i, full in ipairs(tree.keys(reference.get().named)) do
    known[i] = name:find "^neap%." and full or full:gsub("^neap%.", "")
    found[#found + 1] = full:match "[%w_]*$" == name and full or nil
  end
  local nearest = #found > 0 and ("(did you mean '%s'?)"):format(table.concat(found, "' or '"))
    or errors.suggestion(name, known)
  return ("there is no '%s' %s"):format(name, nearest:find "^%(did" and nearest or "(help(neap) lists the library)")
end

---Describes a function, a table or an object of the library. A prompt and a notebook have it as `help`.
---@param ... any the thing, or its name, such as "nn.linear" or "tensor:sum"; with nothing, it describes the prompt
function help.help(...)
  local value = ...
  local words = select("#", ...) == 0 and OVERVIEW or help.text(value)
  if not words and type(value) == "string" then
    errors.raise("help: %s", help.absence(value))
  end
  print(words or ("%s is no part of Neap's library; help(neap) lists that"):format(errors.describe(value)))
end

return help
