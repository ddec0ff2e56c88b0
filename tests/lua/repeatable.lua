-- Leaves nothing in a spec to chance. Each test draws the same random numbers whatever ran before it, and a spec's
-- `pairs` is sorted, since LuaJIT's order changes between runs and would deal those numbers out differently.

local busted = require "busted"
local neap = require "neap"
local tree = require "neap.tree"

local function sorted_pairs(t)
  if getmetatable(t) then
    return pairs(t)
  end
  local keys, i = tree.keys(t), 0
  return function()
    i = i + 1
    return keys[i], t[keys[i]]
  end
end

local function restart()
  neap.seed(0)
  return nil, true
end

busted.subscribe({ "file", "start" }, function(file)
  file.env = tree.merge(file.env, { pairs = sorted_pairs })
  return restart()
end)
busted.subscribe({ "test", "end" }, restart)
