-- A session: the variables of a prompt or a notebook, and the running of what is typed there.
--
-- Lua forgets a `local` at the end of its chunk. So an outermost one is made a variable of the session instead.

local errors = require "neap.errors"
local host = require "neap.native.host"
local lexer = require "neap.prompt.lexer"
local text = require "neap.text"

local session = {}

---@class neap.Session
---@field variables table what code sees as its globals
---@field names fun(): string[] those of them that are not in `_G`
---@field declared table<string, boolean> the names that were made with `local`
local Session = {}
Session.__index = Session

-- The library needs these, so `error = 0.1` only hides one.
local BUILT_IN = {}
local FUNCTIONS = "assert error getmetatable ipairs load next pairs pcall print require select setmetatable tonumber"
for name in (FUNCTIONS .. " tostring type unpack xpcall debug io jit math os package string table"):gmatch "%a+" do
  BUILT_IN[name] = true
end

-- A prompt that opens inside another shares these.
local declared = {}
local own = setmetatable({}, {
  __index = _G,
  __newindex = function(self, name, value)
    rawset((declared[name] or BUILT_IN[name]) and self or _G, name, value)
  end,
})

local function keys(into, from)
  for name in next, from do
    into[#into + 1] = name
  end
  return into
end

---@class neap.Scope variables that stand before a session's
---@field find fun(name: string): table? what holds the variable, if the scope has it
---@field names fun(): string[]

---@param scope neap.Scope?
---@return neap.Session
function session.new(scope)
  -- Ctrl-C cannot stop a compiled loop.
  jit.off()
  jit.flush()
  host.insist_on_interrupts()
  local neap = require "neap"
  rawset(_G, "neap", neap)
  for _, name in ipairs { "help", "plot", "show" } do
    rawset(_G, name, rawget(_G, name) or neap[name])
  end
  local self = { declared = declared, variables = own }
  function self.names()
    return keys(scope and scope.names() or {}, own)
  end
  if scope then
    self.variables = setmetatable({}, {
      __index = function(_, name)
        return (scope.find(name) or own)[name]
      end,
      __newindex = function(_, name, value)
        (scope.find(name) or own)[name] = value
      end,
    })
  end
  return setmetatable(self, Session)
end

local function splice(code, first, last, insert)
  return code:sub(1, first - 1) .. insert .. code:sub(last + 1)
end

---The code without its outermost `local`s, and the names that those declared.
local function hoist_locals(code)
  local tokens, names = lexer.tokens(code), {}
  for i = #tokens, 1, -1 do
    if tokens[i].text == "local" and tokens[i].depth == 0 then
      local is_function, at = tokens[i + 1].text == "function", i + 1
      at = is_function and at + 1 or at
      names[#names + 1] = tokens[at].text
      while not is_function and tokens[at + 1] and tokens[at + 1].text == "," do
        at = at + 2
        names[#names + 1] = tokens[at].text
      end
      if not is_function and (tokens[at + 1] or {}).text ~= "=" then
        code = splice(code, tokens[at].last + 1, tokens[at].last, " = nil")
      end
      code = splice(code, tokens[i].first, tokens[i].last, "")
    end
  end
  return code, names
end

---The code with a `return` before its last statement, if that is an expression.
local function with_result(code)
  local tokens, is_whole = lexer.tokens(code), load(code, "", "t")
  if tokens[1] and tokens[#tokens].kind == "comment" then
    table.remove(tokens)
  end
  local ending = tokens[#tokens]
  for i = #tokens, 1, -1 do
    local token, before = tokens[i], tokens[i - 1]
    local starts = not before or before.text == ";" or code:sub(before.last + 1, token.first):find "\n"
    -- A line such as `-1` or `"text"` may go on with the statement above it.
    if token.depth == 0 and starts and (token.kind == "name" or not before or not is_whole) then
      local head, rest = code:sub(1, token.first - 1), code:sub(token.first)
      if load(head .. "return " .. rest, "", "t") and load(head, "", "t") then
        -- A tail call would take the line off the stack, and errors would lose their place.
        local is_silent = ending.text == ";"
        rest = is_silent and splice(code, ending.first, ending.last, ""):sub(token.first) or rest
        return head .. (is_silent and "local _ = " .. rest or "return select(1, " .. rest .. "\n)")
      end
    end
  end
  return code
end

---Code that may end in an expression, as a function that gives that expression's values.
---@param code string
---@param name string what errors call it
---@return function? chunk
---@return string? problem
---@return boolean? is_unfinished whether more lines could mend it
function Session:compile(code, name)
  -- LuaJIT passes over a byte order mark, and a first line that starts with `#`, so `hoist_locals` must too.
  local source = with_result(text.unmarked(code)):gsub("^#[^\r\n]*", "")
  local chunk, problem = load(source, "=" .. name, "t")
  if not chunk then
    local last_line = select(2, load("return " .. code, "", "t")) or ""
    return nil, problem, (problem .. "\n" .. last_line .. "\n"):find "'<eof>'\n" ~= nil
  end
  local hoisted, names = hoist_locals(source)
  chunk = assert(load(hoisted, "=" .. name, "t", self.variables))
  return function()
    for _, hoisted_name in ipairs(names) do
      declared[hoisted_name] = true
    end
    return errors.call(chunk)
  end
end

---The value of a path such as { "neap", "nn", "linear" }, or nil. It calls none of the user's functions.
---@param path string[]
---@return any
function Session:look_up(path)
  local ok, found = pcall(function()
    local value = self.variables
    for _, name in ipairs(path) do
      value = value[name]
    end
    return value
  end)
  if ok then
    return found
  end
end

return session
