-- Wrong values, by name. One that is `slow` may rightly ask for more work than a test can wait for.

local neap = require "neap"
local valid = require "misuse.valid"

local NAN, INFINITY = 0 / 0, math.huge

local function finalised(value)
  for _, part in next, type(value) == "table" and value or { value } do
    if type(part) == "userdata" and debug.getmetatable(part).__gc then
      debug.getmetatable(part).__gc(part)
    end
  end
  return value
end

local wrong = {}

local function add(name, make, slow)
  wrong[#wrong + 1] = { name = name, make = make, slow = slow }
end

-- Each is written in Lua, which is also its name.
local function add_all(list, slow)
  local names = { neap = neap, valid = valid, finalised = finalised, nan = NAN, inf = INFINITY }
  for _, code in ipairs(list) do
    add(code, assert(load("return " .. code, "=wrong", "t", setmetatable(names, { __index = _G }))), slow)
  end
end

-- stylua: ignore start
add_all {
  "true", "'text'", "''", "'a\\0b'", "'%s%n\\255'", "('x'):rep(5000)", "io.stdout", "coroutine.create(print)", "0",
  "-1", "0.5", "3", "nan", "-inf", "-2 ^ 31", "-1e300", "1LL", "{ 1 }", "{ 0, 0 }", "{ -1, -1 }", "{ 1, 2, 3 }",
  "{ nan, nan }", "{ 'a', 'b' }", "{ {}, {} }", "{ { 1 }, { 1, 2 } }", "{ 1, nil, 3 }",
  "{ 1, 1, 1, 1, 1, 1, 1, 1, 1 }", "{ unknown = 1 }", "{ [true] = 1, [0.5] = 1 }", "neap.ones {}", "neap.zeros { 0 }",
  "neap.zeros { 2, 0 }", "neap.zeros { 0, 3 }", "neap.ones { 7 }", "neap.ones { 3, 5, 7 }",
  "neap.ones { 1, 1, 1, 1, 1, 1, 1, 1 }", "neap.ones { 2, 2 } * nan", "neap.ones { 2 } * nan", "neap.ones {} * nan",
  "neap.ones { 9, 3 } * inf", "neap.zeros({ 2, 2 }, 'int64')", "neap.zeros({ 2 }, 'float64')", "function() end",
  "function() return nan, nan end", "function() return 'text' end", "function() return {} end",
  "function() return neap.ones { 7 } end", "error", "valid.make 'neap.Shape'",
  "neap.shape.sphere { center = { 0, 0, 0 }, radius = 1 }", "valid.make 'neap.Layer'", "valid.make 'neap.State'",
  "valid.make('neap.State').density", "neap.grid.resample(valid.make 'neap.Field', { 4, 4 })",
  "neap.fluid({ size = { 1, 1, 1 }, cells = { 4, 4, 4 }, dt = 1 }):initial()", "valid.make('neap.System'):initial()",
  "neap.volume(neap.ones { 1, 1, 1 })", "neap.volume(neap.zeros { 2, 2, 2, 3 })", "finalised(neap.ones { 2, 2 })",
  "finalised(valid.make 'neap.Volume')", "finalised(valid.make 'neap.Field')",
  "finalised(valid.make('neap.Layer'):parameters())",
}
add_all({
  "nil", "false", "{}", "inf", "2 ^ 31", "2 ^ 53", "1e30", "1e300", "1e-30", "1e-300", "{ 2 ^ 31, 2 ^ 31 }",
  "{ 2 ^ 53, 2 ^ 53, 2 ^ 53 }", "{ 1e30, 1e30 }", "{ 1e-30, 1e-30 }", "{ inf, inf }", "neap.ones { 2, 2 } * 1e30",
  "neap.ones { 9, 3 } * 1e30", "function() return 1e30, 1e30 end",
  "neap.shape.sphere { center = { 0, 0 }, radius = 1e18 }", "neap.volume(neap.ones { 2, 2, 2, 3 } * 1e18)",
}, true)
-- stylua: ignore end

add("a table that holds itself", function()
  local loop = {}
  loop[1], loop[2] = loop, loop
  return loop
end)

add("a closed dataset", function()
  local data = valid.make "neap.Dataset"
  data:close()
  return data
end)

return wrong
