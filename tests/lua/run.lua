-- Runs busted inside Neap, from the project's root: build/neap tests/lua/run.lua [SPEC...] [busted's options]

package.path = "tests/lua/?.lua;/usr/share/lua/5.1/?.lua;/usr/share/lua/5.1/?/init.lua;" .. package.path

local has_spec = false
for _, word in ipairs(arg) do
  has_spec = has_spec or word:find "%.lua$" ~= nil
end
if not has_spec then
  table.insert(arg, "tests/lua")
end
-- Insulation would reload the library for each file, beside bindings that are loaded once.
table.insert(arg, "--no-auto-insulate")
table.insert(arg, "--helper=tests/lua/repeatable.lua")

-- Busted reports failed tests by raising nil.
local passed, problem = pcall(require "busted.runner", { standalone = false, output = "tests/lua/reporter.lua" })
assert(passed or problem == nil, problem)
os.exit(passed and 0 or 1)
